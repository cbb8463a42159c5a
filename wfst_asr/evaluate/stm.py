"""NIST's STM references, which give the words of timed segments of recordings."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg
from wfst_asr.core.result import Result, Word
from wfst_asr.corpus.lines import numbered_lines, parse_seconds

_IGNORED = "ignore_time_segment_in_scoring"
_LABEL = re.compile(r"^<[^\s>]*>\s*")


class Segment(NamedTuple):
    """One line of an STM file. `text` is None for a stretch that is not to be scored."""

    id: str
    speaker: str
    end: float
    text: str | None


def parse_stm(text: str, path: PathArg) -> dict[str, list[Segment]]:
    """Read lines of `recording channel speaker start end [<label>] words`, in order of their ends.

    A recording that has several channels becomes several, named as by `parse_ctm`.
    """
    channels: dict[str, dict[str, list[Segment]]] = {}
    for number, line in numbered_lines(text):
        if line.startswith(";;"):
            continue
        if len(fields := line.split(maxsplit=5)) < 5:
            remedy = "write the recording, channel, speaker, start and end, and then the words"
            raise SourceError(path, number, "this is not an STM line", remedy)
        name, channel, speaker, *times = fields[:5]
        start, end = (parse_seconds(time, path, number) for time in times)
        if end < start:
            raise SourceError(path, number, "this segment ends before it starts", "check its times")
        words = _LABEL.sub("", "".join(fields[5:]))
        scored = None if words.lower() == _IGNORED else words
        segment = Segment(f"{name}-{channel}-{speaker}-{start:.3f}", speaker, end, scored)
        channels.setdefault(name, {}).setdefault(channel, []).append(segment)
    return {
        name if len(sides) == 1 else f"{name}-{channel}": sorted(segments, key=lambda s: s.end)
        for name, sides in channels.items()
        for channel, segments in sides.items()
    }


def by_segment(
    recordings: Mapping[str, list[Segment]], results: Mapping[str, Result]
) -> dict[str, Result]:
    """Share out each recording's result among its segments, as sclite does.

    A word goes to the first segment that ends after the word's middle, or else to the last.
    """
    shared = {}
    for name, result in results.items():
        segments = recordings[name]
        ends = [segment.end for segment in segments[:-1]]
        words: list[list[str]] = [[] for _ in segments]
        for word in result.words or [Word(text, None, None, 1.0) for text in result.text.split()]:
            if ends and (word.start is None or word.end is None):
                problem = f"the words of {name} have no times, so they fit no segment of the STM"
                raise AsrError(problem, "give the hypothesis as CTM or JSON")
            words[bisect_right(ends, ((word.start or 0) + (word.end or 0)) / 2)].append(word.text)
        for segment, heard in zip(segments, words, strict=True):
            if segment.text is not None:
                shared[segment.id] = Result("match", " ".join(heard))
    return shared
