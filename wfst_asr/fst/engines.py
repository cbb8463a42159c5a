"""The two bindings of OpenFst: pynini, and kaldifst for the machines that it has no wheel for."""

import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np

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

    def encode(self, fst: Fst) -> tuple[Fst, Callable[[Fst], ArrayFst]]:
        """Return an acceptor without costs, with a label for each kind of arc, and its decoder."""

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

    def encode(self, fst: Fst) -> tuple[Fst, Callable[[Fst], ArrayFst]]:
        codes = self._pynini.EncodeMapper(fst.arc_type(), encode_labels=True, encode_weights=True)
        return fst.encode(codes), lambda acceptor: to_machine(acceptor.decode(codes))

    def minimize(self, fst: Fst) -> Fst:
        return fst.minimize(allow_nondet=True)

    def num_states(self, fst: Fst) -> int:
        return fst.num_states()


class _Kaldifst:
    """It can move a whole FST only through a file, and does not expose encoding."""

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

    def encode(self, fst: Fst) -> tuple[Fst, Callable[[Fst], ArrayFst]]:
        codes = _Encoding(self.dump(fst))
        return self.load(codes.acceptor), lambda acceptor: codes.decode(self.dump(acceptor))

    def minimize(self, fst: Fst) -> Fst:
        self._kaldifst.minimize(fst, allow_nondet=True)
        return fst

    def num_states(self, fst: Fst) -> int:
        return fst.num_states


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
