"""Choosing the stretches of an alignment that are fit to train on."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from wfst_asr.core.result import Result
from wfst_asr.core.words import GARBAGE
from wfst_asr.corpus.lines import Interval

LONGEST_CLIP = 15.0  # seconds, as are the rest
_SENTENCE_PAUSE, _CLEAN_PAUSE, _MARGIN = 0.6, 0.15, 0.25
_SHORTEST_CLIP = 1.0


class _Timed(NamedTuple):
    """A word with the time free of other speech on each side of it."""

    text: str
    start: float
    end: float
    before: float
    after: float


def agreeing_clips(result: Result) -> list[Interval]:
    """Return texts with their times, in order. A clip begins and ends in a pause if it can.

    Beside a difference, words are given up as far as the nearest pause, since the boundary of a
    word that runs into unknown speech is not to be trusted.
    """
    stretches = list(_agreeing(result))
    shortest = _SHORTEST_CLIP if len(stretches) > 1 else 0
    clips = []
    for words in stretches:
        first = next((n for n, w in enumerate(words) if w.before >= _CLEAN_PAUSE), len(words))
        end = max((n + 1 for n, w in enumerate(words) if w.after >= _CLEAN_PAUSE), default=0)
        for group in _divided(words[first:end]):
            start = max(0.0, group[0].start - min(group[0].before / 2, _MARGIN))
            stop = group[-1].end + min(group[-1].after / 2, _MARGIN)
            if stop - start >= shortest:
                clips.append(Interval(" ".join(word.text for word in group), start, stop))
    return clips


def _agreeing(result: Result) -> Iterator[list[_Timed]]:
    """Yield the runs of words that have no missing word or extra speech among them."""
    extra = [(span.start, span.end) for span in result.extra or ()]
    heard = [(w.start, w.end) for w in result.words if w.phones and w.start is not None and w.end]
    starts, ends = (sorted(span[side] for span in extra + heard) for side in (0, 1))
    starts, ends = [*starts, math.inf], [-math.inf, *ends]
    run: list[_Timed] = []
    for word in result.words:
        if word.start is None or word.end is None or word.spoken == GARBAGE:
            if run:
                yield run
            run = []
        elif word.phones:
            previous = ends[bisect_right(ends, word.start) - 1]
            if run and previous > run[-1].end:
                yield run
                run = []
            free = word.start - previous, starts[bisect_left(starts, word.end)] - word.end
            run.append(_Timed(word.text, word.start, word.end, *free))
    if run:
        yield run


def _divided(words: list[_Timed]) -> Iterator[list[_Timed]]:
    """Split at each long pause, and then at the best pause of any part that is too long."""
    bounds = [0]
    for at, word in enumerate(words[:-1], 1):
        lengths = word.end - words[bounds[-1]].start, words[-1].end - words[at].start
        if word.after >= _SENTENCE_PAUSE and min(lengths) >= _SHORTEST_CLIP:
            bounds.append(at)
    for first, end in pairwise([*bounds, len(words)]):
        yield from _halved(words[first:end])


def _halved(words: list[_Timed]) -> Iterator[list[_Timed]]:
    if len(words) > 1 and words[-1].end - words[0].start > LONGEST_CLIP - 2 * _MARGIN:
        margin = max(1, len(words) // 5)
        cut = max(range(margin, len(words) - margin + 1), key=lambda at: words[at].before)
        yield from _halved(words[:cut])
        yield from _halved(words[cut:])
    elif words:
        yield words
