"""From a request's files to G and a lexicon for its words."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike

import numpy as np

from wfst_asr.compiler.grammar import WordGraph, g_from_automaton, g_from_ngram, phone_loop
from wfst_asr.compiler.lg import compile_lg
from wfst_asr.compiler.request import GraphRequest
from wfst_asr.compiler.transcript import Script
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.openfst import machine_from_bytes
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.link import require_sayable
from wfst_asr.grammar.lists import read_list
from wfst_asr.grammar.load import grammar_from_machine, load_grammar
from wfst_asr.grammar.tree import Grammar
from wfst_asr.lexicon.entries import Lexicon
from wfst_asr.lexicon.rules import Rules, read_rules, rules_from_text
from wfst_asr.lm.arpa import read_arpa
from wfst_asr.model.model import Model

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sources:
    """What LG is made of.

    Attributes:
        lexicon: Pronunciations of G's words, under their folded forms.
        blame: What to name if the graph grows past its limits.
        word_cost: To add for each word.
    """

    g: WordGraph
    lexicon: Lexicon
    rules: Sequence[Rules]
    guessed: Sequence[str] = ()
    grammar: Grammar | None = None
    readings: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    blame: str = ""
    word_cost: float = 0.0

    @property
    def weighted_g(self) -> ArrayFst:
        """G with the cost of each word added."""
        g = self.g.machine
        return replace(g, cost=np.where(g.ilabel > 0, g.cost + np.float32(self.word_cost), g.cost))

    def lg(self, model: Model) -> ArrayFst:
        """Return L composed with G, determinised and minimised."""
        return compile_lg(
            self.weighted_g, self.g.words, self.lexicon, model.phones, rules=self.rules,
            blame=self.blame, silence_probability=model.settings.silence_probability,
        )  # fmt: skip


def pronouncer_for(
    model: Model,
    lexicons: PathArg | Sequence[PathArg] = (),
    g2p: PathArg | None = None,
    language: str | None = None,
) -> Pronouncer:
    """Return what says words with a model's phones, with these lexicon files over its own."""
    return Pronouncer(
        model.lexicon, extra=lexicons, phones=model.phones, language=language or model.language,
        g2p=g2p, spelled=model.spelled,
    )  # fmt: skip


def rules_for(model: Model, path: PathArg | None) -> list[Rules]:
    """Return a user's context rules, if there are any, and then the model's own."""
    own = [rules_from_text(model.rules, "the model's rules")] if model.rules else []
    return own if path is None else [read_rules(path), *own]


def gather_sources(request: GraphRequest, model: Model) -> Sources:
    """Read a request's files, and find a pronunciation for every word."""
    rules = rules_for(model, request.rules)
    if request.phone_loop:
        g, lexicon = phone_loop(model.phones)
        return Sources(g, lexicon, rules)
    pronouncer = pronouncer_for(model, request.lexicons, request.g2p, request.language)
    if request.lm is not None:
        g = g_from_ngram(read_arpa(request.lm))
        lexicon, guessed = _pronounce_ngram_words(g.words[1:], pronouncer)
        cost = model.settings.word_cost
        return Sources(g, lexicon, rules, guessed, blame=str(request.lm), word_cost=cost)

    grammar = _read_grammar(request)
    script = Script.of(grammar.tokens(), pronouncer)
    require_sayable(grammar, (token for token, ways in script.readings.items() if not ways))
    readings = {t: ways for t, ways in script.readings.items() if ways != [(fold(t),)]}
    automaton = build_automaton(grammar, readings)
    g = g_from_automaton(automaton, [read_arpa(path) for path in grammar.ngrams])
    free = [word for word in g.words[1:] if word != GARBAGE and fold(word) not in script.lexicon]
    lexicon, guessed = _pronounce_ngram_words(free, pronouncer)
    return Sources(
        g, {**script.lexicon, **lexicon}, rules, [*script.guessed, *guessed], grammar, readings,
        automaton.largest_rule,
    )  # fmt: skip


def _pronounce_ngram_words(
    words: Sequence[str], pronouncer: Pronouncer
) -> tuple[Lexicon, list[str]]:
    said = pronouncer.pronounce(words)
    if said.failed:
        examples = ", ".join(said.failed[:8])
        _log.warning(
            "%d words cannot be pronounced and are left out: %s", len(said.failed), examples
        )
    return {fold(word): ways for word, ways in said.lexicon.items()}, said.guessed


def _read_grammar(request: GraphRequest) -> Grammar:
    source = request.grammar
    lists = {
        name: read_list(phrases) if isinstance(phrases, str | PathLike) else phrases
        for name, phrases in request.lists.items()
    }
    if isinstance(source, str | PathLike):
        return load_grammar(source, lists=lists)
    grammar = source if isinstance(source, Grammar) else _grammar_of_fst(source)
    return grammar.with_lists(lists) if lists else grammar


def _grammar_of_fst(fst: object) -> Grammar:
    if not hasattr(fst, "write_to_string"):
        raise TypeError("a grammar is a path, a bundled name, a Grammar or a pynini.Fst")
    machine, inputs, outputs = machine_from_bytes(fst.write_to_string(), "fst")
    if (symbols := outputs or inputs) is None:
        raise AsrError("the FST has no symbol table", "attach one with set_input_symbols")
    return grammar_from_machine(machine, symbols, "fst")
