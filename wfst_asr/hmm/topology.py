"""The states of one phone's HMM and the transitions between them."""

from dataclasses import dataclass

import numpy as np

from wfst_asr.core.arrays import Doubles, freeze_fields

MAX_STATES = 100


@dataclass(frozen=True, eq=False)
class Topology:
    """An HMM of N emitting states. Only the last can be left, and it can only loop or be left.

    That rule lets the compiler fuse each last state with the graph state after it, so that no
    epsilon arcs stand between phones.

    Attributes:
        slots: (N,) which of the phone's emission densities each state uses, from 0.
        transitions: (N + 1, N + 1) probabilities. Row 0 is the entry and row i + 1 is state i;
            column j is state j and column N is the exit.
    """

    slots: tuple[int, ...]
    transitions: Doubles

    def __post_init__(self) -> None:
        freeze_fields(self, transitions=np.float64)
        object.__setattr__(self, "slots", tuple(map(int, self.slots)))
        size, table = len(self.slots), self.transitions
        if not 0 < size <= MAX_STATES or min(self.slots) < 0 or table.shape != (size + 1,) * 2:
            raise ValueError(f"a topology needs 1 to {MAX_STATES} states and a row for each")
        if not (table.min() >= 0 and np.abs(table.sum(axis=1) - 1).max() < 1e-4):
            raise ValueError("the transitions out of each state must be probabilities")
        if table[:-1, -1].any() or table[-1, :-2].any() or not table[-1, -1]:
            raise ValueError("the last state alone must exit, and cannot go back")

    @classmethod
    def left_to_right(
        cls, states: int = 3, *, skips: bool = False, loop: float = 0.6
    ) -> "Topology":
        """Return a chain of looping states; with `skips`, a step may jump over one."""
        onward = np.eye(states + 1)
        if skips:
            onward[1:-1, :-1] += 0.1 * np.eye(states - 1, states, 2)
        onward /= onward.sum(axis=1, keepdims=True)
        onward[1:] *= 1 - loop
        return cls(tuple(range(states)), onward + loop * np.eye(states + 1, k=-1))

    @classmethod
    def ergodic(cls, states: int = 5) -> "Topology":
        """Return a model for silence and noise, whose inner states may follow in any order."""
        allowed = np.zeros((states + 1, states + 1))
        allowed[0, 0] = allowed[1, : states - 1] = allowed[2:-1, 1:states] = allowed[-1, -2:] = 1
        return cls(tuple(range(states)), allowed / allowed.sum(axis=1, keepdims=True))

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def num_slots(self) -> int:
        return max(self.slots) + 1

    @property
    def moves_forward(self) -> bool:
        """Whether no transition leads to an earlier state."""
        return not np.tril(self.transitions, -2).any()

    def with_durations(self, longest: int) -> "Topology":
        """Return an equivalent HMM in which each state is a row of `longest` that count its frames.

        Re-estimated, it can give a state any distribution over durations under `longest`, with a
        geometric tail. The last row is left through its last state, which takes the final frame.
        """
        states, size = len(self), len(self) * longest
        loops, last = self.transitions.diagonal(-1), states - 1
        arriving = np.zeros((states, size + 1))
        arriving[range(states), range(0, size, longest)] = 1
        arriving[last, [last * longest, size - 1]] = loops[last], 1 - loops[last]
        leaving = (self.transitions[:, :-1] * (1 - np.eye(states + 1, states, -1))) @ arriving
        table = np.zeros((size + 1, size + 1))
        table[0], table[-1, -1] = leaving[0], 1
        for own in range(size - 1):
            state = own // longest
            table[own + 1] = leaving[state + 1]
            table[own + 1, min(own + 1, (state + 1) * longest - 1, size - 2)] += loops[state]
            table[own + 1, size - 1] += (state == last) * (1 - loops[last])
        return Topology(tuple(np.repeat(self.slots, longest)), table)

    def reestimated(self, counts: Doubles) -> "Topology":
        """Return the topology that fits counts laid out like `transitions`.

        The present probabilities count as a few observations, so none falls to zero.
        """
        table = np.where(self.transitions > 0, counts + 5 * self.transitions + 0.1, 0)
        return Topology(self.slots, table / table.sum(axis=1, keepdims=True))
