"""The words that fill a sentence's wildcards."""

from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from rapidfuzz.distance import Levenshtein

from wfst_asr.core.result import Result, Word
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.proposals import bare, proposed_words

if TYPE_CHECKING:
    from wfst_asr.grammar.slots import Parse

_EMPTY = 2  # the cost, in letters, of a wildcard that takes no word
_ENDINGS = '.,;:!?"“”'


def fillings_of(hypothesis: Hypothesis) -> list[list[str]]:
    """Return the words that each wildcard of a path stands for. Only a second pass can tell."""
    pattern, windows = hypothesis.spoken(), hypothesis.windows or []
    known = " ".join(pattern[: pattern.index(GARBAGE)]) if len(windows) == 1 else ""
    return fill(pattern, [w for each in windows for w in proposed_words(hypothesis, each, known)])


def with_wildcard_text(
    result: Result, parse: "Parse", hypothesis: Hypothesis, fillings: list[list[str]]
) -> Result:
    """Fill in a match whose `words` hold GARBAGE.

    The words within a wildcard share its span by their lengths, and have its slot's confidence.
    """
    remaining = iter(fillings)
    said = [next(remaining) if word.text == GARBAGE else [word.text] for word in result.words]
    words: list[Word] = []
    for word, texts in zip(result.words, said, strict=True):
        shares = np.cumsum([0, *map(len, texts)]) / max(sum(map(len, texts)), 1)
        times = np.round(np.interp(shares, (0, 1), (word.start or 0, word.end or 0)), 3).tolist()
        words += map(Word, texts, times, times[1:], [word.confidence] * len(texts))
    if hypothesis.windows is None:
        return replace(result, words=words)
    spans, slots = [token[1:] for token in parse.tokens if token[1] < token[2]], dict(result.slots)
    for name in parse.wildcard_slots:
        first, end = parse.slot_spans[name]
        own = (texts for texts, span in zip(said, spans, strict=True) if first <= span[0] < end)
        slots[name] = slots[name] | {"text": " ".join(text for texts in own for text in texts)}
    return replace(result, text=" ".join(word.text for word in words), slots=slots, words=words)


def fill(pattern: list[str], proposed: list[str]) -> list[list[str]]:
    """Return the proposed words that each GARBAGE of a pattern stands for.

    The pattern's other words take the proposed ones that they differ from least, letter by
    letter, since Whisper may have spelt or divided them otherwise.
    """
    known = " ".join(word if word == GARBAGE else bare(word) for word in pattern).split(GARBAGE)
    plain, count = [bare(word) for word in proposed], len(proposed)
    # best[n]: the least cost of covering n proposed words, and where the pieces so far lie
    best: list[tuple[float, tuple[int, ...]]] = [(0.0, ()), *[(np.inf, ())] * count]
    for index, piece in enumerate(text.replace(" ", "") for text in known):
        before, best = best, []
        if index:  # a wildcard takes any words, and by preference at least one
            earlier = accumulate([(np.inf, before[0][1]), *before], min)
            pairs = zip(before, earlier, strict=False)
            before = [min((cost + _EMPTY, way), other) for (cost, way), other in pairs]
        for end in range(count + 1):
            starts = range(max(0, end - len(piece)), end + 1)
            edits = (Levenshtein.distance(piece, "".join(plain[at:end])) for at in starts)
            cost, at = min((before[at][0] + n, at) for at, n in zip(starts, edits, strict=True))
            best.append((cost, (*before[at][1], at, end)))
    bounds = best[count][1]
    texts = (" ".join(proposed[a:b]) for a, b in zip(bounds[1:-1:2], bounds[2::2], strict=True))
    return [text.strip(_ENDINGS).split() for text in texts]
