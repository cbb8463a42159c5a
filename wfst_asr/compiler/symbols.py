"""The names of each tape's labels, and reading a transducer by them whatever its own numbers."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from wfst_asr.compiler.transducers import FrameFst
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices, offsets_of, ranges
from wfst_asr.core.errors import AsrError
from wfst_asr.core.openfst import Symbols
from wfst_asr.core.phones import PhoneSet, Position, position_of
from wfst_asr.fst.operations import trim
from wfst_asr.model.model import Model

Meaning = TypeVar("Meaning")
Context = tuple[int, int, int]

BACK_OFF = "#0"
"""What G reads, and L writes, in place of an epsilon."""

_TYING = "#tying-"  # and the model's `tying_id`: a symbol of the state table that no arc has
_STATE = re.compile(r"(?:(.+)@)?pdf([0-9]{1,9})")
_MARKED = re.compile(r"(.*)#([0-9]{1,4})")
_EDGE = "$"


def state_symbols(pdfs: Indices, marks: Indices, model: Model) -> Symbols:
    """Name HMM states: pdf12 scores one frame, and AH_B@pdf12 also begins that phone."""
    kinds = zip(pdfs[1:].tolist(), marks[1:].tolist(), strict=True)
    name = model.phones.label_name
    states = [f"{name(mark)}@pdf{pdf}" if mark else f"pdf{pdf}" for pdf, mark in kinds]
    return dict(enumerate(["", *states, _TYING + model.tying_id]))


def names_states(symbols: Symbols) -> bool:
    """Tell whether a table is like those of `state_symbols`."""
    return any(map(_STATE.fullmatch, symbols.values()))


def context_symbols(contexts: Indices, phones: PhoneSet) -> Symbols:
    """Name contexts L-C+R.

    A neighbour stands for all that the model cannot tell from it, and $ for the edge of the
    utterance or a side that the model ignores.
    """
    name = [_EDGE, *map(phones.label_name, range(1, phones.num_labels))].__getitem__
    rows = contexts[1:].tolist()
    return dict(enumerate(["", *("{}-{}+{}".format(*map(name, row)) for row in rows)]))


def word_symbols(words: Sequence[str]) -> Symbols:
    """Name the words, and after them the back-off symbol."""
    return dict(enumerate([*words, BACK_OFF]))


class Tape(NamedTuple):
    """One side of a stage: the names of the labels that occur on it, and each arc's label."""

    stage: str
    verb: str
    names: Symbols
    labels: Indices

    @classmethod
    def of(cls, stage: str, verb: str, labels: Indices, symbols: Symbols | None) -> "Tape":
        """Raise AsrError unless every label but epsilon has a name."""
        if symbols is None:
            side = "input" if verb == "reads" else "output"
            remedy = f"keep that of the stage it was made from, or use set_{side}_symbols"
            raise AsrError(f"{stage} has no {side} symbol table", remedy)
        used = np.unique(labels[labels > 0]).tolist()
        if missing := [label for label in used if label not in symbols]:
            problem = f"{stage} {verb} label {missing[0]}, which its symbol table lacks"
            raise AsrError(problem, "add a symbol for each new label")
        return cls(stage, verb, {label: symbols[label] for label in used}, labels)

    def meanings(self, read: Callable[[str], Meaning | None], kind: str) -> list[Meaning]:
        """Return what each name means; raise AsrError if `read` finds that one is not `kind`."""
        found = []
        for name in self.names.values():
            if (meaning := read(name)) is None:
                problem = f"{self.stage} {self.verb} {name[:60]!r}, which is not {kind}"
                raise AsrError(problem, "use the symbols of that stage as it was exported")
            found.append(meaning)
        return found

    def relabelled(self, new: Iterable[int]) -> Indices:
        """Return the arcs' labels, given a new one for each name in turn."""
        return np.array([0, *new])[np.searchsorted([0, *self.names], self.labels)]


