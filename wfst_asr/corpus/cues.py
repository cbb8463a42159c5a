"""Reading SRT and WebVTT files: their text, their speakers, and where each cue's times stand."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, decode_text, read_bytes
from wfst_asr.corpus.lines import numbered_lines
from wfst_asr.corpus.turns import Cue, Subtitles, Transcript, Turn

CLOCK = r"(?:\d{1,9}:)?\d{1,9}:\d{1,9}(?:[.,:]\d{1,9})?"
CUE_TIMES = re.compile(rf"({CLOCK})(\s*-{{1,2}}>\s*)({CLOCK})")
_MARKUP = {
    "vtt": re.compile(r"<rt>[^<]*|</?[A-Za-z\d][^<>]*>"),
    "srt": re.compile(r"</?(?:[bius]|font)\b[^<>]*>|\{\\[^{}]*\}|\u2060", re.I),
}
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s([^<>]*+)>|</v>")


def read_subtitles(path: PathArg, format: str) -> Transcript:
    """Read an `srt` or `vtt` file. A voice tag or a label names the speaker until its cue ends."""
    data = read_bytes(path)
    pieces, voices, cues, reached = [], [], [], 0
    for line, shown in _cues(decode_text(data, path), path):
        first = reached
        parts = [None, *(_VOICE.split(f"{shown}\n") if format == "vtt" else [f"{shown}\n"])]
        for voice, part in zip(parts[::2], parts[1::2], strict=True):
            plain = _MARKUP[format].sub("", part or "")
            pieces.append(html.unescape(plain) if format == "vtt" else plain)
            name = " ".join(html.unescape(voice or "").split()) or None
            voices.append(Turn(reached, reached := reached + len(pieces[-1]), name))
        cues.append(Cue(line, first, reached))
    text = "".join(pieces).removesuffix("\n")
    lines = [line.decode() for line in data.splitlines(keepends=True)]
    turns = tuple(_turns(Transcript.of(text).turns, voices))
    return Transcript(text, turns, subtitles=Subtitles(format, lines, cues))


def _turns(labelled: tuple[Turn, ...], voices: list[Turn]) -> Iterator[Turn]:
    """Divide each labelled turn among the voices that it overlaps."""
    ends = [voice.end for voice in voices]
    for first, end, label in labelled:
        at = bisect_right(ends, first)
        while at < len(voices) and voices[at].first < end:
            own = voices[at]
            yield Turn(max(first, own.first), min(end, own.end), own.speaker or label)
            at, label = at + 1, None


def _cues(text: str, path: PathArg) -> list[tuple[int, str]]:
    """Return the index of each line of times, and the text shown: not numbers, names or notes."""
    lines = dict(numbered_lines(text))
    timings = {number for number, line in lines.items() if CUE_TIMES.match(line)}
    if not timings and any(not line.startswith("WEBVTT") for line in lines.values()):
        remedy = "give each cue a line of times, or name the file .txt if it is plain text"
        raise SourceError(path, None, "there are no subtitle cues in it", remedy)
    cues: list[tuple[int, list[str]]] = []
    shown = False
    for number, line in lines.items():
        opens_block = number - 1 not in lines
        if number in timings:
            cues.append((number - 1, []))
            shown = True
        elif opens_block and re.match(r"(NOTE|STYLE|REGION|WEBVTT)\b", line):
            shown = False
        elif "-->" in line and line[0].isdigit():
            remedy = "write them like 00:01:02,500 --> 00:01:04,000"
            raise SourceError(path, number, "these are not a cue's times", remedy)
        elif shown:
            names_cue = number + 1 in timings and (opens_block or line.isdigit())
            spaced_number = number + 2 in timings and opens_block and line.isdigit()
            if not (names_cue or spaced_number):
                cues[-1][1].append(line)
    return [(index, "\n".join(own)) for index, own in cues]
