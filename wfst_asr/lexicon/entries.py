"""What a lexicon holds."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import NamedTuple

from wfst_asr.core.files import PathArg


class Pronunciation(NamedTuple):
    """One way to say a word.

    Attributes:
        phones: Phone names as the lexicon gives them, stress digits included.
        probability: Weight in (0, 1] among the word's pronunciations; the likeliest has 1.
        silence_after: Probability of a pause after it, or None for the model's usual one.
    """

    phones: tuple[str, ...]
    probability: float = 1.0
    silence_after: float | None = None


Lexicon = Mapping[str, Sequence[Pronunciation]]
"""Pronunciations by folded word (`core.words.fold`)."""

LexiconArg = PathArg | Lexicon
LexiconsArg = LexiconArg | Sequence[LexiconArg] | None
MAX_JOINED = 4


def lexicon_sources(lexicons: LexiconsArg) -> tuple[LexiconArg, ...]:
    """Return none, one or several files or lexicons as a tuple of them."""
    if isinstance(lexicons, str | PathLike | Mapping):
        return (lexicons,)
    return tuple(lexicons or ())


def joined(parts: Sequence[Sequence[Pronunciation]]) -> tuple[Pronunciation, ...]:
    """Return the likeliest few ways to say several words in a row as one; none for no words."""
    ways = [Pronunciation(())] if parts else []
    for part in parts:
        longer = (
            Pronunciation(head.phones + tail.phones, max(head.probability * tail.probability, 1e-9))
            for head in ways
            for tail in part
        )
        ways = sorted(longer, key=lambda way: -way.probability)[:MAX_JOINED]
    return tuple(ways)
