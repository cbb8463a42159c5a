"""The result of free text, from the words of a recording's pieces."""

import math
from collections.abc import Iterable

from wfst_asr.core.result import Result, Word
from wfst_asr.core.words import fold
from wfst_asr.decode.commands import NO_SPEECH

_UNKNOWN = "<unk>"  # a foreign graph may write it; it holds its place in the text alone


def text_result(pieces: Iterable[list[Word]], threshold: float | None) -> Result:
    """Join the words of consecutive pieces. The confidence is that every word is right.

    Rejection drops each piece whose words are on average less likely than the threshold, since
    any long text has some error.
    """
    words, doubted = list[Word](), list[Word]()
    for own in pieces:
        (doubted if is_doubtful(own, threshold) else words).extend(own)
    if not words:
        reason = "the words heard are too unlikely to be right" if doubted else NO_SPEECH
        return Result("no_match", reason=reason, nearest=text_of(doubted))
    confidence = round(math.prod(word.confidence for word in words), 4)
    known = [word for word in words if fold(word.text) != _UNKNOWN]
    return Result("match", text_of(words), confidence, words=known)


def is_doubtful(words: list[Word], threshold: float | None) -> bool:
    """Tell whether rejection drops a piece."""
    return sum(word.confidence for word in words) < (threshold or 0) * len(words)


def text_of(words: list[Word]) -> str:
    return " ".join(word.text for word in words)
