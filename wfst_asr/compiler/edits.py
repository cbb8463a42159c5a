"""Stages that a user has made or edited, checked and put into the compiler's own labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.symbols import BACK_OFF, Context, Names, Tape, with_whole_words
from wfst_asr.compiler.transducers import FrameFst
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.openfst import Symbols, machine_from_bytes, printable_symbols
from wfst_asr.core.words import fold
from wfst_asr.fst.convert import Fst
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph
from wfst_asr.search.layout import localised

_PARTS = {"LG": ("L", "G"), "HCLG": ("H", "C", "L", "G", "LG")}
_UNSPOKEN = BACK_OFF, "<s>", "</s>"


class NamedFst(NamedTuple):
    """A transducer with its own symbol tables, where it has them."""

    machine: ArrayFst
    inputs: Symbols | None
    outputs: Symbols | None

    @classmethod
    def of(cls, fst: Fst, stage: str) -> "NamedFst":
        """Copy a pynini FST; raise AsrError, naming the stage, if it is anything else."""
        if not hasattr(fst, "write_to_string"):
            raise AsrError(f"{stage} cannot be a {type(fst).__name__}", "give a pynini.Fst")
        return cls(*machine_from_bytes(fst.write_to_string(), stage))


@dataclass(frozen=True, eq=False)
class Edits:
    """The stages that were given; the others are None.

    Attributes:
        words: The words that there were, and then those that the stages add.
        contexts: The table that the labels between `h` and `c` index.
        g: An acceptor, with epsilons for its back-offs.
        lexicon: L. The label after the last word's is the back-off symbol.
    """

    words: tuple[str, ...]
    contexts: Indices
    g: ArrayFst | None = None
    lexicon: ArrayFst | None = None
    lg: ArrayFst | None = None
    c: ArrayFst | None = None
    h: FrameFst | None = None
    hclg: FrameFst | None = None

    @classmethod
    def of(cls, stages: Mapping[str, NamedFst], words: Sequence[str], model: Model) -> "Edits":
        """Read stages by their symbols. Each fault is an AsrError that names its stage."""
        for whole, parts in _PARTS.items():
            if whole in stages and (unused := [part for part in parts if part in stages]):
                problem = f"{unused[0]} would have no effect, since {whole} is given too"
                raise AsrError(problem, f"give {unused[0]} first, and edit the {whole} made of it")
        reader = _Reader(stages, words, model)
        read = {stage: getattr(reader, f"read_{stage.lower()}")(stages[stage]) for stage in stages}
        found = (read.get(stage) for stage in ("G", "L", "LG", "C", "H", "HCLG"))
        return cls(tuple(reader.words), np.array(list(reader.contexts)), *found)


def graph_of(hclg: FrameFst, stage: str = "HCLG") -> Graph:
    """Return the graph that the search reads; raise AsrError if it could not follow it."""
    try:
        return localised(Graph.of(*hclg))
    except ValueError as error:
        remedy = "remove epsilons with rmepsilon, and keep costs finite and moderate"
        raise AsrError(f"{stage} cannot be searched: {error}", remedy) from None


def compiled_hclg(fst: NamedFst, model: Model, file: str | None = None) -> CompiledGraph:
    """Return an exported or self-made HCLG as a graph without a grammar."""
    try:
        reader = _Reader({"HCLG": fst}, [""], model)
        return CompiledGraph(graph_of(reader.read_hclg(fst)), tuple(reader.words), model.tying_id)
    except AsrError as error:
        if file is None:
            raise
        raise SourceError(file, None, error.problem, error.remedy) from None


class _Reader:
    def __init__(self, stages: Mapping[str, NamedFst], words: Sequence[str], model: Model) -> None:
        self.words, self.contexts = list(words), dict[Context, int]({(0, 0, 0): 0})
        self._names, self._size = Names(model), model.phones.num_labels
        printed = printable_symbols(dict(enumerate(words)))
        self._labels = {fold(name): label for label, name in printed.items()}
        self._labels |= {name: label for label, name in printed.items()}
        for stage, fst in stages.items():
            if stage not in ("H", "C"):
                for name in self._written(stage, fst).names.values():
                    self._add_word(name)

    def read_g(self, fst: NamedFst) -> ArrayFst:
        read = Tape.of("G", "reads", fst.machine.ilabel, fst.inputs or fst.outputs)
        labels = self._word_labels(self._written("G", fst))
        if (self._word_labels(read) != labels).any():
            remedy = 'keep one side, with project("output")'
            raise AsrError("G must be an acceptor, and this is a transducer", remedy)
        return replace(fst.machine, ilabel=labels, olabel=labels)

    def read_l(self, fst: NamedFst) -> ArrayFst:
        marked = self._from_phones("L", fst)
        written = self._word_labels(self._written("L", fst), back_off=len(self.words))
        self._checked_phones("L", marked)
        return replace(marked, olabel=written)

    def read_lg(self, fst: NamedFst) -> ArrayFst:
        return self._checked_phones("LG", self._from_phones("LG", fst))

    def read_c(self, fst: NamedFst) -> ArrayFst:
        read = self._context_labels(Tape.of("C", "reads", fst.machine.ilabel, fst.inputs))
        written = self._names.phones(Tape.of("C", "writes", fst.machine.olabel, fst.outputs))
        return replace(fst.machine, ilabel=read, olabel=written)

    def read_h(self, fst: NamedFst) -> FrameFst:
        h = self._names.frames(fst.machine, "H", fst.inputs)
        written = self._context_labels(Tape.of("H", "writes", fst.machine.olabel, fst.outputs))
        return h._replace(machine=replace(h.machine, olabel=written))

    def read_hclg(self, fst: NamedFst) -> FrameFst:
        hclg = self._names.frames(fst.machine, "HCLG", fst.inputs)
        machine = replace(hclg.machine, olabel=self._word_labels(self._written("HCLG", fst)))
        return hclg._replace(machine=with_whole_words(machine, hclg.mark, "HCLG"))

    def _written(self, stage: str, fst: NamedFst) -> Tape:
        symbols = fst.outputs or (fst.inputs if stage == "G" else None)
        return Tape.of(stage, "writes", fst.machine.olabel, symbols)

    def _add_word(self, name: str) -> None:
        if name not in _UNSPOKEN and self._find(name) < 0:
            self._labels[name] = self._labels[fold(name)] = len(self.words)
            self.words.append(name)

    def _find(self, name: str) -> int:
        return self._labels.get(name, self._labels.get(fold(name), -1))

    def _word_labels(self, tape: Tape, back_off: int = 0) -> Indices:
        special = dict.fromkeys(_UNSPOKEN, 0) | {BACK_OFF: back_off}
        return tape.relabelled(special.get(name, self._find(name)) for name in tape.names.values())

    def _context_labels(self, tape: Tape) -> Indices:
        rows = self._names.contexts(tape)
        return tape.relabelled(self.contexts.setdefault(row, len(self.contexts)) for row in rows)

    def _from_phones(self, stage: str, fst: NamedFst) -> ArrayFst:
        read = self._names.phones(Tape.of(stage, "reads", fst.machine.ilabel, fst.inputs))
        return replace(
            fst.machine, ilabel=read, olabel=self._word_labels(self._written(stage, fst))
        )

    def _checked_phones(self, stage: str, marked: ArrayFst) -> ArrayFst:
        plain = replace(marked, ilabel=marked.ilabel % self._size)
        return with_whole_words(plain, np.arange(self._size), stage)
