"""The two bindings of OpenFst: pynini, and kaldifst for the machines that it has no wheel for."""

import tempfile
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Protocol

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import reading
from wfst_asr.core.openfst import machine_from_bytes, machine_to_bytes
from wfst_asr.fst.convert import Fst, to_fst, to_machine

DELTA = 1e-5
"""Costs closer than this count as equal. OpenFst's 1/1024 adds up over a sentence."""

_ACCEPTOR = 1 << 16  # OpenFst's property bit


class NotFunctionalError(ValueError):
    """A transducer could not be determinised, since one input has several outputs."""


class Engine(Protocol):
    """OpenFst's algorithms on one binding's own FSTs. Each may spoil its arguments."""

    def load(self, machine: ArrayFst) -> Fst: ...

    def dump(self, fst: Fst) -> ArrayFst: ...

    def connect(self, fst: Fst) -> Fst: ...

    def compose(self, left: Fst, right: Fst) -> Fst:
        """The result is not trimmed."""

    def rmepsilon(self, fst: Fst) -> Fst:
        """The result is trimmed."""

    def determinize(self, fst: Fst, max_states: int = -1) -> Fst:
        """`max_states` prunes the result for an acceptor, and does nothing for a transducer."""

    def minimize(self, fst: Fst) -> Fst:
        """Minimise an acceptor that has no costs, and need not be deterministic."""

    def num_states(self, fst: Fst) -> int: ...


def engine() -> Engine:
    """Return pynini if it loads, and otherwise kaldifst."""
    try:
        return _Pynini(import_module("pynini"))
    except ImportError:
        pass
    try:
        return _Kaldifst(import_module("kaldifst"))
    except ImportError as error:
        raise AsrError(
            f"compiling a graph needs pynini or kaldifst, and neither loads: {error}",
            "pip install kaldifst, or run `wfst-asr compile` on a machine that has one and pass"
            " the result here with --graph",
        ) from error


class _Pynini:
    def __init__(self, module: ModuleType) -> None:
        self._pynini = module

    def load(self, machine: ArrayFst) -> Fst:
        return to_fst(machine)

    def dump(self, fst: Fst) -> ArrayFst:
        return to_machine(fst)

    def connect(self, fst: Fst) -> Fst:
        return fst.connect()

    def compose(self, left: Fst, right: Fst) -> Fst:
        return self._pynini.compose(left.arcsort("olabel"), right.arcsort("ilabel"), connect=False)

    def rmepsilon(self, fst: Fst) -> Fst:
        return fst.rmepsilon()

    def determinize(self, fst: Fst, max_states: int = -1) -> Fst:
        fst.properties(self._pynini.ACCEPTOR, True)  # OpenFst goes by what it already knows
        try:
            return self._pynini.determinize(fst, delta=DELTA, nstate=max_states)
        except self._pynini.FstOpError:  # kaldifst ends the process instead
            raise NotFunctionalError from None

    def minimize(self, fst: Fst) -> Fst:
        return fst.minimize(allow_nondet=True)

    def num_states(self, fst: Fst) -> int:
        return fst.num_states()


class _Kaldifst:
    """It can move a whole FST only through a file."""

    def __init__(self, module: ModuleType) -> None:
        self._kaldifst = module

    def load(self, machine: ArrayFst) -> Fst:
        with reading(tempfile.gettempdir()), tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "in.fst")).write_bytes(machine_to_bytes(machine))
            if (fst := self._kaldifst.StdVectorFst.read(str(path))) is None:
                raise OSError("kaldifst cannot read files there")
            return fst

    def dump(self, fst: Fst) -> ArrayFst:
        with reading(tempfile.gettempdir()), tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "out.fst")
            if not self._kaldifst.StdConstFst(fst).write(str(path)):
                raise OSError("kaldifst cannot write files there")
            return machine_from_bytes(path.read_bytes(), path)[0]

    def connect(self, fst: Fst) -> Fst:
        self._kaldifst.connect(fst)
        return fst

    def compose(self, left: Fst, right: Fst) -> Fst:
        self._kaldifst.arcsort(left, "olabel")
        self._kaldifst.arcsort(right, "ilabel")
        return self._kaldifst.compose(left, right, connect=False)

    def rmepsilon(self, fst: Fst) -> Fst:
        self._kaldifst.rmepsilon(fst)
        return fst

    def determinize(self, fst: Fst, max_states: int = -1) -> Fst:
        fst.properties(_ACCEPTOR, True)
        return self._kaldifst.determinize(fst, delta=DELTA, nstate=max_states)

    def minimize(self, fst: Fst) -> Fst:
        self._kaldifst.minimize(fst, allow_nondet=True)
        return fst

    def num_states(self, fst: Fst) -> int:
        return fst.num_states
