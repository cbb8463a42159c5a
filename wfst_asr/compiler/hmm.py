"""Composition with H in arrays, for transcripts and for graphs too large for OpenFst.

Each arc becomes its phone's HMM. Arcs from one state share their HMMs' states for as long as
those agree, which is what determinisation would achieve, and an HMM's last state is fused with
the arc's target, which is what epsilon removal would achieve.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.merge import arcs_leaving, number
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Floats, Indices, Ints
from wfst_asr.core.phones import phone_of
from wfst_asr.hmm.topology import Topology
from wfst_asr.model.model import Model

STATE_MARK = 0x8000
"""In a training graph, an arc within a phone is marked with this plus the state that it enters."""


class TiedHmms(NamedTuple):
    """Distinct HMMs: their phone labels (N,) and the pdf of each state (N, states), or -1.

    Row 0 is epsilon.
    """

    label: Indices
    pdfs: Indices


@dataclass(frozen=True, eq=False)
class StateMachine:
    """A machine whose input labels index `pdf` and `mark`, with its self-loops held apart.

    Attributes:
        loop, loop_cost: (S,) the input label (0 for none) and cost of each state's self-loop.
    """

    machine: ArrayFst
    pdf: Indices
    mark: Indices
    loop: Ints
    loop_cost: Floats


def tie(contexts: Indices, model: Model) -> tuple[Ints, TiedHmms]:
    """Return which HMM each (left, centre, right) row has, and those HMMs."""
    label = contexts[:, 1]
    pdfs = np.where(label[:, None] > 0, model.slots[phone_of(label)], -1)
    rows, states = np.nonzero(pdfs >= 0)
    pdfs[rows, states] = model.tree.lookup(np.column_stack([contexts[rows], pdfs[rows, states]]))
    numbers, examples = number(label, *(pdfs.T + 1))
    return numbers, TiedHmms(label[examples], pdfs[examples])


def apply_hmms(
    machine: ArrayFst, hmms: TiedHmms, model: Model, *, scale: float, mark_states: bool = False
) -> StateMachine:
    """Return H composed with a machine that reads rows of `hmms`. No path is gained or lost.

    Transition costs are multiplied by `scale`. Words are written on an HMM's last arc.
    """
    builder = _Builder(machine, hmms, TransitionCosts.of(model.topologies, scale), mark_states)
    phones = phone_of(hmms.label)
    shapes: dict[bytes, list[int]] = {}
    for phone in np.unique(phones[1:]):
        shapes.setdefault((model.topologies[phone].transitions > 0).tobytes(), []).append(phone)
    for alike in shapes.values():
        chosen = np.isin(phones, alike) & (hmms.label > 0)
        builder.expand(np.flatnonzero(chosen[machine.ilabel]), model.topologies[alike[0]])
    return builder.finish()


def share_branching_hmms(machine: ArrayFst, hmms: TiedHmms, model: Model) -> ArrayFst:
    """Give arcs with one source and one branching HMM a single arc, followed by epsilon arcs.

    Silence is read once for each phone that may follow it, and has several ways into its last
    state. Without this, each of those ways would be repeated for each of those phones.
    """
    ways_in = np.array([np.count_nonzero(t.transitions[:-1, -2]) for t in model.topologies])
    branches = (ways_in[phone_of(hmms.label)] > 1) & (hmms.label > 0)
    arcs = np.flatnonzero(branches[machine.ilabel])
    group = number(machine.source[arcs], machine.ilabel[arcs])[0]
    arcs = arcs[np.bincount(group)[group] > 1]
    group, example = number(machine.source[arcs], machine.ilabel[arcs])
    least = np.full(len(example), np.inf, np.float32)
    np.minimum.at(least, group, machine.cost[arcs])
    added = np.arange(len(example), dtype=np.int32) + machine.num_states
    source = np.append(machine.source, machine.source[arcs[example]])
    ilabel = np.append(machine.ilabel, machine.ilabel[arcs[example]])
    cost = np.append(machine.cost, least)
    source[arcs], ilabel[arcs] = added[group], 0
    cost[arcs] -= least[group]
    final = np.pad(machine.final, (0, len(added)), constant_values=np.inf)
    target, olabel = np.append(machine.target, added), np.pad(machine.olabel, (0, len(added)))
    return ArrayFst(machine.start, final, source, target, ilabel, olabel, cost)


class TransitionCosts(NamedTuple):
    """Scaled transition costs, (phones, states + 1, states + 1), padded with inf."""

    table: Floats
    last: Indices  # (phones,) index of the last state

    @classmethod
    def of(cls, topologies: tuple[Topology, ...], scale: float) -> "TransitionCosts":
        sizes = np.array([len(topology) for topology in topologies])
        table = np.full((len(sizes), sizes.max() + 1, sizes.max() + 1), np.inf, np.float32)
        for costs, topology in zip(table, topologies, strict=True):
            allowed = np.nonzero(topology.transitions)
            costs[allowed] = -scale * np.log(topology.transitions[allowed])
        return cls(table, sizes - 1)


class _Builder:
    """Collects states and arcs.

    The first states are the machine's own, once for each last HMM state that enters them, so
    that each has one self-loop. States inside HMMs follow.
    """

    def __init__(
        self, machine: ArrayFst, hmms: TiedHmms, costs: TransitionCosts, mark_states: bool
    ) -> None:
        self.machine, self.hmms, self.costs = machine, hmms, costs
        self.phone = phone_of(hmms.label)
        count, states = hmms.pdfs.shape

        # Input labels: one for each pdf and mark. Per HMM: entering, moving to, and looping in
        # each state.
        moving = STATE_MARK + np.arange(states) if mark_states else np.zeros(states, int)
        marks = np.stack(np.broadcast_arrays(hmms.label[:, None], moving, 0))
        pdfs = np.broadcast_to(hmms.pdfs, marks.shape).ravel()
        marks = np.where(pdfs >= 0, marks.ravel(), 0)
        labels, examples = number(pdfs + 1, marks)
        self.pdf, self.mark = pdfs[examples], marks[examples]
        self.entering, self.moving, self.looping = labels.reshape(3, count, states)

        last = costs.last[self.phone]
        tail_loop, tail_cost = self._loops(np.arange(count), last)
        tail, examples = number(tail_loop, np.abs(tail_cost).view(np.int32))
        target = np.append(machine.target, np.int32(machine.start))
        tails = np.append(tail[machine.ilabel], tail[0])
        self.copy, first = number(target, tails)
        self.original = target[first]
        chosen = examples[tails[first]]
        self.states = [(tail_loop[chosen], tail_cost[chosen])]
        self.num_states = len(first)

        silent = np.flatnonzero(machine.ilabel == 0)
        self.arcs: list[tuple[Indices, ...]] = []
        self.entries = [
            (machine.source[silent], self.copy[silent], machine.ilabel[silent],
             machine.olabel[silent], machine.cost[silent])
        ]  # fmt: skip

    def _loops(self, hmm: Indices, state: Indices | int) -> tuple[Ints, Floats]:
        cost = self.costs.table[self.phone[hmm], state + 1, state]
        loops = (cost < np.inf) & (hmm > 0)
        return np.where(loops, self.looping[hmm, state], 0), np.where(loops, cost, np.float32(0))

    def expand(self, arcs: Indices, shape: Topology) -> None:
        """Add the HMMs of these arcs, all of which allow the transitions that `shape` allows."""
        machine, last = self.machine, len(shape) - 1
        hmm, source, cost = machine.ilabel[arcs], machine.source[arcs], machine.cost[arcs]
        # For each state: every arc's copy of it, one arc for each copy, and the cost paid so far.
        copies, examples, paid = [], [], []
        for state in range(last):
            decisive = self.hmms.pdfs[:, : state + 1 if shape.moves_forward else last]
            beginning = number(self.hmms.label, *(decisive.T + 1))[0]
            shared, example = number(source, beginning[hmm])
            least = np.full(len(example), np.inf, np.float32)
            np.minimum.at(least, shared, cost)
            copies.append(shared + np.int32(self.num_states))
            examples.append(example)
            paid.append(least[shared])
            self.states.append(self._loops(hmm[example], state))
            self.num_states += len(example)
        copies.append(self.copy[arcs])
        paid.append(cost)

        for row, state in zip(*np.nonzero(shape.transitions[:, :-1]), strict=True):
            if row == state + 1:
                continue
            which = examples[state] if state < last else slice(None)
            phone = self.phone[hmm[which]]
            step = self.costs.table[phone, row, state] + paid[state][which]
            word = machine.olabel[arcs] if state == last else np.zeros(len(step), np.int32)
            if state == last:
                step += self.costs.table[phone, last + 1, last + 1]
            if row == 0:
                label = self.entering[hmm[which], state]
                self.entries.append((source[which], copies[state][which], label, word, step))
            else:
                ends = copies[row - 1][which], copies[state][which]
                label = self.moving[hmm[which], state]
                self.arcs.append((*ends, label, word, step - paid[row - 1][which]))

    def finish(self) -> StateMachine:
        source, *rest = map(np.concatenate, zip(*self.entries, strict=True))
        copy, entry = arcs_leaving(self.original, source, self.machine.num_states)
        self.arcs.append((copy, *(column[entry] for column in rest)))
        final = np.full(self.num_states, np.inf, np.float32)
        final[: len(self.original)] = self.machine.final[self.original]
        del source, rest, copy, entry, self.entries
        pieces = list(zip(*self.arcs, strict=True))
        del self.arcs
        columns = [np.concatenate(pieces.pop(0)) for _ in range(5)]  # frees each as it is joined
        loop, loop_cost = map(np.concatenate, zip(*self.states, strict=True))
        machine = ArrayFst(int(self.copy[-1]), final, *columns)
        return StateMachine(machine, self.pdf, self.mark, loop, loop_cost)
