"""Sentences that differ in one similar-sounding word, and yet mean different things."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extract

from wfst_asr.core.words import fold
from wfst_asr.grammar.nodes import Token, walk
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import Contexts
from wfst_asr.grammar.tree import Grammar

MAX_PAIRS = 20
_MAX_WORDS = 1000
_MAX_TRIALS = 5000
_MAX_PLACES = 12

Sounds = Mapping[str, Sequence[Sequence[str]]]
"""The phones of each way to say each written word, without stress."""


def confusable_pairs(grammar: Grammar, sounds: Sounds) -> list[tuple[str, str]]:
    """Return up to MAX_PAIRS pairs of sentences that differ in their rule or their slots.

    Each pair of words is shown once. The search is bounded, and begins with the words written in
    the grammar's own rules, so it may leave out pairs within a long list.
    """
    contexts, parser = Contexts(grammar), Parser(grammar, {})
    pairs = []
    for one, other in islice(_similar_words(_by_interest(grammar), sounds), _MAX_TRIALS):
        for before, after in islice(contexts.around(one), _MAX_PLACES):
            sentences = [*before, one, *after], [*before, other, *after]
            second = parser.parse(sentences[1])  # most words do not fit in another's place
            if not (second and (first := parser.parse(sentences[0]))):
                continue
            if other in (text for text, _, _ in second.tokens) and (
                (first.rule, first.slots) != (second.rule, second.slots)
            ):
                pairs.append((" ".join(sentences[0]), " ".join(sentences[1])))
                break
        if len(pairs) == MAX_PAIRS:
            break
    return pairs


def _by_interest(grammar: Grammar) -> list[str]:
    """Return the words of the grammar's own rules, then of built-in rules, then of lists."""
    names = sorted(grammar.live, key=lambda name: name.startswith("builtin."))
    nodes = (node for name in names for node in walk(grammar.live[name].body))
    written = [node.text for node in nodes if isinstance(node, Token)]
    return list(dict.fromkeys(written + grammar.tokens()))


def _similar_words(words: list[str], sounds: Sounds) -> Iterator[tuple[str, str]]:
    """Yield words one phone apart, or two apart if one of them has five phones or more."""
    letters: dict[str, str] = {}
    owners, spellings = [], []
    for word in words:
        for phones in filter(None, sounds.get(word, ())):
            owners.append(word)
            spellings.append("".join(letters.setdefault(p, chr(len(letters))) for p in phones))
    seen = set()
    for word, spelling in islice(zip(owners, spellings, strict=True), _MAX_WORDS):
        near = extract(spelling, spellings, scorer=Levenshtein.distance, score_cutoff=2, limit=None)
        for found, distance, index in near:
            pair = frozenset((fold(word), fold(owners[index])))
            longer = max(len(spelling), len(found))
            if len(pair) == 2 and pair not in seen and distance <= (longer >= 2) + (longer >= 5):
                seen.add(pair)
                yield word, owners[index]