class Names:
    """Reads the names of one model's phones, contexts and HMM states."""

    def __init__(self, model: Model) -> None:
        self._model, self._size = model, model.phones.num_labels
        self._num_pdfs = model.tree.num_pdfs
        self._phones = {model.phones.label_name(label): label for label in range(1, self._size)}

    def phones(self, tape: Tape) -> Indices:
        """Return the arcs' phone labels, with any disambiguation marks."""
        kind = "a phone of the model with its place in the word, such as "
        return tape.relabelled(
            tape.meanings(self._phone, kind + self._model.phones.label_name(self._size - 4))
        )

    def contexts(self, tape: Tape) -> list[Context]:
        """Return the (left, centre, right) labels of each name."""
        return tape.meanings(self._context, "a phone of the model in context, left-centre+right")

    def frames(self, machine: ArrayFst, stage: str, symbols: Symbols | None) -> FrameFst:
        """Return a transducer that reads HMM states, with what they mean."""
        for name in (symbols or {}).values():
            if name.startswith(_TYING) and name != _TYING + self._model.tying_id:
                problem = f"{stage} was built for another model"
                raise AsrError(problem, "give that model with -m, or compile again with this one")
        tape = Tape.of(stage, "reads", machine.ilabel, symbols)
        states = tape.meanings(self._state, "an HMM state of the model, such as pdf12")
        pdf, mark = np.array([(-1, 0), *states]).T
        return FrameFst(replace(machine, ilabel=tape.relabelled(range(1, len(pdf)))), pdf, mark)

    def _phone(self, name: str) -> int | None:
        if name in self._phones or not (marked := _MARKED.fullmatch(name)):
            return self._phones.get(name)
        if not marked[1]:  # a mark alone; #0 is the first
            return (int(marked[2]) + 1) * self._size
        plain = self._phones.get(marked[1])
        return plain and plain + int(marked[2]) * self._size

    def _context(self, name: str) -> Context | None:
        for minus in re.finditer("-", name):  # a phone's own name may have these signs
            for plus in re.finditer(r"\+", name):
                parts = name[: minus.start()], name[minus.end() : plus.start()], name[plus.end() :]
                left, centre, right = (0 if p == _EDGE else self._phones.get(p, -1) for p in parts)
                if centre > 0 and min(left, right) >= 0:
                    return left, centre, right
        return None

    def _state(self, name: str) -> tuple[int, int] | None:
        if not (parts := _STATE.fullmatch(name)) or int(parts[2]) >= self._num_pdfs:
            return None
        mark = self._phones.get(parts[1]) if parts[1] else 0
        return None if mark is None else (int(parts[2]), mark)


def with_whole_words(machine: ArrayFst, phone: Indices, stage: str) -> ArrayFst:
    """Return the trimmed machine, in which input label n begins the phone `phone[n]`, or none.

    Words are timed by their phones' position marks, so raise AsrError unless there is a path, and
    every path marks one beginning and one end for each word that it writes.
    """
    machine = trim(machine)
    if not (ends := machine.final < np.inf).any():
        raise AsrError(f"{stage} has no complete path", "check the compositions that made it")
    position = np.where(phone > 0, position_of(phone), Position.BETWEEN)
    begins = np.isin(position, [Position.BEGIN, Position.SINGLE])[machine.ilabel].astype(np.int32)
    closes = np.isin(position, [Position.END, Position.SINGLE])[machine.ilabel]
    steps = np.column_stack([begins - closes, begins - (machine.olabel > 0)])
    sums = _sums_from_start(machine, steps)  # words that are open, and that await their labels
    agree = (sums[machine.source] + steps == sums[machine.target]).all()
    if not agree or sums[ends].any() or not np.isin(sums[:, 0], (0, 1)).all():
        raise AsrError(
            f"{stage} has a path whose phones do not mark one beginning and one end for each word",
            "write a word's phones as _B, any _I and _E, or as one _S, and write the word once",
        )
    return machine


def _sums_from_start(machine: ArrayFst, steps: Indices) -> Indices:
    """Add up `steps` along one path to each state of a machine whose arcs are sorted by source."""
    counts = np.bincount(machine.source, minlength=machine.num_states)
    first, sums = offsets_of(counts), np.zeros((machine.num_states, steps.shape[1]), np.int32)
    seen, fresh = np.zeros(machine.num_states, bool), np.array([machine.start])
    while len(fresh):
        seen[fresh] = True
        arcs = ranges(first[fresh], counts[fresh])
        arcs = arcs[~seen[machine.target[arcs]]]
        sums[machine.target[arcs]] = sums[machine.source[arcs]] + steps[arcs]
        fresh = np.unique(machine.target[arcs])
    return sums
