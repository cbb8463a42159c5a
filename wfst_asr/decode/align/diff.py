"""From what was heard to a result: every written word in order, and where the two differ."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result, Span, Word
from wfst_asr.decode.align.text import Text
from wfst_asr.decode.align.trail import Trail
from wfst_asr.decode.align.window import ANCHOR_GAIN

_JOINED_PAUSE = 1.0  # seconds; extra speech on both sides of a shorter pause is one stretch
_LEAST_SHARE = 0.5  # of the text or of the speech, for a match
_FEWEST_PHONES = 10  # that must agree, if each side has something that the other lacks
_CONVINCING_GAIN = 4 * ANCHOR_GAIN  # a run this good is a match, whatever surrounds it


def result_of(trail: Trail, text: Text, *, strict: bool = False) -> Result:
    """Judge a trail. Raises AsrError if it does not match because the audio is too short."""
    kept = set(longest_rising([placed.at for placed in trail.placed]))
    heard = {at: word for number, (at, word) in enumerate(trail.placed) if number in kept}
    repeats = [word for number, (_, word) in enumerate(trail.placed) if number not in kept]
    extra = _joined([*trail.extra, *map(_times, repeats)], list(heard.values()))
    words = _every_word(heard, text)
    missing = sum(word.status == "missing" for word in words)
    spoken = sum(end - start for start, end in map(_times, heard.values()))
    unwritten = sum(span.end - span.start for span in extra)
    sure = sum(word.confidence for word in heard.values())
    share = max(len(heard) / (len(heard) + missing or 1), spoken / (spoken + unwritten or 1))
    share *= sure / len(heard) if heard and (missing or extra) else 1
    needed_gain = ANCHOR_GAIN / 2 if missing or extra else 0.0
    matches = trail.best_gain > (needed_gain if share > _LEAST_SHARE else _CONVINCING_GAIN)
    if missing and extra:
        matches &= sum(len(word.phones or ()) for word in heard.values()) >= _FEWEST_PHONES
    reason = None
    if (needed := text.least_seconds(0, len(text))) > trail.seconds:
        reason = (
            f"the audio is too short for its text: it lasts {trail.seconds:.2f} s, and "
            f"{len(text):,} words take at least {needed:.2f} s"
        )
    if matches or (strict and heard):
        confidence = round(sure / (len(heard) + missing or 1), 4)
        said = " ".join(word.text for word in words if word.status == "aligned")
        return Result("match", said, confidence, words=words, reason=reason, extra=extra)
    if reason:
        raise AsrError(reason, "check that the recording is whole, and that this is its text")
    if heard or extra:
        reason = (
            f"the transcript is of something else: {len(heard):,} of its "
            f"{len(heard) + missing:,} words resemble any of the speech"
        )
    extra = _joined([*trail.extra, *(_times(placed.word) for placed in trail.placed)], [])
    reason = reason or "there is no speech in the audio"
    return Result("no_match", words=_every_word({}, text), reason=reason, extra=extra)


def longest_rising(values: Sequence[int]) -> list[int]:
    """Return the indices of a longest strictly rising subsequence; of repeats, the later."""
    tails: list[int] = []
    before = []
    for index, value in enumerate(values):
        length = bisect_left(tails, value, key=values.__getitem__)
        before.append(tails[length - 1] if length else -1)
        tails[length : length + 1] = [index]
    chain, index = [], tails[-1] if tails else -1
    while index >= 0:
        chain.append(index)
        index = before[index]
    return chain[::-1]


def _times(word: Word) -> tuple[float, float]:
    return word.start or 0.0, word.end or 0.0


def _joined(spans: list[tuple[float, float]], words: list[Word]) -> list[Span]:
    """Sort spans, and join neighbours that have only a short pause between them."""
    starts, joined = [word.start or 0.0 for word in words], list[Span]()
    for start, end in sorted((round(start, 3), round(end, 3)) for start, end in spans):
        if (
            joined
            and start - joined[-1].end < _JOINED_PAUSE
            and bisect_left(starts, start) == bisect_left(starts, joined[-1].end)
        ):
            start = joined.pop().start
        joined.append(Span(start, end))
    return joined


def _every_word(heard: dict[int, Word], text: Text) -> list[Word]:
    """Fill in the words not heard. One without a sound takes no time, beside its neighbour."""
    words: list[Word] = []
    following = 0
    for at in range(len(text)):
        if (word := heard.get(at)) is None:
            time = None
            if text.may_be_silent(at):
                following = max(following, at)
                while (
                    following < len(text) - 1
                    and text.may_be_silent(following)
                    and following not in heard
                ):
                    following += 1
                time = words[-1].end if words else None
                time = heard[following].start if time is None and following in heard else time
            left, right = text.spans[at].tolist()
            word = Word(
                text.written(at), time, time, float(time is not None),
                "missing" if time is None else "aligned", left, right, phones=(),
            )  # fmt: skip
        words.append(replace(word, speaker=speaker) if (speaker := text.speakers[at]) else word)
    return words
