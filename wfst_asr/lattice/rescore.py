"""Exchanging the n-gram that a lattice was decoded with for a better one."""

import math
from dataclasses import replace
from functools import cache
from typing import Protocol

import numpy as np

from wfst_asr.core.arrays import offsets_of
from wfst_asr.lattice.words import WordLattice

_BEAM = 12.0  # paths this far behind the best into their node go no further
_MOST_HISTORIES = 20  # at one node


class LanguageModel(Protocol):
    """What `lm.ngram.NGram` offers."""

    @property
    def start(self) -> int: ...
    def label(self, word: str) -> int | None: ...
    def advance(self, state: int, word: str) -> tuple[float, int]: ...
    def final_cost(self, state: int) -> float: ...


def rescored(lattice: WordLattice, old: LanguageModel, new: LanguageModel) -> WordLattice:
    """Return the lattice with each sentence's cost under `old` replaced by that under `new`.

    Nodes are split by the histories that the models tell apart. A word that either model lacks
    keeps the cost that it had, since <unk> has the probability of all such words together.
    Pronunciation, pause and transition costs stay.
    """
    known = [old.label(word) and new.label(word) for word in lattice.words]

    @cache
    def step(history: tuple[int, int], label: int) -> tuple[float, tuple[int, int]]:
        if not label:
            return 0.0, history
        before, old_state = old.advance(history[0], lattice.words[label])
        after, new_state = new.advance(history[1], lattice.words[label])
        return _change(before, after) if known[label] else 0.0, (old_state, new_state)

    last = len(lattice.seconds) - 1
    first = offsets_of(np.bincount(lattice.source, minlength=last + 1)).tolist()
    targets, labels, costs = lattice.target.tolist(), lattice.label.tolist(), lattice.costs.tolist()
    # For each node and history: the best cost of getting there, and the arcs that do.
    arrivals: list[dict[tuple[int, int], list[tuple[float, int, int, float]]]]
    arrivals = [{} for _ in range(last + 1)]
    arrivals[0][old.start, new.start] = [(0.0, -1, -1, 0.0)]
    nodes: list[int] = []
    rows: list[tuple[int, int, int, float]] = []
    for node, waiting in enumerate(arrivals):
        ranked = sorted((min(ways)[0], history) for history, ways in waiting.items())
        for so_far, history in ranked[:_MOST_HISTORIES]:
            if so_far > ranked[0][0] + _BEAM:
                break
            copy = len(nodes)
            nodes.append(node)
            rows += [(source, copy, arc, change) for _, source, arc, change in waiting[history]]
            for arc in range(first[node], first[node + 1]):
                change, onward = step(history, labels[arc])
                if targets[arc] == last:
                    change += _change(old.final_cost(onward[0]), new.final_cost(onward[1]))
                    onward = 0, 0
                way = so_far + costs[arc] + change, copy, arc, change
                arrivals[targets[arc]].setdefault(onward, []).append(way)
        waiting.clear()
    return _trimmed(lattice, nodes, sorted(rows[1:]))


def _change(before: float, after: float) -> float:
    return after - before if math.isfinite(before + after) else 0.0


def _trimmed(
    lattice: WordLattice, nodes: list[int], rows: list[tuple[int, int, int, float]]
) -> WordLattice:
    """Build the lattice of those copies of nodes and arcs that still lead to the end."""
    live = {len(nodes) - 1}
    for source, target, _, _ in reversed(rows):
        if target in live:
            live.add(source)
    table = np.array([row for row in rows if row[1] in live])
    kept, arc = np.array(sorted(live)), table[:, 2].astype(int)
    return replace(
        lattice, seconds=lattice.seconds[np.array(nodes)[kept]],
        source=kept.searchsorted(table[:, 0]), target=kept.searchsorted(table[:, 1]),
        label=lattice.label[arc], graph_cost=lattice.graph_cost[arc] + table[:, 3],
        loglike=lattice.loglike[arc],
    )  # fmt: skip
