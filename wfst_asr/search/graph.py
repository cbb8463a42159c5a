"""HCLG as the flat arrays that the search reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Bools, Floats, Indices, Ints, freeze_fields, frozen, within
from wfst_asr.core.order import topological_order

NO_COLUMN = 0xFFFF
"""The column of an arc that consumes no frame, or of a state without a self-loop."""

LARGE = 100_000
"""States beyond which a graph outgrows the processor's caches."""

STATE = np.dtype(
    [("first", "<i4"), ("loop_cost", "<f4"), ("loop_column", "<u2"), ("epsilons", "<u2")],
    align=True,
)
ARC = np.dtype([("target", "<i4"), ("cost", "<f4"), ("column", "<u2"), ("mark", "<u2")], align=True)
_LARGEST_COST = 1e9


@dataclass(frozen=True, eq=False)
class Graph:
    """S states and A arcs, 12 bytes each, with self-loops kept in their states.

    An arc consumes one frame, scored by one column of the score matrix, unless it is an epsilon
    arc. The first arc of each phone has that phone's label as its `mark`.

    Attributes:
        states: (S + 1,) STATE rows; the last only closes the arcs of the one before.
        arcs: (A,) ARC rows by source, with each state's epsilon arcs first. These form no cycle.
        final: (S,) cost of stopping, or inf.
        word_arcs, word_labels: (W,) the arcs that write a word, ascending, and their labels.
        pdfs: (K,) the model's pdf for each column.
    """

    start: int
    states: NDArray[Any]
    arcs: NDArray[Any]
    final: Floats
    word_arcs: Ints
    word_labels: Ints
    pdfs: Ints

    def __post_init__(self) -> None:
        freeze_fields(self, states=STATE, arcs=ARC, final=np.float32)
        freeze_fields(self, word_arcs=np.int32, word_labels=np.int32, pdfs=np.int32)
        vectors = self.states, self.arcs, self.final, self.word_arcs, self.word_labels, self.pdfs
        if any(vector.ndim != 1 for vector in vectors) or len(self.states) != len(self.final) + 1:
            raise ValueError("a graph's tables must be vectors, with one final cost a state")
        first, epsilons = self.states["first"], self.states["epsilons"][:-1]
        columns = self.arcs["column"], self.states["loop_column"]
        costs = self.arcs["cost"], self.states["loop_cost"], self.final[self.final != np.inf]
        if not (
            isinstance(self.start, int)
            and 0 <= self.start < self.num_states
            and first[0] == 0
            and first[-1] == len(self.arcs)
            and within(first, 0, len(self.arcs) + 1)
            and (np.diff(first) >= epsilons).all()
            and within(self.arcs["target"], 0, self.num_states)
            and all(within(column + np.uint16(1), 0, len(self.pdfs) + 1) for column in columns)
            and all(within(cost, -_LARGEST_COST, _LARGEST_COST) for cost in costs)
            and len(self.word_arcs) == len(self.word_labels)
            and within(self.word_arcs, 0, len(self.arcs))
            and within(self.word_labels, 1, np.inf)
            and within(self.pdfs, 0, np.inf)
        ):
            raise ValueError("a graph's indices or costs are out of range")
        self._check_epsilons()

    def _check_epsilons(self) -> None:
        silent = np.flatnonzero(self.arcs["column"] == NO_COLUMN)
        owners = np.flatnonzero(self.states["epsilons"])
        counts = self.states["epsilons"][owners]
        source = np.repeat(owners, counts)
        place = silent - self.states["first"][source] if len(source) == len(silent) else None
        if place is None or ((place < 0) | (place >= np.repeat(counts, counts))).any():
            raise ValueError("each state's epsilon arcs must come first")
        # Only an arc between two states that have epsilon arcs can be part of a cycle.
        numbers = np.zeros(self.num_states, np.int32)
        numbers[owners] = np.arange(1, len(owners) + 1)
        target = numbers[self.arcs["target"][silent]]
        source, target = numbers[source[target > 0]], target[target > 0]
        if len(source) and topological_order(len(owners) + 1, source, target) is None:
            raise ValueError("the graph has a cycle that consumes no audio")

    @classmethod
    def of(
        cls,
        machine: ArrayFst,
        pdf: Indices,
        mark: Indices,
        loops: tuple[Indices, Floats] | None = None,
    ) -> "Graph":
        """Freeze a machine whose input labels index the tables `pdf` (-1 for none) and `mark`.

        `loops` gives each state's self-loop as an input label (0 for none) and a cost. Without
        it, plain self-loops are taken from among the arcs. A state's own loop has the pdf of
        every arc that consumes a frame on entering it.
        """
        keep = np.ones(machine.num_arcs, bool)
        if loops is None:
            loops = np.zeros(machine.num_states, np.int32), np.zeros(machine.num_states, "f4")
            plain = _plain_loops(machine, pdf, mark)
            owners = machine.source[plain]
            loops[0][owners], loops[1][owners] = machine.ilabel[plain], machine.cost[plain]
            keep[plain] = False
        used = np.zeros(len(pdf), bool)
        used[machine.ilabel] = used[loops[0]] = True
        pdfs = np.unique(pdf[used & (pdf >= 0)])
        column = np.where(pdf >= 0, pdfs.searchsorted(pdf), NO_COLUMN).astype(np.uint16)

        emits = (pdf >= 0)[machine.ilabel]
        epsilons = np.bincount(machine.source[~emits], minlength=machine.num_states)
        if max(len(pdfs), epsilons.max()) >= NO_COLUMN:
            raise ValueError(f"{NO_COLUMN} pdfs, or epsilon arcs from one state, is the limit")
        order = _arc_order(machine, emits, keep)
        states, arcs = np.zeros(machine.num_states + 1, STATE), np.empty(len(order), ARC)
        np.cumsum(np.bincount(machine.source[order], minlength=machine.num_states),
                  out=states["first"][1:])  # fmt: skip
        states["loop_column"] = np.append(column[loops[0]], NO_COLUMN)
        states["loop_cost"][:-1], states["epsilons"][:-1] = loops[1], epsilons
        arcs["target"], arcs["cost"] = machine.target[order], machine.cost[order]
        labels, words = machine.ilabel[order], machine.olabel[order]
        arcs["column"], arcs["mark"] = column[labels], mark.astype(np.uint16)[labels]
        word_arcs = np.flatnonzero(words).astype(np.int32)
        return cls(
            int(machine.start), states, arcs, machine.final, word_arcs, words[word_arcs], pdfs
        )

    @classmethod
    def from_arrays(cls, start: int, arrays: dict[str, NDArray[Any]]) -> "Graph":
        """Undo `to_arrays` without copying the states or arcs."""
        states, arcs = (
            frozen(arrays[name], np.int32).reshape(-1).view(row)
            for name, row in (("states", STATE), ("arcs", ARC))
        )
        final = arrays["final"]
        if (stops := arrays.get("final_states")) is not None:
            if not within(stops, 0, len(states) - 1):
                raise ValueError("a final state does not exist")
            final = np.full(len(states) - 1, np.inf, np.float32)
            final[stops] = arrays["final"]
        rest = (arrays[name] for name in ("word_arcs", "word_labels", "pdfs"))
        return cls(start, states, arcs, final, *rest)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the tables as plain numeric arrays."""
        rows = {name: getattr(self, name).view("<i4").reshape(-1, 3) for name in ("states", "arcs")}
        rows |= {
            name: getattr(self, name) for name in ("final", "word_arcs", "word_labels", "pdfs")
        }
        if self.num_states > LARGE:  # few of its states are final
            stops = np.flatnonzero(self.final < np.inf).astype(np.int32)
            rows |= {"final_states": stops, "final": self.final[stops]}
        return rows

    @property
    def num_states(self) -> int:
        return len(self.final)

    @cached_property
    def cheapest_first(self) -> bool:
        """Whether each state's other arcs rise in cost, which lets the search stop early."""
        cost = self.arcs["cost"]
        falls = np.append(False, cost[1:] < cost[:-1])
        falls = np.append(falls, False)
        falls[self.states["first"]] = False
        return not (falls[1:-1] & (self.arcs["column"][:-1] != NO_COLUMN)).any()

    def words_on(self, arcs: Indices) -> Ints:
        """Return the word label that each of these arcs writes, or 0."""
        if not len(self.word_arcs):
            return np.zeros(len(arcs), np.int32)
        place = self.word_arcs.searchsorted(arcs.astype(np.int32)).clip(max=len(self.word_arcs) - 1)
        return np.where(self.word_arcs[place] == arcs, self.word_labels[place], np.int32(0))

    def pdfs_of(self, columns: Indices) -> Ints:
        """Return the pdf of each column, and -1 for NO_COLUMN."""
        return self._pdf_by_column.take(columns, mode="clip")

    @cached_property
    def _pdf_by_column(self) -> Ints:
        return np.append(self.pdfs, np.int32(-1))


