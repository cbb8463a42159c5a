"""A weighted transducer as plain arrays, for the packages that do without pynini."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from wfst_asr.core.arrays import Floats, Ints, freeze_fields, within


@dataclass(frozen=True, eq=False)
class ArrayFst:
    """S states and A arcs in any order. Label 0 is epsilon; an acceptor has equal labels.

    Attributes:
        start: The state where paths begin.
        final: (S,) cost of stopping in each state, inf where a path may not stop.
        source, target: (A,) the states each arc leaves and enters.
        ilabel, olabel: (A,) what each arc reads and writes.
        cost: (A,) finite cost of each arc.
    """

    start: int
    final: Floats
    source: Ints
    target: Ints
    ilabel: Ints
    olabel: Ints
    cost: Floats

    def __post_init__(self) -> None:
        freeze_fields(self, source=np.int32, target=np.int32, ilabel=np.int32, olabel=np.int32)
        freeze_fields(self, final=np.float32, cost=np.float32)
        columns = self.source, self.target, self.ilabel, self.olabel, self.cost
        if self.final.ndim != 1 or any(column.shape != (self.cost.size,) for column in columns):
            raise ValueError("arc columns must be vectors of one length")
        ends = self.source, self.target, np.array(self.start)
        if not all(within(states, 0, self.num_states) for states in ends):
            raise ValueError(f"an arc or the start lies outside the {self.num_states} states")
        if not (within(self.ilabel, 0, np.inf) and within(self.olabel, 0, np.inf)):
            raise ValueError("labels cannot be negative")
        if not np.isfinite(self.cost).all() or not (self.final > -np.inf).all():
            raise ValueError("arc costs must be finite, and final costs finite or inf")

    @property
    def num_states(self) -> int:
        return len(self.final)

    @property
    def num_arcs(self) -> int:
        return len(self.cost)

    @classmethod
    def of(
        cls,
        arcs: Iterable[tuple[int, int, int, int, float]],
        finals: Mapping[int, float],
        *,
        start: int = 0,
    ) -> "ArrayFst":
        """Build from (source, target, ilabel, olabel, cost) rows and the final states' costs."""
        rows = np.array(list(arcs), dtype=np.float64).reshape(-1, 5)
        final = np.full(max(start, *finals, int(rows[:, :2].max(initial=0))) + 1, np.inf, "f4")
        final[list(finals)] = list(finals.values())
        return cls(start, final, *rows.T)
