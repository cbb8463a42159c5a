"""OpenFst's operations, from arrays to arrays, in forms that neither run away nor fail quietly."""

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.fst.engines import engine


def trim(machine: ArrayFst) -> ArrayFst:
    """Return the states and arcs that lie on a complete path."""
    fsts = engine()
    return fsts.dump(fsts.connect(fsts.load(machine)))


def remove_epsilons(machine: ArrayFst) -> ArrayFst:
    """Return a trimmed machine with no arc that is epsilon on both tapes. Best paths are kept."""
    fsts = engine()
    return fsts.dump(fsts.rmepsilon(fsts.connect(fsts.load(machine))))


def compose(*machines: ArrayFst, stage: str, epsilons: bool = True) -> ArrayFst:
    """Return the trimmed composition, made from the right; without `epsilons`, remove those.

    Raises AsrError, naming `stage`, if it has no path.
    """
    fsts = engine()
    result = fsts.load(machines[-1])
    for machine in machines[-2:0:-1]:
        result = fsts.connect(fsts.compose(fsts.load(machine), result))
    result = fsts.compose(fsts.load(machines[0]), result)
    result = fsts.connect(result) if epsilons else fsts.rmepsilon(result)
    if not fsts.num_states(result):
        raise AsrError(
            f"no sentence is left after composing {stage}",
            "check that the grammar has a sentence whose words all have pronunciations",
        )
    return fsts.dump(result)


def determinize(machine: ArrayFst) -> ArrayFst:
    """Determinise a transducer, counting epsilon as a label.

    Unless it is functional and has the twins property, this fails or never ends: see `bounded`.
    """
    fsts = engine()
    return fsts.dump(fsts.determinize(fsts.load(machine)))


def determinize_within(acceptor: ArrayFst, max_states: int) -> ArrayFst | None:
    """Return an equivalent deterministic acceptor, or None if it needs `max_states` states.

    The acceptor must be trimmed and have no cycle of negative cost.
    """
    if (acceptor.ilabel != acceptor.olabel).any():
        raise ValueError("only an acceptor can be determinised within a limit")
    fsts = engine()
    result = fsts.determinize(fsts.load(acceptor), max_states)
    return fsts.dump(result) if fsts.num_states(result) < max_states else None  # else cut short


def minimize(machine: ArrayFst, *, max_states: float = 0) -> ArrayFst:
    """Merge the states of a trimmed machine that have identical futures. Nothing is moved.

    With `max_states`, arcs that leave a state with the same labels and cost are first made one,
    unless that needs so many states. Safe with negative costs and without determinism. Only a path
    whose every arc repeats another's can be lost.
    """
    if not (machine.final < np.inf).any():
        return machine
    fsts, encoding = engine(), _Encoding(machine)
    fst = fsts.load(encoding.acceptor)
    if max_states:
        shared = fsts.determinize(fst, int(max_states) if max_states < np.inf else -1)
        fst = shared if fsts.num_states(shared) < max_states else fst
    return encoding.decode(fsts.dump(fsts.minimize(fst)))


class _Encoding:
    """A machine as an acceptor without costs, with a label for each kind of arc or of ending."""

    def __init__(self, machine: ArrayFst) -> None:
        ends, last = np.flatnonzero(machine.final < np.inf), machine.num_states
        ilabel = np.append(machine.ilabel, np.full(len(ends), -1))
        olabel = np.pad(machine.olabel, (0, len(ends)))
        cost = np.append(machine.cost, machine.final[ends]) + np.float32(0)  # no negative zero
        pair = np.unique(ilabel.astype(np.int64) << 32 | olabel, return_inverse=True)[1]
        kinds, kind = np.unique(pair << 32 | cost.view(np.uint32), return_inverse=True)
        labels, example = kind.astype(np.int32) + 1, np.zeros(len(kinds) + 1, np.int64)
        example[labels] = np.arange(len(kind))
        self._ilabel, self._olabel, self._cost = ilabel[example], olabel[example], cost[example]
        self.acceptor = ArrayFst(
            machine.start, np.append(np.full(last, np.inf), 0).astype(np.float32),
            np.append(machine.source, ends), np.append(machine.target, 0 * ends + last),
            labels, labels, np.zeros(len(kind), np.float32),
        )  # fmt: skip

    def decode(self, acceptor: ArrayFst) -> ArrayFst:
        """Return the machine that an acceptor of these labels stands for."""
        ending, kept = self._ilabel[acceptor.ilabel] < 0, acceptor.final == np.inf
        number, kind = np.cumsum(kept) - 1, acceptor.ilabel[~ending]
        final = np.full(np.count_nonzero(kept), np.inf, np.float32)
        np.minimum.at(final, number[acceptor.source[ending]], self._cost[acceptor.ilabel[ending]])
        return ArrayFst(
            int(number[acceptor.start]), final,
            number[acceptor.source[~ending]], number[acceptor.target[~ending]],
            self._ilabel[kind], self._olabel[kind], self._cost[kind],
        )  # fmt: skip
