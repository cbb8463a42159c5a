"""Every stage of one decoding graph. Each is built from those before it, unless it was given."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from wfst_asr.compiler.build import pause_cost_for
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.context import apply_context
from wfst_asr.compiler.edits import Edits, NamedFst, graph_of
from wfst_asr.compiler.grammar import WordGraph
from wfst_asr.compiler.hclg import compile_graph, compose_hclg
from wfst_asr.compiler.hmm import StateMachine
from wfst_asr.compiler.lexicon import phone_symbols
from wfst_asr.compiler.lg import compose_lg, l_transducer, with_visible_epsilons
from wfst_asr.compiler.merge import number
from wfst_asr.compiler.sources import Sources
from wfst_asr.compiler.symbols import context_symbols, state_symbols, with_whole_words, word_symbols
from wfst_asr.compiler.transducers import FrameFst, c_transducer, h_transducer, with_loops
from wfst_asr.compiler.words import optimize_g, relabel
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices
from wfst_asr.core.errors import AsrError
from wfst_asr.core.openfst import Symbols
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.fst.operations import trim
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.grammar.load import grammar_from_machine
from wfst_asr.grammar.tree import Grammar
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph

EDITED_RULE = "edited"
"""The rule of a sentence that an edited stage has and the grammar lacks."""

_LAST_RESORT = 1e8  # a cost above that of any parse in the grammar itself
_log = logging.getLogger(__name__)


class Stages:
    """H, C, L, G, LG and HCLG in arrays.

    Args:
        pronouncer: Makes what says the words that a given G adds.
        given: Stages to use in place of those that `sources` would give.
    """

    def __init__(
        self,
        sources: Sources,
        model: Model,
        pronouncer: Callable[[], Pronouncer],
        given: Mapping[str, NamedFst],
    ) -> None:
        self.model, self.given = model, given
        self._origin, self._pronouncer = sources, pronouncer
        self._edits = edits = Edits.of(given, sources.g.words, model)
        g = WordGraph(sources.g.machine if edits.g is None else edits.g, edits.words)
        self._sources = replace(sources, g=g, word_cost=sources.word_cost * (edits.g is None))
        if edits.g is not None and edits.lexicon is None:
            self._pronounce(edits.words[len(sources.g.words) :])

    def replacing(self, given: Mapping[str, NamedFst]) -> "Stages":
        """Return the stages that follow when these are given too."""
        return Stages(self._origin, self.model, self._pronouncer, {**self.given, **given})

    def named(self, stage: str) -> NamedFst:
        """Return one stage with the symbols of both its tapes."""
        words = word_symbols(self._edits.words)
        match stage:
            case "G":
                return NamedFst(with_visible_epsilons(self._g, len(words) - 1), words, words)
            case "L":
                return NamedFst(self._l, self._phone_symbols, words)
            case "LG":
                return NamedFst(self._lg, self._phone_symbols, words)
            case "C":
                return NamedFst(self._c, self._context_symbols, self._phone_symbols)
        (h, hclg), states = self._over_frames
        if stage == "H":
            return NamedFst(h, states, self._context_symbols)
        return NamedFst(hclg, states, words)

    @cached_property
    def compiled(self) -> CompiledGraph:
        """HCLG as the search reads it, with a grammar that parses all its sentences."""
        sources = self._sources
        return CompiledGraph(
            self._graph, sources.g.words, self.model.tying_id, self._grammar(), sources.readings,
            tuple(sources.guessed),
        )  # fmt: skip

    def _pronounce(self, words: Sequence[str]) -> None:
        if not (words := [word for word in words if word != GARBAGE]):
            return
        said, sources = self._pronouncer().pronounce(words), self._sources
        if said.failed:
            problem = f"G has the word {said.failed[0]!r}, which cannot be pronounced"
            raise AsrError(problem, "give its pronunciation in a lexicon, or in L")
        lexicon = {**sources.lexicon, **{fold(word): ways for word, ways in said.lexicon.items()}}
        self._sources = replace(sources, lexicon=lexicon, guessed=[*sources.guessed, *said.guessed])

    @cached_property
    def _g(self) -> ArrayFst:
        g = optimize_g(self._sources.weighted_g)
        if self._edits.g is not None and not (g.final < np.inf).any():
            raise AsrError("G has no sentence", "check the operations that made it")
        return g

    @cached_property
    def _l(self) -> ArrayFst:
        if self._edits.lexicon is not None:
            return self._edits.lexicon
        sources, silence = self._sources, self.model.settings.silence_probability
        return l_transducer(
            sources.g.words, sources.lexicon, self.model.phones,
            silence_probability=silence, rules=sources.rules,
        )  # fmt: skip

    @cached_property
    def _lg(self) -> ArrayFst:
        if self._edits.lg is not None:
            return self._edits.lg
        g, words = self._g, self._edits.words
        if self._edits.lexicon is None:
            return self._sources.lg(self.model)
        _warn_of_unwritten("L", self._l, "G", g, word_symbols(words))
        return compose_lg(self._l, g, len(words), self.model.phones)

    @cached_property
    def _contexts(self) -> Indices:
        """Those of a given H or C, in their order, and then any others that LG holds."""
        given = self._edits.contexts
        if self._edits.c is not None:
            return given
        needed = apply_context(self._lg, self.model.tree)[1]
        numbers = number(*np.concatenate([given, needed]).T)[0]
        return np.concatenate(
            [given, needed[~np.isin(numbers[len(given) :], numbers[: len(given)])]]
        )

    @cached_property
    def _phone_labels(self) -> Indices:
        """Every label that L or LG reads, and each of those without its mark."""
        given = () if self._edits.c is None else self._edits.c.olabel
        labels = np.unique(np.concatenate([self._l.ilabel, self._lg.ilabel, given]).astype(int))
        labels = np.union1d(labels, labels % self.model.phones.num_labels)
        return labels[labels > 0]

    @cached_property
    def _c(self) -> ArrayFst:
        if self._edits.c is not None:
            return self._edits.c
        return trim(c_transducer(self._contexts, self._phone_labels, self.model))

    @cached_property
    def _h(self) -> FrameFst:
        pause_cost = pause_cost_for(self._sources, self.model)
        return self._edits.h or h_transducer(self._contexts, self.model, pause_cost)

    @cached_property
    def _graph(self) -> Graph:
        edits = self._edits
        if edits.hclg:
            return graph_of(edits.hclg)
        if edits.h or edits.c:
            _warn_of_unwritten("C", self._c, "LG", self._lg, self._phone_symbols)
            _warn_of_unwritten("H", self._h.machine, "C", self._c, self._context_symbols)
            hclg, stage = compose_hclg(self._h, self._c, self._lg), "H composed with CLG"
            machine = with_whole_words(hclg.machine, hclg.mark, stage)
            return graph_of(hclg._replace(machine=machine), stage)
        try:
            pause_cost = pause_cost_for(self._sources, self.model)
            return compile_graph(self._lg, self.model, pause_cost=pause_cost)
        except ValueError as error:
            remedy = "remove epsilons with rmepsilon, and keep costs finite and moderate"
            raise AsrError(f"LG cannot be searched: {error}", remedy) from None

    @cached_property
    def _over_frames(self) -> tuple[list[ArrayFst], Symbols]:
        """H and HCLG with one numbering of HMM states, and its symbols."""
        both = self._h, _machine_of(self._graph)
        pdf, mark = (np.concatenate([getattr(f, name) for f in both]) for name in ("pdf", "mark"))
        labels, examples = number(mark, pdf + 1)
        tables = np.split(labels, [len(self._h.pdf)])
        machines = [
            replace(fst.machine, ilabel=table[fst.machine.ilabel])
            for fst, table in zip(both, tables, strict=True)
        ]
        return machines, state_symbols(pdf[examples], mark[examples], self.model)

    @cached_property
    def _phone_symbols(self) -> Symbols:
        return phone_symbols(self._phone_labels, self.model.phones)

    @cached_property
    def _context_symbols(self) -> Symbols:
        return context_symbols(self._contexts, self.model.phones)

    def _grammar(self) -> Grammar | None:
        """Return the grammar, with one more rule for any sentences that a given stage may add."""
        edits, grammar = self._edits, self._sources.grammar
        given = edits.g or edits.lg or (edits.hclg and edits.hclg.machine)
        if grammar is None or given is None:
            return grammar
        free = replace(given, cost=0 * given.cost, final=np.where(given.final < np.inf, 0, np.inf))
        sentences = optimize_g(relabel(free, given.olabel))
        name = EDITED_RULE
        while name in grammar.rules:
            name = f"_{name}"
        sentences = replace(sentences, final=sentences.final + _LAST_RESORT)
        added = grammar_from_machine(sentences, dict(enumerate(edits.words)), name)
        return replace(
            grammar, rules={**grammar.rules, **added.rules}, roots=(*grammar.roots, name)
        )


def _machine_of(graph: Graph) -> FrameFst:
    """Undo `Graph.of`."""
    arcs, states = graph.arcs, graph.states[:-1]
    pdf = graph.pdfs_of(np.concatenate([[len(graph.pdfs)], arcs["column"], states["loop_column"]]))
    mark = np.pad(arcs["mark"].astype(np.int32), (1, len(states)))
    labels, examples = number(mark, pdf + 1)
    source = np.arange(len(states), dtype=np.int32).repeat(np.diff(graph.states["first"]))
    read, loops = np.split(labels[1:], [len(arcs)])
    words = graph.words_on(np.arange(len(arcs)))
    machine = ArrayFst(graph.start, graph.final, source, arcs["target"], read, words, arcs["cost"])
    return with_loops(
        StateMachine(machine, pdf[examples], mark[examples], loops, states["loop_cost"])
    )


def _warn_of_unwritten(
    upper: str, writer: ArrayFst, lower: str, reader: ArrayFst, symbols: Symbols
) -> None:
    if len(lost := np.setdiff1d(reader.ilabel[reader.ilabel > 0], writer.olabel)):
        examples = ", ".join(symbols[label] for label in lost[:5].tolist())
        message = "%s never writes %d of the symbols that %s reads, so their paths are lost: %s"
        _log.warning(message, upper, len(lost), lower, examples)
