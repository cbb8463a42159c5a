"""Making a word acceptor small and, where that is affordable, deterministic and epsilon-free."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Bools, Indices
from wfst_asr.core.components import components
from wfst_asr.fst.bounded import run_bounded
from wfst_asr.fst.operations import determinize_within, minimize, remove_epsilons, trim

_KEPT = 2**30  # the label that hides an epsilon from OpenFst
_SMALL = 1000  # arcs; at this size even quadratic work is brief
_FEW_COPIES = 16
_MAX_DEPTH = 24


def keep_arcs(machine: ArrayFst, rows: Bools | Indices) -> ArrayFst:
    """Return a machine with the same states and only these arcs."""
    columns = machine.source, machine.target, machine.ilabel, machine.olabel
    source, target, ilabel, olabel = (column[rows] for column in columns)
    return ArrayFst(
        machine.start, machine.final, source, target, ilabel, olabel, machine.cost[rows]
    )


def relabel(acceptor: ArrayFst, labels: Indices) -> ArrayFst:
    """Return an acceptor with the same arcs and these labels."""
    return replace(acceptor, ilabel=labels, olabel=labels)


def is_deterministic(machine: ArrayFst) -> bool:
    """Say whether no state has two arcs with one input label, counting epsilon as a label."""
    keys = np.sort(machine.source.astype(np.int64) << 32 | machine.ilabel)
    return not (keys[1:] == keys[:-1]).any()


def optimize_g(g: ArrayFst) -> ArrayFst:
    """Return a trimmed acceptor without epsilon cycles that gives each sentence the same cost.

    Epsilons stay where removing them would multiply the arcs, as with an n-gram's back-offs.
    The result is deterministic unless that would take far more states, or for ever.
    Raises LimitError if the work passes limits that grow with the size of G.
    """
    kept = _epsilons_to_keep(g)
    g = relabel(g, np.where(kept, _KEPT, g.ilabel))
    if g.num_arcs > _SMALL and kept.any() and g.ilabel.all() and is_deterministic(g):
        g = trim(g)  # an n-gram, which has nothing to gain
    elif g.num_arcs <= _SMALL and (g.cost >= 0).all():
        g = _optimize(g)
    else:
        seconds, memory = 3 + g.num_arcs / 20_000, (1 << 30) + 2000 * g.num_arcs
        g = run_bounded(_optimize, g, seconds=seconds, memory=memory)
    return relabel(g, np.where(g.ilabel == _KEPT, 0, g.ilabel))


def _optimize(g: ArrayFst) -> ArrayFst:
    small = minimize(remove_epsilons(g))
    if (g.cost >= 0).all() and not is_deterministic(small):
        deterministic = determinize_within(small, 4 * g.num_states + 200)
        return small if deterministic is None else minimize(deterministic)
    return small


def _epsilons_to_keep(g: ArrayFst) -> Bools:
    """Choose none if removing all is cheap; otherwise those on no cycle that would copy much."""
    kept = np.zeros(g.num_arcs, bool)
    rows = np.flatnonzero(g.ilabel == 0)
    if not len(rows) or g.num_states * g.num_arcs <= 10_000:
        return kept
    source, target = g.source[rows], g.target[rows]
    own = np.bincount(g.source[g.ilabel > 0], minlength=g.num_states) + 1e-3
    reach = own  # arcs that each state would have without epsilons, at most
    for _ in range(_MAX_DEPTH):
        before, reach = reach, own + np.bincount(source, reach[target], g.num_states)
        if settled := np.array_equal(before, reach):  # then there is no epsilon cycle
            break
    survives = np.zeros(g.num_states, bool)
    survives[g.target[g.ilabel > 0]] = survives[g.start] = True
    if reach[survives].sum() <= 4 * g.num_arcs + _SMALL and (settled or g.num_arcs <= _SMALL):
        return kept
    if settled and is_deterministic(g):
        return g.ilabel == 0
    kept[rows] = reach[target] > _FEW_COPIES
    if not settled:
        onward, component = defaultdict[int, list[int]](list), np.zeros(g.num_states, int)
        for state, following in zip(source.tolist(), target.tolist(), strict=True):
            onward[state].append(following)
        for index, members in enumerate(components(onward, list(onward))):
            component[members] = index
        kept[rows] &= component[source] != component[target]
    return kept
