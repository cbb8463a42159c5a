"""The line formats that corpora and scoring share: keyed lines, trn, CTM and times."""

import math
import re
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, read_text
from wfst_asr.core.result import Word

_SENTENCE_MARKS = {"<s>", "</s>", "<sil>"}
_TRN_ID = re.compile(r"\(([^\s()]+)(?: -?\d+)?\)")  # PocketSphinx puts a score after the id


class Interval(NamedTuple):
    """A label, and its times in seconds."""

    text: str
    start: float
    end: float


def as_field(name: str) -> str:
    """Return an id in a form that trn and CTM can hold: no spaces and no brackets."""
    return re.sub(r"[\s()]", "_", name)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, with its number."""
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip():
            yield number, line


def keyed_lines(path: PathArg, text: str | None = None) -> dict[str, tuple[int, str]]:
    """Read lines of `KEY rest`, as Kaldi writes them, into key -> (line number, rest)."""
    entries: dict[str, tuple[int, str]] = {}
    for number, line in numbered_lines(read_text(path) if text is None else text):
        key, *rest = line.split(maxsplit=1)
        if key in entries:
            problem = f"the id {key} is already on line {entries[key][0]}"
            raise SourceError(path, number, problem, "give each line its own id")
        entries[key] = number, "".join(rest)
    return entries


def split_trn(line: str) -> tuple[str, str | None]:
    """Split `<s> words </s> (id)` into the bare words and the id, or None if it has none."""
    found = _TRN_ID.fullmatch(line, max(0, line.rfind("(")))
    words = (line[: found.start()] if found else line).split()
    text = " ".join(word for word in words if word.lower() not in _SENTENCE_MARKS)
    return text, found[1] if found else None


def parse_ctm(text: str, path: PathArg) -> dict[str, list[Word]]:
    """Read lines of `id channel start duration word [confidence]`, each id's in order of time.

    An id that has several channels becomes several, such as call-A and call-B.
    """
    channels: dict[str, dict[str, list[Word]]] = {}
    for number, line in numbered_lines(text):
        if line.startswith(";;"):
            continue
        if not 5 <= len(fields := line.split()) <= 8:
            remedy = "write the id, channel, start, duration, label and, if known, confidence"
            raise SourceError(path, number, "this is not a CTM line", remedy)
        name, channel, begin, length, label, *rest = fields
        start = parse_seconds(begin, path, number)
        end = round(start + parse_seconds(length, path, number), 6)
        confidence = 1.0 if not rest or rest[0] == "NA" else _number(rest[0])
        if not math.isfinite(confidence):
            problem = f"{rest[0][:40]!r} is not a confidence"
            raise SourceError(path, number, problem, "write one word a line, then a number")
        word = Word(label, start, end, confidence)
        channels.setdefault(name, {}).setdefault(channel, []).append(word)
    return {
        name if len(sides) == 1 else f"{name}-{channel}": sorted(words, key=attrgetter("start"))
        for name, sides in channels.items()
        for channel, words in sides.items()
    }


def parse_seconds(field: str, path: PathArg, line: int) -> float:
    """Read a time in seconds, written with a decimal point or a decimal comma."""
    seconds = _number(field)
    if not 0 <= seconds < 1e9:
        problem = f"{field[:40]!r} is not a time"
        raise SourceError(path, line, problem, "write seconds from 0 up, such as 12.5")
    return seconds


def parse_span(start: str, end: str, path: PathArg, line: int) -> tuple[float, float]:
    """Read a start and an end. An end that is blank, or Kaldi's -1, is the end of the audio."""
    span = (
        parse_seconds(start or "0", path, line),
        math.inf if end in ("", "-1", "-1.0") else parse_seconds(end, path, line),
    )
    if span[1] <= span[0]:
        problem = f"the end, {end}, is not after the start, {start}"
        raise SourceError(path, line, problem, "give the end time, not the duration")
    return span


def _number(field: str) -> float:
    try:
        return float(field.replace(",", "."))
    except ValueError:
        return math.nan
