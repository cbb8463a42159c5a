"""What a lexicon holds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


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
