"""Reading Praat's TextGrid text files, long and short.

praatio's reader takes a truncated file as whole, and refuses the slight overlaps that other
aligners write. Like Praat, this one reads the numbers and strings and skips the words between.
"""

import codecs
import math
import re
from typing import NamedTuple

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, decode_text, read_bytes
from wfst_asr.corpus.lines import Interval

_TOKEN = re.compile(
    r'"(?P<text>(?:[^"]|"")*+)"|![^\n]*|\[[ \d]*+\]'
    r"|(?<![^\s=])(?P<number>[-+]?\.?\d[\d.]*+(?:[eE][-+]?\d++)?)(?!\S)"
)
_REMEDY = "open it in Praat and save it as a text file"


class Tier(NamedTuple):
    """An interval tier, its blank intervals included."""

    name: str
    intervals: list[Interval]


def read_tiers(path: PathArg) -> list[Tier]:
    """Return a TextGrid's interval tiers. Raises SourceError if it is damaged or truncated."""
    data = read_bytes(path)
    if data.startswith(b"ooBinaryFile"):
        raise SourceError(path, None, "this is a binary TextGrid", _REMEDY)
    if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)):  # Praat's default beyond ASCII
        data = data.decode("utf-16", "replace").encode()
    tokens = _Tokens(decode_text(data, path), path)
    if not tokens.text().startswith("ooTextFile") or tokens.text() != "TextGrid":
        raise SourceError(path, 1, "this is not a TextGrid", _REMEDY)
    tokens.number(), tokens.number()
    tiers = []
    for _ in range(int(tokens.number())):
        kind, name = tokens.text(), tokens.text()
        tokens.number(), tokens.number()
        count = int(tokens.number())
        if kind == "IntervalTier":
            tiers.append(Tier(name, [tokens.interval() for _ in range(count)]))
        else:
            for _ in range(count):
                tokens.number(), tokens.text()
    tokens.finish()
    return tiers


class _Tokens:
    def __init__(self, content: str, path: PathArg) -> None:
        self._content, self._path, self._at = content, path, 0
        self._matches = (match for match in _TOKEN.finditer(content) if match.lastgroup)

    def text(self) -> str:
        return self._next("text").replace('""', '"').strip()

    def number(self) -> float:
        field = self._next("number")
        if field.count(".") > 1 or not math.isfinite(value := float(field)):
            raise self._fault(f"{field[:40]} is not a number")
        return value

    def interval(self) -> Interval:
        start, end = self.number(), self.number()
        if end < start:
            raise self._fault("this interval ends before it starts")
        return Interval(self.text(), start, end)

    def finish(self) -> None:
        if match := next(self._matches, None):
            self._at = match.start()
            raise self._fault("the TextGrid holds more than its sizes say")

    def _next(self, kind: str) -> str:
        match = next(self._matches, None)
        if match is None:
            raise self._fault("the file is truncated, or it is not a TextGrid")
        self._at = match.start()
        if match.lastgroup != kind:
            raise self._fault(f"the TextGrid should have a {kind} here")
        return match[kind]

    def _fault(self, problem: str) -> SourceError:
        return SourceError(self._path, self._content.count("\n", 0, self._at) + 1, problem, _REMEDY)
