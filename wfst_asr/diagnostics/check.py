"""Checking a grammar, or a sentence against it, with no audio."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice, product
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import unstressed
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.g2p.pronouncer import Pronounced, Pronouncer
from wfst_asr.grammar.analysis import components, references
from wfst_asr.grammar.automaton import Readings
from wfst_asr.grammar.confusable import confusable_pairs
from wfst_asr.grammar.link import require_sayable
from wfst_asr.grammar.load import Lists, load_grammar
from wfst_asr.grammar.nodes import Marked, walk
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences
from wfst_asr.grammar.slots import assignments
from wfst_asr.grammar.tree import Grammar
from wfst_asr.lexicon.spoken import readings, split_written

if TYPE_CHECKING:
    from wfst_asr.model.model import Model

_MAX_SPELLINGS = 256
_MAX_EXPECTED = 20


@dataclass(frozen=True)
class GrammarReport:
    """What is worth knowing about a grammar that has no fault.

    Attributes:
        rules: The active rules.
        words: How many distinct written words its sentences use.
        warnings: Unused and empty rules and tags that store nothing, each with file and line.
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
    model: "PathArg | Model | None" = None,
    lexicon: PathArg | Sequence[PathArg] = (),
    samples: int = 5,
    seed: int = 0,
) -> GrammarReport | SentenceReport:
    """Report on a grammar or, given a sentence, parse that. Raises AsrError with all faults.

    Args:
        grammar: A path, a bundled name or a loaded grammar.
        sentence: Typed as people write, in any case, with or without numerals and punctuation.
        lists: Phrases that replace or supply the rules of these names.
        model: Whose pronunciations to check; without one, the bundled English dictionary's.
        lexicon: Files layered over those pronunciations.
        samples: How many sentences to draw, at random from `seed`.
    """
    if isinstance(grammar, Grammar):
        loaded = grammar.with_lists(lists or {})
    else:
        loaded = load_grammar(grammar, lists=lists)
    if sentence is not None:
        return _parse(loaded, sentence)
    drawn = sample_sentences(loaded, samples, np.random.default_rng(seed))
    said = _pronounce(loaded, model, lexicon)
    sounds = {
        word: [[unstressed(phone) for phone in way.phones] for way in ways]
        for word, ways in said.lexicon.items()
    }
    return GrammarReport(
        rules=list(loaded.roots),
        words=len(loaded.tokens()),
        warnings=_warnings(loaded),
        guessed={word: " ".join(said.lexicon[word][0].phones) for word in said.guessed},
        confusable=confusable_pairs(loaded, sounds),
        samples=[" ".join(words) for words in drawn],
    )


def _pronounce(
    grammar: Grammar, model: "PathArg | Model | None", lexicon: PathArg | Sequence[PathArg]
) -> Pronounced:
    if model is None:
        said = Pronouncer({}, extra=lexicon).pronounce(grammar.tokens())
    else:
        from wfst_asr.api.pronounce import pronounce

        said = pronounce(grammar.tokens(), model=model, lexicon=lexicon)
    require_sayable(grammar, (word for word in said.failed if () not in readings(word, ())))
    return said


def _warnings(grammar: Grammar) -> list[str]:
    uses = {name: references(rule.body) for name, rule in grammar.rules.items()}
    used = {name for group in components(uses, grammar.roots) for name in group}
    empty = set(grammar.empty)
    main_file = grammar.rules[grammar.roots[0]].file
    warnings = []
    for name, rule in grammar.rules.items():
        problems = []
        if name in used and name in empty:
            problems.append(f"rule <{name}> is empty: it has no sentence, so it never matches")
        elif name not in used and rule.file == main_file and not name.startswith("builtin."):
            problems.append(f"rule <{name}> is unreachable: no public rule uses it")
        for node in walk(rule.body):
            is_script = isinstance(node, Marked) and node.kind == "tag" and "=" in node.text
            if isinstance(node, Marked) and is_script and not assignments(node.text):
                tag = " ".join(node.text.split())
                problems.append(f"tag {{{tag:.60}}} is no simple assignment, so it fills no slot")
        place = rule.file if rule.line is None else f"{rule.file}:{rule.line}"
        warnings += [f"{place}: {problem}" for problem in problems]
    return warnings


def _parse(grammar: Grammar, sentence: str) -> SentenceReport:
    spoken = {token: readings(token, ()) for token in grammar.tokens()}
    parser = Parser(grammar, spoken)
    typed = [word for word, _, _ in split_written(sentence)]
    position, following = -1, [""]
    for parts in islice(product(*_spellings(typed, spoken)), _MAX_SPELLINGS):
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


def _spellings(typed: list[str], spoken: Readings) -> list[list[tuple[str, ...]]]:
    """Return for each typed word the ways to put it in the grammar's words, such as 25 or pm."""
    known = {word for forms in spoken.values() for form in forms for word in form}
    known.update(map(fold, spoken))
    spellings = []
    for word in typed:
        bare = word.strip('.,;:!?"“”()')
        forms = [(fold(word),), (fold(bare),), *readings(word, ())]
        forms += readings(bare.upper(), ()) if len(bare) == 2 and fold(bare) not in known else []
        usable = [form for form in dict.fromkeys(forms) if known.issuperset(form)]
        # Where the word is one of the grammar's, keep its letter case for a wildcard's sake.
        spellings.append([(word,) if f == (fold(word),) else f for f in usable] or [(word,)])
    return spellings
