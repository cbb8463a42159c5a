"""The stages of a decoding graph as pynini FSTs, OpenFst files and pictures."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from wfst_asr.compiler.explicit import Stages, explicit_stages
from wfst_asr.compiler.lexicon import phone_symbols
from wfst_asr.compiler.lg import PhoneGraphs, g_fst, l_fst, lg_fst
from wfst_asr.compiler.request import GrammarArg, GraphRequest, ListsArg
from wfst_asr.compiler.sources import gather_sources
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, write_whole
from wfst_asr.core.openfst import Symbols, symbols_to_text
from wfst_asr.fst.convert import Fst, require_pynini, to_fst, to_machine
from wfst_asr.fst.draw import draw
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model

Stage = Literal["H", "C", "L", "G", "LG", "HCLG"]
STAGES: tuple[str, ...] = get_args(Stage)
_TABLES = "states.txt", "contexts.txt", "phones.txt", "words.txt"
EXPORTED = *(f"{stage}.fst" for stage in STAGES), *_TABLES


def require_one_source(grammar: GrammarArg | None, lm: PathArg | None) -> None:
    """Raise AsrError unless exactly one of the two is given."""
    if (grammar is None) == (lm is None):
        raise AsrError("say what to compile", "give either a grammar (-g) or --lm")


class Transducers:
    """H, C, L, G, LG and HCLG for a grammar or an n-gram. The arguments are `Recognizer`'s.

    Each method returns a new pynini FST of standard arcs, with both symbol tables. They are
    sorted so that H @ (C @ (L @ G)) composes as it is, and that has the paths and costs of HCLG.
    """

    def __init__(
        self,
        grammar: GrammarArg | None = None,
        *,
        lm: PathArg | None = None,
        model: ModelArg = DEFAULT_MODEL,
        lexicon: PathArg | Sequence[PathArg] = (),
        rules: PathArg | None = None,
        g2p: PathArg | None = None,
        lists: ListsArg | None = None,
    ) -> None:
        require_one_source(grammar, lm)
        require_pynini()
        self._model = load_model(model)
        request = GraphRequest.of(grammar, lm, None, lexicon, rules, g2p, lists)
        self._sources = gather_sources(request, self._model)
        self._words = dict(enumerate([*self._sources.g.words, "#0"]))

    def G(self) -> Fst:
        """The sentences, in spoken words. An epsilon, such as a back-off, reads #0."""
        return g_fst(self._sources.weighted_g, self._sources.g.words)

    def L(self) -> Fst:
        """From phones to words, with optional silence and every context rule.

        Homophones end in different symbols, such as UW_E#1, unless a rule works across words.
        """
        sources, model = self._sources, self._model
        words, silence = sources.g.words, model.settings.silence_probability
        parts = words, sources.lexicon, model.phones
        if not any(rule.across for file in sources.rules for rule in file.rules):
            return l_fst(*parts, silence_probability=silence, rules=sources.rules)
        loop = [(0, 0, label, label or len(words), 0.0) for label in range(len(words))]
        graphs = PhoneGraphs(*parts, silence_probability=silence, rules=sources.rules)
        machine = graphs.compose(ArrayFst.of(loop, {0: 0.0}))
        phones = phone_symbols(machine.ilabel, model.phones)
        return to_fst(machine, phones, self._words).arcsort("olabel")

    def C(self) -> Fst:
        """From the phones in context that LG can produce to L's phones."""
        c = to_fst(self._stages.c, self._stages.contexts, self._phones[1])
        return c.connect().arcsort("olabel")

    def H(self) -> Fst:
        """From HMM states, one a frame, to phones in context. Costs are scaled transitions."""
        return to_fst(self._stages.h, self._stages.states, self._stages.contexts).arcsort("olabel")

    def LG(self) -> Fst:
        """L composed with G, determinised and minimised, without disambiguation symbols."""
        return lg_fst(self._lg, self._sources.g.words, self._model.phones)

    def HCLG(self) -> Fst:
        """The graph that the search follows, from HMM states to words."""
        return to_fst(self._stages.hclg, self._stages.states, self._words).arcsort("ilabel")

    def export(self, folder: PathArg) -> None:
        """Write each stage as NAME.fst, with states.txt, contexts.txt, phones.txt and words.txt."""
        for stage in STAGES:
            write_whole(Path(folder) / f"{stage}.fst", getattr(self, stage)().write_to_string())
        tables = self._stages.states, self._stages.contexts, self._phones[1], self._words
        for name, symbols in zip(_TABLES, tables, strict=True):
            write_whole(Path(folder) / name, symbols_to_text(symbols))

    def draw(self, path: PathArg, stage: str = "HCLG") -> None:
        """Picture one of STAGES, if it is small, as .svg, .png, .pdf or .dot."""
        if stage not in STAGES:
            raise AsrError(f"there is no stage {stage}", f"choose from {', '.join(STAGES)}")
        fst = getattr(self, stage)()
        draw(to_machine(fst), path, dict(fst.input_symbols()), dict(fst.output_symbols()))

    @cached_property
    def _lg(self) -> ArrayFst:
        return self._sources.lg(self._model)

    @cached_property
    def _phones(self) -> tuple[np.ndarray, Symbols]:
        """The labels that L reads, and its symbol table."""
        fst = self.L()
        return np.unique(to_machine(fst).ilabel), dict(fst.input_symbols())

    @cached_property
    def _stages(self) -> Stages:
        return explicit_stages(self._lg, self._phones[0], self._model)