def _arc_order(machine: ArrayFst, emits: Bools, keep: Bools) -> Ints:
    """Return the kept arcs by source, with epsilon arcs first and then the cheapest."""
    key = machine.source.astype(np.int64) << 1
    key |= emits
    key <<= 32
    bits = machine.cost.view(np.int32)
    key += bits ^ (bits >> 31 & 0x7FFFFFFF)  # integers in the order of the costs
    key[~keep] = np.iinfo(np.int64).max
    return np.argsort(key, kind="stable")[: np.count_nonzero(keep)].astype(np.int32)


def _plain_loops(machine: ArrayFst, pdf: Indices, mark: Indices) -> Indices:
    """Return, for each state that has one, a self-loop that only prolongs the step before it."""
    heard = pdf.astype(np.int32)[machine.ilabel]
    loops = np.flatnonzero((machine.source == machine.target) & (machine.olabel == 0))
    loops = loops[(heard[loops] >= 0) & (mark[machine.ilabel[loops]] == 0)]
    chosen = np.full(machine.num_states, -1, np.int32)
    chosen[machine.source[loops]] = loops
    if len(loops):
        differs = (heard >= 0) & (heard != heard[chosen][machine.target])
        chosen[machine.target[differs]] = chosen[machine.start] = -1
    return chosen[chosen >= 0]
