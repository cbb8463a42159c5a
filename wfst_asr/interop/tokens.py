"""Kaldi's stream of tokens, numbers and arrays, in its binary and its text form."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import read_bytes

MAX_FILE_BYTES = 1 << 30
_TOKEN = re.compile(rb"\s*(\S{1,200})(?:\s|\Z)")
_BRACKETS = re.compile(rb"\s*\[([^\]]*)\]")


class Tokens:
    """Reads one file from its start. Every method raises ValueError for what does not fit."""

    def __init__(self, data: bytes) -> None:
        self.binary = data.startswith(b"\0B")
        self._data = data[2:] if self.binary else data.removeprefix(b"\xef\xbb\xbf")
        self._at = 0

    def token(self, *allowed: str) -> str:
        """Read a word, which must be one of `allowed` if any are given."""
        word = self._match(_TOKEN, " or ".join(allowed) or "a word").decode("ascii", "replace")
        if allowed and word not in allowed:
            raise ValueError(f"{word[:30]!r} stands where {' or '.join(allowed)} should")
        return word

    def accept(self, word: str) -> bool:
        """Read this word if it comes next."""
        found = _TOKEN.match(self._data, self._at)
        return bool(found and found[1] == word.encode() and self.token())

    def integer(self) -> int:
        if not self.binary:
            return int(np.int32(self.token()))
        if self._raw("i1", 1)[0] not in (4, -4):
            raise ValueError("a number is missing")
        return int(self._raw("<i4", 1)[0])

    def real(self) -> float:
        if not self.binary:
            return float(self.token())
        return float(self._raw("<f8" if self._raw("i1", 1)[0] == 8 else "<f4", 1)[0])

    def integers(self) -> Indices:
        if self.binary:
            return self._raw("<i4", self.integer())
        return np.array(self._match(_BRACKETS, "a list").split(), np.int32)

    def vector(self) -> Doubles:
        if self.binary:
            return self._reals(self.token("FV", "DV"), self.integer())
        return np.array(self._match(_BRACKETS, "a vector").split(), np.float64)

    def matrix(self) -> Doubles:
        if self.binary:
            kind, rows, columns = self.token("FM", "DM"), self.integer(), self.integer()
            if min(rows, columns) < 1:
                raise ValueError("a matrix is empty")
            return self._reals(kind, rows * columns).reshape(rows, columns)
        lines = [line.split() for line in self._match(_BRACKETS, "a matrix").splitlines()]
        if len({len(line) for line in lines if line}) != 1:
            raise ValueError("a matrix is empty, or its rows differ in length")
        return np.array([line for line in lines if line], np.float64)

    def _match(self, pattern: re.Pattern[bytes], wanted: str) -> bytes:
        if (found := pattern.match(self._data, self._at)) is None:
            raise ValueError(f"it ends, or goes wrong, where {wanted} should come")
        self._at = found.end()
        return found[1]

    def _reals(self, kind: str, count: int) -> Doubles:
        return self._raw("<f4" if kind[0] == "F" else "<f8", count).astype(np.float64)

    def _raw(self, dtype: str, count: int) -> Indices:
        size = count * np.dtype(dtype).itemsize
        if not 0 <= size <= len(self._data) - self._at:
            raise ValueError("it ends too soon")
        self._at += size
        return np.frombuffer(self._data, dtype, count, self._at - size)


@contextmanager
def kaldi_file(path: Path, kind: str) -> Iterator[Tokens]:
    """Open a file for the block to parse; what it raises for bad content becomes a SourceError."""
    tokens = Tokens(read_bytes(path, limit=MAX_FILE_BYTES))
    try:
        with np.errstate(all="ignore"):  # constructors refuse what is not finite
            yield tokens
    except (ValueError, OverflowError) as error:
        problem = f"this is not a Kaldi {kind}, or it is damaged: {error}"
        raise SourceError(path, None, problem, "copy it again from the recipe's folder") from None
