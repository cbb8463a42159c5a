"""Composition with C in arrays, which also tells what contexts a machine of phones holds.

C is never built in full, since marked phones have millions of contexts. Composing with it only
splits each state by the phones read on the way there, so just the contexts that occur are made.
"""

from dataclasses import replace

import numpy as np

from wfst_asr.compiler.merge import arcs_leaving, number
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices, ranges
from wfst_asr.hmm.tree import LEFT, RIGHT, Tree


def apply_context(phones: ArrayFst, tree: Tree) -> tuple[ArrayFst, Indices]:
    """Return C composed with a machine that reads phone labels, and what its labels mean.

    Input label n of the result stands for row n of the (N, 3) table of (left, centre, right)
    labels. Row 0 is epsilon. Neighbours that the tree cannot tell apart share the lowest label
    among them, so monophone and biphone trees give smaller machines. If the right neighbour
    matters, each phone is read one arc late, and the last on an added arc.
    """
    lefts, rights = tree.stand_ins(LEFT), tree.stand_ins(RIGHT)
    size = len(lefts)
    if rights.any():
        closed = _with_closing_arc(phones, size)
        machine, centre = _split_by_last(closed, np.append(np.arange(size), 0))
        right = np.append(rights, 0).astype(np.int32)[machine.ilabel]
        # The first phone's arc has no centre yet; it reads nothing, and has nothing to its left.
        centre = np.where(machine.ilabel > 0, centre, 0)
        machine = replace(machine, ilabel=np.where(centre > 0, centre * size + right, 0))
        del closed, centre, right
    else:
        machine = replace(phones, ilabel=phones.ilabel * size)
    machine, left = _split_by_last(machine, np.repeat(lefts, size))
    pair = np.append(np.int32(0), machine.ilabel)
    left = np.where(pair > 0, np.append(np.int32(0), left), 0)
    labels, examples = number(pair, left)
    table = np.column_stack([left[examples], *np.divmod(pair[examples], size)])
    return replace(machine, ilabel=labels[1:]), table


def _with_closing_arc(machine: ArrayFst, label: int) -> ArrayFst:
    """Make every path end with an arc that reads `label`, into one final state."""
    ends = np.flatnonzero(machine.final < np.inf)
    final = np.append(np.full(machine.num_states, np.inf, np.float32), np.float32(0))
    added = ends, ends * 0 + machine.num_states, ends * 0 + label, ends * 0, machine.final[ends]
    columns = machine.source, machine.target, machine.ilabel, machine.olabel, machine.cost
    joined: list[np.ndarray] = [
        np.append(old, np.asarray(new, old.dtype)) for old, new in zip(columns, added, strict=True)
    ]
    return ArrayFst(machine.start, final, *joined)


def _split_by_last(machine: ArrayFst, memory: Indices) -> tuple[ArrayFst, Indices]:
    """Split states by `memory[label]` of the last label read, which is 0 before any.

    Returns the machine, and for each of its arcs what its source remembers.
    """
    size = int(memory.max()) + 1
    reads = machine.ilabel > 0
    entering = machine.target.astype(np.int64) * size + memory[machine.ilabel]
    pairs = frontier = _distinct(np.append(entering[reads], machine.start * size))
    silent = np.flatnonzero(~reads)
    silent = silent[np.argsort(machine.source[silent])]
    silent_source = machine.source[silent].astype(np.int64)
    found: set[int] = set()
    while len(silent) and len(frontier):  # epsilon arcs carry the memory onward
        state, held = np.divmod(frontier, size)
        begin, end = silent_source.searchsorted(state), silent_source.searchsorted(state, "right")
        reached = machine.target[silent[ranges(begin, end - begin)]].astype(np.int64) * size
        reached = _distinct(reached + np.repeat(held, end - begin))
        known = pairs[pairs.searchsorted(reached).clip(max=len(pairs) - 1)] == reached
        novel = set(reached[~known].tolist()) - found
        found |= novel
        frontier = np.fromiter(novel, np.int64, len(novel))
    pairs = np.sort(np.append(pairs, np.fromiter(found, np.int64, len(found))))

    state, held = np.divmod(pairs, size)
    source, arc = arcs_leaving(state, machine.source, machine.num_states)
    remembered = held.astype(np.int32)[source]
    target = pairs.searchsorted(entering).astype(np.int32)[arc]
    passing = np.flatnonzero(~reads[arc])
    onward = machine.target[arc[passing]].astype(np.int64) * size + remembered[passing]
    target[passing] = pairs.searchsorted(onward)
    start = int(pairs.searchsorted(machine.start * size))
    labels = machine.ilabel[arc], machine.olabel[arc], machine.cost[arc]
    return ArrayFst(start, machine.final[state], source, target, *labels), remembered


def _distinct(values: Indices) -> Indices:
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])[: len(values)]]
