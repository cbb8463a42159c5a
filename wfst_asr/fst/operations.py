"""OpenFst's operations, from arrays to arrays, in forms that neither run away nor fail quietly."""

from collections.abc import Sequence

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.fst.convert import Fst
from wfst_asr.fst.engines import Engine, engine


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
    return fsts.dump(_composed(fsts, machines, stage, epsilons=epsilons))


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
    fsts = engine()
    return _minimized(fsts, fsts.load(machine), max_states)


def compose_minimized(*machines: ArrayFst, stage: str, bounded: bool) -> ArrayFst:
    """Compose, remove epsilons and `minimize` with shared beginnings, all within OpenFst.

    If `bounded`, beginnings are left apart where sharing them would double the states.
    """
    fsts = engine()
    fst = _composed(fsts, machines, stage, epsilons=False)
    return _minimized(fsts, fst, 2 * fsts.num_states(fst) + 100 if bounded else np.inf)


def _composed(fsts: Engine, machines: Sequence[ArrayFst], stage: str, *, epsilons: bool) -> Fst:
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
    return result


def _minimized(fsts: Engine, fst: Fst, max_states: float) -> ArrayFst:
    fst, decode = fsts.encode(fst)
    if max_states:
        shared = fsts.determinize(fst, int(max_states) if max_states < np.inf else -1)
        fst = shared if fsts.num_states(shared) < max_states else fst
    return decode(fsts.minimize(fst))
