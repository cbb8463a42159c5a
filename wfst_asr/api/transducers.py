"""The stages of a decoding graph as pynini FSTs, OpenFst files and pictures; and editing them."""

import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.edits import NamedFst
from wfst_asr.compiler.request import GrammarArg, GraphRequest, ListsArg
from wfst_asr.compiler.sources import gather_sources, pronouncer_for
from wfst_asr.compiler.stages import Stages
from wfst_asr.compiler.words import keep_arcs
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, check_writable, write_whole
from wfst_asr.core.openfst import machine_to_bytes, symbols_to_text
from wfst_asr.fst.convert import Fst, to_fst
from wfst_asr.fst.draw import draw
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.lexicon.entries import LexiconsArg
from wfst_asr.lexicon.rules import RulesArg
from wfst_asr.lm.arpa import NGramArg

if TYPE_CHECKING:
    from wfst_asr.g2p.model import G2P

Stage = Literal["H", "C", "L", "G", "LG", "HCLG"]
STAGES: tuple[str, ...] = get_args(Stage)
_TABLES = "states.txt", "contexts.txt", "phones.txt", "words.txt"
EXPORTED = *(f"{stage}.fst" for stage in STAGES), *_TABLES


def require_one_source(grammar: GrammarArg | None, lm: NGramArg | None) -> None:
    """Raise AsrError unless exactly one of the two is given."""
    if (grammar is None) == (lm is None):
        raise AsrError("say what to compile", "give either a grammar (-g) or --lm")


class Transducers:
    """H, C, L, G, LG and HCLG for a grammar or an n-gram. The arguments are `Recognizer`'s.

    Each stage's method returns a new pynini FST of standard arcs, with both symbol tables. They are
    sorted so that H @ (C @ (L @ G)) composes as it is, and that has the paths and costs of HCLG.
    `Recognizer(graph=transducers)` decodes with them.
    """

    def __init__(
        self,
        grammar: GrammarArg | None = None,
        *,
        lm: NGramArg | None = None,
        model: ModelArg = DEFAULT_MODEL,
        lexicon: LexiconsArg = (),
        rules: RulesArg | None = None,
        g2p: "PathArg | G2P | None" = None,
        lists: ListsArg | None = None,
        language: str | None = None,
    ) -> None:
        require_one_source(grammar, lm)
        model = load_model(model)
        request = GraphRequest.of(grammar, lm, None, lexicon, rules, g2p, lists, language)
        self._request = request
        sources = gather_sources(request, model)
        language = sources.grammar.language if sources.grammar else language
        pronouncer = partial(pronouncer_for, model, request.lexicons, g2p, language)
        self._stages = Stages(sources, model, pronouncer, {})

    def G(self) -> Fst:
        """The sentences, in spoken words. An epsilon, such as a back-off, reads #0."""
        return to_fst(*self._stages.named("G")).arcsort("ilabel")

    def L(self) -> Fst:
        """From phones to words, with optional silence and every context rule.

        Homophones end in different symbols, such as UW_E#1, unless a rule works across words.
        """
        return to_fst(*self._stages.named("L")).arcsort("olabel")

    def C(self) -> Fst:
        """From the phones in context that LG can produce to L's phones."""
        return to_fst(*self._stages.named("C")).arcsort("olabel")

    def H(self) -> Fst:
        """From HMM states, one a frame, to phones in context. It charges transitions and pauses."""
        return to_fst(*self._stages.named("H")).arcsort("olabel")

    def LG(self) -> Fst:
        """L composed with G, determinised and minimised, without disambiguation symbols."""
        return to_fst(*self._stages.named("LG")).arcsort("ilabel")

    def HCLG(self) -> Fst:
        """The graph that the search follows, from HMM states to words."""
        return to_fst(*self._stages.named("HCLG")).arcsort("ilabel")

    def with_stages(self, **stages: Fst) -> "Transducers":
        """Return transducers in which these pynini FSTs, by stage name, replace their stages.

        Labels are read by their symbols. The other stages are built again to cover the new ones:
        L for a changed G's words, and C and H for a changed L's or LG's contexts.
        """
        for stage in stages:
            _require_stage(stage)
        changed = copy.copy(self)
        changed._stages = self._stages.replacing({s: NamedFst.of(f, s) for s, f in stages.items()})
        return changed

    @property
    def request(self) -> GraphRequest:
        """What the stages were made from."""
        return replace(self._request, edited=bool(self._stages.given))

    @property
    def graph(self) -> CompiledGraph:
        """HCLG as a recogniser holds it, with the grammar; `graph.save(path)` keeps it."""
        return self._stages.compiled

    def export(self, folder: PathArg) -> None:
        """Write each stage as NAME.fst, with states.txt, contexts.txt, phones.txt and words.txt."""
        for name in EXPORTED:
            check_writable(Path(folder) / name, ())
        named = {stage: self._stages.named(stage) for stage in STAGES}
        for stage, (machine, inputs, outputs) in named.items():
            order = np.argsort(
                machine.olabel if stage in ("H", "C", "L") else machine.ilabel, kind="stable"
            )
            data = machine_to_bytes(keep_arcs(machine, order), inputs, outputs)
            write_whole(Path(folder) / f"{stage}.fst", data)
        for name, stage in zip(_TABLES, "HCLG", strict=True):
            write_whole(Path(folder) / name, symbols_to_text(named[stage].inputs or {}))

    def draw(self, path: PathArg, stage: str = "HCLG") -> None:
        """Picture one of STAGES, if it is small, as .svg, .png, .pdf or .dot."""
        _require_stage(stage)
        machine, inputs, outputs = self._stages.named(stage)
        draw(machine, path, inputs or {}, outputs or {})


def _require_stage(stage: str) -> None:
    if stage not in STAGES:
        raise AsrError(f"there is no stage {stage}", f"choose from {', '.join(STAGES)}")
