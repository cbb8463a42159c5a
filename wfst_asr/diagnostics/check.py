"""Checking a grammar, or a sentence against it, with no audio."""

from dataclasses import asdict, dataclass, field
from itertools import islice, product
from typing import Any, Literal, overload

import numpy as np

from wfst_asr.compiler.sources import (
    grammar_for,
    pronouncer_for,
    script_for_grammar,
    words_language,
)
from wfst_asr.core.errors import Faults
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import unstressed
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.grammar.automaton import Readings
from wfst_asr.grammar.confusable import confusable_pairs
from wfst_asr.grammar.lint import rule_warnings, script_faults
from wfst_asr.grammar.lists import Lists
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences
from wfst_asr.grammar.tree import Grammar
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.lexicon.entries import LexiconsArg
from wfst_asr.lexicon.spoken import readings, split_written

_MAX_SPELLINGS = 256
_MAX_EXPECTED = 20


@dataclass(frozen=True)
class GrammarReport:
    """What is worth knowing about a grammar that has no fault.

    Attributes:
        rules: The active rules.
        words: How many distinct written words its sentences use.
        warnings: Unused and empty rules, tags that store nothing and entries of lists that
            cannot be said, each with file and line.
        guessed: The phones guessed for each word that no lexicon or rule covers.
        confusable: Pairs of sentences that sound nearly alike and differ in rule or slots.
        samples: Random sentences.
    """

    rules: list[str]
    words: int
    warnings: list[str]
    guessed: dict[str, str]
    confusable: list[tuple[str, str]]
    samples: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class SentenceReport:
    """A sentence's parse, with its `text` in the grammar's spelling, or where it stops matching.

    Attributes:
        position: On `no_match`, how many words fit.
        word: The first word that does not fit; None if the sentence merely ends too soon.
        expected: Some of the words that could stand there.
    """

    status: Literal["match", "no_match"]
    text: str = ""
    rule: str | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    reason: str = ""
    position: int | None = None
    word: str | None = None
    expected: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        unused = ("reason", "position", "word", "expected") if self.status == "match" else ()
        return {name: value for name, value in asdict(self).items() if name not in unused}


@overload
def check(grammar: PathArg | Grammar, sentence: None = None, **options: Any) -> GrammarReport: ...
@overload
def check(grammar: PathArg | Grammar, sentence: str, **options: Any) -> SentenceReport: ...
def check(  # type: ignore[misc]
    grammar: PathArg | Grammar,
    sentence: str | None = None,
    *,
    lists: Lists | None = None,
    model: ModelArg | None = None,
    lexicon: LexiconsArg = (),
    language: str | None = None,
    samples: int = 5,
    seed: int = 0,
) -> GrammarReport | SentenceReport:
    """Report on a grammar or, given a sentence, parse that. Raises AsrError with all faults.

    Args:
        grammar: A path, a bundled name or a loaded grammar.
        sentence: Typed as people write, in any case, with or without numerals and punctuation.
        lists: Entries, or files of them, that replace or supply the rules of these names.
        model: Whose pronunciations to check; without one, the default model's.
        lexicon: Files layered over those pronunciations.
        language: That of the words, if the grammar's header does not give it.
        samples: How many sentences to draw, at random from `seed`.
    """
    if model is not None:
        model = load_model(model)
        language = words_language(language, model)
    loaded = grammar_for(grammar, lists or {}, language)
    if faults := script_faults(loaded):
        raise Faults(faults)
    if sentence is not None:
        return _parse(loaded, sentence)
    pronouncer = pronouncer_for(load_model(model or DEFAULT_MODEL), lexicon, None, loaded.language)
    loaded, _, left_out = script_for_grammar(loaded, pronouncer)
    drawn = sample_sentences(loaded, samples, np.random.default_rng(seed))
    said = pronouncer.pronounce(loaded.tokens())
    sounds = {
        word: [[unstressed(phone) for phone in way.phones] for way in ways]
        for word, ways in said.lexicon.items()
    }
    return GrammarReport(
        rules=list(loaded.roots),
        words=len(loaded.tokens()),
        warnings=rule_warnings(loaded) + left_out,
        guessed={word: " ".join(said.lexicon[word][0].phones) for word in said.guessed},
        confusable=confusable_pairs(loaded, sounds),
        samples=[" ".join(words) for words in drawn],
    )


def _parse(grammar: Grammar, sentence: str) -> SentenceReport:
    language = grammar.language or "en"
    spoken = {token: readings(token, (), language) for token in grammar.tokens()}
    parser = Parser(grammar, spoken)
    typed = [word for word, _, _ in split_written(sentence)]
    position, following = -1, [""]
    for parts in islice(product(*_spellings(typed, spoken, language)), _MAX_SPELLINGS):
        words = [word for part in parts for word in part]
        if parse := parser.parse(words):
            text = " ".join(
                " ".join(words[first:end]) if token == GARBAGE else token
                for token, first, end in parse.tokens
            )
            return SentenceReport("match", text, parse.rule, parse.slots, parse.tags)
        progress = parser.progress(words)
        fitting = int((np.cumsum([len(part) for part in parts]) <= progress.fitting).sum())
        if fitting > position:
            position, following = fitting, progress.following
    word = typed[position] if position < len(typed) else None
    reason = (
        f"word {position + 1}, {word!r}, does not fit" if word else "the sentence is unfinished"
    )
    expected = following[:_MAX_EXPECTED]
    return SentenceReport(
        "no_match", reason=reason, position=position, word=word, expected=expected
    )


def _spellings(typed: list[str], spoken: Readings, language: str) -> list[list[tuple[str, ...]]]:
    """Return for each typed word the ways to put it in the grammar's words, such as 25 or pm."""
    known = {word for forms in spoken.values() for form in forms for word in form}
    known.update(map(fold, spoken))
    spellings = []
    for word in typed:
        bare = word.strip('.,;:!?"“”()')
        forms = [(fold(word),), (fold(bare),), *readings(word, (), language)]
        if len(bare) == 2 and fold(bare) not in known:
            forms += readings(bare.upper(), (), language)
        usable = [form for form in dict.fromkeys(forms) if known.issuperset(form)]
        # Where the word is one of the grammar's, keep its letter case for a wildcard's sake.
        spellings.append([(word,) if f == (fold(word),) else f for f in usable] or [(word,)])
    return spellings
