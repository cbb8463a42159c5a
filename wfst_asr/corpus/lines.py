"""The line formats that corpora and scoring share: keyed lines, trn, and times."""

import math
import re
from collections.abc import Iterator

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, read_text

_SENTENCE_MARKS = {"<s>", "</s>", "<sil>"}
# An id may hold brackets of its own, as "take_(2)" does. PocketSphinx puts a score after it.
_TRN_ID = re.compile(r"\(((?:[^\s()]|\([^\s()]*\))+)(?: -?\d+)?\)")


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
    opening = line.rfind(" (") + 1 or line.rfind("\t(") + 1
    found = _TRN_ID.fullmatch(line, opening) or _TRN_ID.fullmatch(line, max(0, line.rfind("(")))
    words = (line[: found.start()] if found else line).split()
    text = " ".join(word for word in words if word.lower() not in _SENTENCE_MARKS)
    return text, found[1] if found else None


def parse_seconds(field: str, path: PathArg, line: int) -> float:
    """Read a time in seconds, written with a decimal point or a decimal comma."""
    try:
        seconds = float(field.replace(",", "."))
    except ValueError:
        seconds = math.nan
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
