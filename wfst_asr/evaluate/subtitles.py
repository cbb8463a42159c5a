"""Timed words as SRT and WebVTT cues that a viewer has time to read."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from wfst_asr.corpus.lines import Interval

LINE_LETTERS = 42
LONGEST_CUE = 7.0  # seconds, as are the next two
SHORTEST_CUE = 1.0
_LONG_PAUSE = 1.0
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’»)]*$")
_CLAUSE_END = re.compile(r"[,;:—，、][\"'”’»)]*$")
_TITLE = re.compile(r"(Mrs?|Ms|Dr|St|Prof|[A-Z])\.")
# SRT has no escapes. An invisible word joiner stops a player from seeing a tag or a time line.
_SRT_MARKUP = re.compile(r"<(?=\S)|\{|\\(?=[Nnh])|--(?=>)")


Speech = Sequence[tuple[str | None, Sequence[Interval]]]
"""Turns: each has a speaker, if one is known, and words in order of time."""


def format_srt(turns: Speech, duration: float | None) -> str:
    """Return turns as a SubRip file, which has no place for speakers."""
    blocks = []
    for number, (_, cue) in enumerate(make_cues(turns, duration), 1):
        text = _SRT_MARKUP.sub("\\g<0>\u2060", cue.text)
        blocks.append(f"{number}\n{clock(cue.start, ',')} --> {clock(cue.end, ',')}\n{text}\n\n")
    return "".join(blocks)


def format_vtt(turns: Speech, duration: float | None) -> str:
    """Return turns as a WebVTT file, with a voice tag for each speaker."""
    blocks = ["WEBVTT\n\n"]
    for speaker, (text, start, end) in make_cues(turns, duration):
        voice = f"<v {html.escape(speaker, quote=False)}>" if speaker else ""
        times = f"{clock(start, '.')} --> {clock(end, '.')}"
        blocks.append(f"{times}\n{voice}{html.escape(text, quote=False)}\n\n")
    return "".join(blocks)


def make_cues(turns: Speech, duration: float | None) -> list[tuple[str | None, Interval]]:
    """Group each turn's words into cues of one or two lines, and return them in order of time."""
    cues = [
        (speaker, Interval("\n".join(_lines(group)), group[0].start, group[-1].end))
        for speaker, words in turns
        for phrase in _phrases(words)
        for group in _fitted(phrase)
    ]
    cues.sort(key=lambda cue: cue[1].start)
    ends = readable_ends([cue[1:] for _, cue in cues], duration)
    return [(who, cue._replace(end=end)) for (who, cue), end in zip(cues, ends, strict=True)]


def readable_ends(spans: Sequence[Sequence[float]], duration: float | None) -> list[float]:
    """Return when each cue should go: a brief one stays up into the pause after it."""
    following = [*(start for start, _ in spans[1:]), duration or 0]
    return [
        max(end, min(start + SHORTEST_CUE, latest), start + 0.001)
        for (start, end), latest in zip(spans, following, strict=False)
    ]


def _phrases(words: Sequence[Interval]) -> Iterator[Sequence[Interval]]:
    """Split at long pauses, and after each sentence that lasts long enough to be read."""
    first = 0
    for place, word in enumerate(words, 1):
        if (
            place == len(words)
            or words[place].start - word.end >= _LONG_PAUSE
            or (
                _ends_sentence(word.text)
                and words[place].start - words[first].start >= SHORTEST_CUE
            )
        ):
            yield words[first:place]
            first = place


def _fitted(words: Sequence[Interval]) -> Iterator[Sequence[Interval]]:
    """Halve a phrase, at a comma or a breath near its middle, until each part fits a cue."""
    count = len(words)
    brief = words[-1].end - words[0].start <= LONGEST_CUE and count <= LINE_LETTERS
    if count == 1 or (brief and max(map(len, _lines(words))) <= LINE_LETTERS):
        yield words
        return

    def merit(cut: int) -> float:
        before = words[cut - 1]
        pause = min(max(words[cut].start - before.end, 0), 0.5)
        comma = 0.3 if _CLAUSE_END.search(before.text) or _ends_sentence(before.text) else 0
        return pause + comma - abs(cut / count - 0.5) - bool(_TITLE.fullmatch(before.text))

    margin = max(1, count // 5)
    cut = max(range(margin, count - margin + 1), key=merit)
    yield from _fitted(words[:cut])
    yield from _fitted(words[cut:])


def _lines(words: Sequence[Interval]) -> list[str]:
    """Return the words as one line if they fit, or else as the two most even lines."""
    text = " ".join(word.text for word in words)
    if len(text) <= LINE_LETTERS or len(words) == 1:
        return [text]
    breaks = accumulate(len(word.text) + 1 for word in words[:-1])
    cut = min(breaks, key=lambda at: max(at - 1, len(text) - at))
    return [text[: cut - 1], text[cut:]]


def _ends_sentence(word: str) -> bool:
    return bool(_SENTENCE_END.search(word)) and not _TITLE.fullmatch(word)


def clock(seconds: float, mark: str) -> str:
    """Return a time as subtitles write it, with `mark` before the thousandths."""
    whole, thousandths = divmod(max(0, round(seconds * 1000)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{thousandths:03}"
