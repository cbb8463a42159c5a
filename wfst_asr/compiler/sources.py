"""From a request's files to G and a lexicon for its words."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.compiler.grammar import WordGraph, g_from_automaton, g_from_ngram, phone_loop
from wfst_asr.compiler.lg import compile_lg
from wfst_asr.compiler.request import GrammarArg, GraphRequest
from wfst_asr.compiler.transcript import Script
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.language import is_english, primary_language
from wfst_asr.core.openfst import machine_from_bytes
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.lint import script_faults
from wfst_asr.grammar.lists import Lists
from wfst_asr.grammar.load import grammar_from_machine, load_grammar
from wfst_asr.grammar.sayable import drop_unsayable
from wfst_asr.grammar.tree import Grammar
from wfst_asr.lexicon.entries import Lexicon, LexiconsArg
from wfst_asr.lexicon.neighbours import InContext
from wfst_asr.lexicon.rules import Rules, RulesArg, as_rules, rules_from_text
from wfst_asr.lm.arpa import as_ngram, read_arpa
from wfst_asr.model.model import Model

if TYPE_CHECKING:
    from wfst_asr.g2p.model import G2P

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
    lexicons: LexiconsArg = (),
    g2p: "PathArg | G2P | None" = None,
    language: str | None = None,
) -> Pronouncer:
    """Return what says words with a model's phones, with these lexicons over its own.

    The words are in the model's language unless `language` names another.
    """
    native = primary_language(language or model.language) == primary_language(model.language)
    if g2p is None and model.guesser and native:
        from wfst_asr.g2p.model import G2P

        try:
            g2p = G2P.of_parts(*model.guesser)
        except (ValueError, LookupError, TypeError) as error:
            raise AsrError(f"the model's G2P is damaged: {error}", "train it again") from error
    return Pronouncer(
        model.lexicon, extra=lexicons, phones=model.phones, language=language or model.language,
        model_language=model.language, g2p=g2p, spelled=model.spelled,
    )  # fmt: skip


def rules_for(model: Model, rules: RulesArg | None) -> list[Rules]:
    """Return a user's context rules, if there are any, and then the model's own."""
    own = [rules_from_text(model.rules, "the model's rules")] if model.rules else []
    return own if rules is None else [as_rules(rules), *own]


def words_language(language: str | None, model: Model) -> str | None:
    """Return the language of a grammar with no header: the one asked for, or a foreign model's."""
    return language or (None if is_english(model.language) else model.language)


def grammar_for(source: GrammarArg, lists: Lists, language: str | None) -> Grammar:
    """Return a file's, a Grammar's or an FST's grammar, in `language` unless it has its own."""
    lists = {
        name: Path(given) if isinstance(given, str) else given for name, given in lists.items()
    }
    if isinstance(source, str | PathLike):
        return load_grammar(source, lists=lists, language=language)
    grammar = source if isinstance(source, Grammar) else _grammar_of_fst(source)
    return grammar.with_language(language).with_lists(lists)


def script_for_grammar(
    grammar: Grammar, pronouncer: Pronouncer
) -> tuple[Grammar, Script, list[str]]:
    """Pronounce a grammar's words. Raises Faults if one outside its lists cannot be said.

    Returns the grammar less the entries of lists that cannot, with a warning for each.
    """
    tokens = grammar.tokens()
    # Among the whole alphabet, A is a letter. As the article it would fit any short murmur.
    letter = [InContext("A", (("a.",),))] if set(ascii_uppercase).issubset(tokens) else []
    script = Script.of([*tokens, *letter], pronouncer)
    if letter:
        script.readings["A"] = script.readings.pop(letter[0])[:1]
    grammar, warnings = drop_unsayable(grammar, script.readings)
    return grammar, script, warnings


def gather_sources(request: GraphRequest, model: Model) -> Sources:
    """Read a request's files, and find a pronunciation for every word."""
    rules = rules_for(model, request.rules)
    if request.phone_loop:
        g, lexicon = phone_loop(model.phones)
        return Sources(g, lexicon, rules)
    if request.lm is not None:
        g = g_from_ngram(as_ngram(request.lm))
        pronouncer = pronouncer_for(model, request.lexicons, request.g2p, request.language)
        lexicon, guessed = _pronounce_ngram_words(g.words[1:], pronouncer)
        cost = model.settings.word_cost
        return Sources(g, lexicon, rules, guessed, blame=request.lm_name, word_cost=cost)

    grammar = grammar_for(request.grammar, request.lists, words_language(request.language, model))
    if request.language and primary_language(request.language) != primary_language(
        grammar.language or ""
    ):
        _log.warning(
            "The grammar's header says %s, so %s is not used.", grammar.language, request.language
        )
    pronouncer = pronouncer_for(model, request.lexicons, request.g2p, grammar.language)
    grammar, script, warnings = script_for_grammar(grammar, pronouncer)
    for warning in [*warnings, *script_faults(grammar)]:
        _log.warning("%s", warning)
    readings = {t: ways for t, ways in script.readings.items() if ways and ways != [(fold(t),)]}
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


def _grammar_of_fst(fst: object) -> Grammar:
    if not hasattr(fst, "write_to_string"):
        raise TypeError("a grammar is a path, a bundled name, a Grammar or a pynini.Fst")
    machine, inputs, outputs = machine_from_bytes(fst.write_to_string(), "fst")
    if (symbols := outputs or inputs) is None:
        raise AsrError("the FST has no symbol table", "attach one with set_input_symbols")
    return grammar_from_machine(machine, symbols, "fst")
