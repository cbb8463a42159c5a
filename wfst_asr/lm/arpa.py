"""ARPA back-off files, plain or compressed, read and written a block at a time."""

import bz2
import gzip
import lzma
import math
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from wfst_asr.core.arrays import Floats, Indices, Ints
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, reading, replacing
from wfst_asr.core.foreign import refuse_foreign
from wfst_asr.lm.ngram import BEGIN, END, MARKERS, MAX_ORDER, NGram, build_trie

NGramArg = PathArg | NGram
MAX_NGRAMS = 500_000_000
_BLOCK = 1 << 20  # bytes parsed at once; also the longest line, and the longest preamble
_LOG_ZERO = -99.0
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})", re.I)
_MARK = re.compile(rb"\n[ \t]*(\\[^\n]*)")
_REWRITE = "write the file again with the tool that made it"


class _Table(NamedTuple):
    rows: Ints
    cost: Floats
    backoff: Floats


def read_blocks(path: PathArg) -> Iterator[bytes]:
    """Yield a file, unpacked if it is gzip, bzip2 or xz, as blocks of whole lines."""
    try:
        with reading(path), Path(path).open("rb") as raw:
            head = raw.peek(5)
            opener = next((f for magic, f in _COMPRESSED.items() if head.startswith(magic)), None)
            file: IO[bytes] = opener(raw) if opener else raw
            while block := file.read(_BLOCK):
                rest = file.readline(64 * _BLOCK)
                if len(rest) == 64 * _BLOCK or b"\0" in block:
                    problem = "this is binary or UTF-16, not lines of UTF-8 text"
                    raise SourceError(path, None, problem, "give a text file saved as UTF-8")
                block = (block + rest).removeprefix(b"\xef\xbb\xbf")
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield block if block.endswith(b"\n") else block + b"\n"
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        problem = f"the compressed data is cut short or damaged ({error})"
        raise SourceError(path, None, problem, "copy the file again") from None


def read_arpa(path: PathArg) -> NGram:
    """Read an ARPA file. Raises SourceError if it is cut short or inconsistent.

    N-grams that no sentence can hold (<s> inside, a word after </s>) are dropped, and missing
    prefixes get the cost that backing off gives them. Without </s>, stopping is free.
    """
    refuse_foreign(path)
    reader = _Reader(path)
    for block in read_blocks(path):
        if reader.feed(block):
            return reader.finish()
    if reader.length is None:
        reader.refuse_preamble()
    raise SourceError(path, reader.line - 1, "the file stops before \\end\\", "copy all of it")


def as_ngram(source: NGramArg) -> NGram:
    """Return an n-gram model as it is, or read it from an ARPA file."""
    return source if isinstance(source, NGram) else read_arpa(source)


class _Reader:
    """Parses blocks. `length` is None in the preamble, 0 in the header, then the section's n."""

    def __init__(self, path: PathArg) -> None:
        self.path, self.line = path, 1
        self.length: int | None = None
        self.preamble = self.seen = 0
        self.declared: dict[int, int] = {}
        self.labels = {marker.encode(): label for label, marker in enumerate(MARKERS)}
        self.labels |= {b"<S>": BEGIN, b"</S>": END}
        self.words = list(MARKERS)
        self.tables: list[_Table] = []

    def fail(self, problem: str, offset: int = 0, remedy: str = _REWRITE) -> NoReturn:
        raise SourceError(self.path, self.line + int(offset), problem, remedy)

    def refuse_preamble(self) -> NoReturn:
        problem = r"this is not an ARPA file: no line near its start is just \data\ "
        raise SourceError(self.path, None, problem.strip(), "give one, or make one with train-lm")

    def feed(self, block: bytes) -> bool:
        """Take some whole lines, and tell whether the model is complete."""
        block = b"\n" + block
        done = 1
        for mark in _MARK.finditer(block) if b"\\" in block else ():
            self._body(block[done : mark.start() + 1])
            if self._mark(mark[1].strip().lower()):
                return True
            self.line += 1
            done = mark.end() + 1
        self._body(block[done:])
        return False

    def _mark(self, mark: bytes) -> bool:
        if self.length is None:
            self.length = 0 if mark == b"\\data\\" else None
            return False
        if not self.declared.get(1):
            self.fail("the header declares no unigrams")
        if self.length and self.seen != (count := self.declared[self.length]):
            self.fail(f"the header declares {count} {self.length}-grams, but {self.seen} follow")
        self.length, self.seen = self.length + 1, 0
        later = any(count for length, count in self.declared.items() if length >= self.length)
        if mark == b"\\end\\" and not later:
            return True
        if self.length not in self.declared or mark != b"\\%d-grams:" % self.length:
            due = f"\\{self.length}-grams:" if self.length in self.declared else "\\end\\"
            self.fail(f"by the header, {due} should be here, not {_shown(mark)}")
        return False

    def _body(self, text: bytes) -> None:
        if self.length is None:
            self.preamble += len(text) + 1
            if self.preamble > _BLOCK:
                self.refuse_preamble()
        elif self.length == 0:
            self._header(text)
        elif text.strip():
            self._entries(text, self.length)
        self.line += text.count(b"\n")

    def _header(self, text: bytes) -> None:
        for offset, line in enumerate(text.split(b"\n")):
            if count := _COUNT.fullmatch(line.strip()):
                length = int(count[1])
                self.declared[length] = int(count[2])
                if not 1 <= length <= MAX_ORDER or sum(self.declared.values()) > MAX_NGRAMS:
                    problem = f"the limits are order {MAX_ORDER} and {MAX_NGRAMS:,} n-grams"
                    self.fail(problem, offset, "prune the model")
            elif line.strip():
                self.fail(f"expected `ngram N=COUNT`, not {_shown(line)}", offset)

    def _entries(self, text: bytes, length: int) -> None:
        lines, sizes = _fields_by_line(text)
        if len(bad := np.flatnonzero((sizes <= length) | (sizes > length + 2))):
            problem = f"a {length}-gram line has a probability, {length} word(s) and at most a "
            self.fail(f"{problem}back-off weight; this has {sizes[bad[0]]} field(s)", lines[bad[0]])
        self.seen += len(lines)
        if self.seen > (count := self.declared[length]):
            problem = f"the header declares {count} {length}-grams, but more follow"
            self.fail(problem, lines[count - self.seen])
        fields = np.array(text.split(), object)
        first = np.cumsum(sizes) - sizes
        cost = self._costs(fields[first], lines, most=0.01)
        backoff = np.zeros(len(lines), np.float32)
        has = sizes == length + 2
        backoff[has] = self._costs(fields[first[has] + length + 1], lines[has], most=-_LOG_ZERO)
        words = fields[(first[:, None] + np.arange(1, length + 1)).ravel()].tolist()
        if length == 1:
            self._learn(words, lines)
        rows = np.fromiter(map(self.labels.get, words, repeat(0)), np.int32, len(words))
        if not rows.all():
            at = int(rows.argmin())
            self.fail(f"{_shown(words[at])} is not among the unigrams", lines[at // length])
        rows = rows.reshape(-1, length)
        usable = (rows[:, 1:] != BEGIN).all(axis=1) & (rows[:, :-1] != END).all(axis=1)
        self.tables.append(_Table(rows[usable], cost[usable], backoff[usable]))

    def _learn(self, words: list[bytes], lines: Indices) -> None:
        for word, line in zip(words, lines.tolist(), strict=True):
            if self.labels.setdefault(word, len(self.words)) == len(self.words):
                try:
                    self.words.append(word.decode())
                except UnicodeDecodeError:
                    self.fail("this is not UTF-8 text", line, "save it as UTF-8")

    def _costs(self, fields: NDArray[Any], lines: Indices, *, most: float) -> Floats:
        try:
            logs = fields.astype(np.float64)
        except ValueError:
            logs = np.array([_number(field) for field in fields])
        if len(bad := np.flatnonzero(~(logs <= most))):
            self.fail(f"{_shown(fields[bad[0]])} is not a possible log10 weight", lines[bad[0]])
        logs[logs <= _LOG_ZERO] = -np.inf
        return (logs * -math.log(10)).astype(np.float32)

    def finish(self) -> NGram:
        words = tuple(self.words)
        keys, nodes = build_trie(len(words), [table.rows for table in self.tables])
        listed = np.concatenate(nodes)
        costs = np.concatenate([table.cost for table in self.tables])
        cost, backoff = np.full(len(keys), np.inf, "f4"), np.zeros(len(keys), "f4")
        cost[END] = 0
        cost[listed] = costs
        backoff[listed] = np.concatenate([table.backoff for table in self.tables])
        parent, word = np.divmod(keys, len(words))
        ngram = NGram(words, parent, word, cost, backoff)
        if len(clash := listed[cost[listed] != costs]):
            problem = f"{_spelling(ngram, clash[0])!r} is listed twice, with different weights"
            raise SourceError(self.path, None, problem, "remove one of the lines")
        # The model shares these two arrays, so each level sees the shorter ones completed.
        cost[BEGIN], backoff[word == END] = np.inf, 0
        if ngram.order == max(self.declared):
            backoff[ngram.levels[-1]] = 0
        missing = np.bincount(listed, minlength=len(keys)) == 0
        for level in ngram.levels[1:]:
            if len(gaps := level.start + np.flatnonzero(missing[level])):
                lower = ngram.step(ngram.suffix[parent[gaps]], word[gaps])[0]
                cost[gaps] = backoff[parent[gaps]] + lower
        return replace(ngram)


def _fields_by_line(text: bytes) -> tuple[Indices, Indices]:
    """Return the index of each line that is not blank, and how many fields `split` finds on it."""
    codes = np.frombuffer(b" " + text, np.uint8)
    space = (codes == 32) | (codes - 9 <= 4)
    starts = np.flatnonzero(space[:-1] & ~space[1:])
    sizes = np.diff(starts.searchsorted(np.flatnonzero(codes == 10)), prepend=0)
    lines = np.flatnonzero(sizes)
    return lines, sizes[lines]


def _number(field: bytes) -> float:
    try:
        return float(field)
    except ValueError:
        return math.nan


def _shown(field: bytes) -> str:
    return f"`{field.strip()[:60].decode(errors='replace')}`"


def _spelling(ngram: NGram, node: int) -> str:
    last = ngram.words[ngram.word[node]]
    return f"{_spelling(ngram, ngram.parent[node])} {last}".lstrip() if node else ""


def write_arpa(ngram: NGram, path: PathArg) -> None:
    """Write an ARPA file, compressed if its name ends in .gz, .bz2 or .xz."""
    packers: dict[str, Callable[[IO[bytes]], Any]] = {
        ".gz": lambda raw: gzip.GzipFile("", "wb", 3, raw, mtime=0),
        ".bz2": lambda raw: bz2.BZ2File(raw, "wb"),
        ".xz": lambda raw: lzma.LZMAFile(raw, "wb", preset=1),  # noqa: SIM115
    }
    pack = packers.get(Path(path).suffix.lower(), lambda raw: raw)
    with replacing(path) as draft, draft.open("wb") as raw, pack(raw) as file:
        for text in _arpa_text(ngram):
            file.write(text.encode())


def _arpa_text(ngram: NGram) -> Iterator[str]:
    yield "\\data\\\n"
    yield from (f"ngram {n}={count}\n" for n, count in enumerate(ngram.counts, 1))
    words = np.array(ngram.words, object)
    for length, level in enumerate(ngram.levels, 1):
        yield f"\n\\{length}-grams:\n"
        rows = ngram.rows(length)
        logs = np.stack([ngram.cost[level], ngram.backoff[level]], axis=1) / -math.log(10)
        logs = np.maximum(logs, _LOG_ZERO) + 0.0  # no negative zero
        line = "%.7g\t" + " ".join(["%s"] * length)
        for low in range(0, len(rows), 1 << 16):
            part = slice(low, low + (1 << 16))
            cells = np.column_stack([logs[part, 0], words[rows[part]], logs[part, 1]])
            written = np.ones(cells.shape, bool)
            written[:, -1] = logs[part, 1] != 0
            forms = np.array([line + "\n", line + "\t%.7g\n"], object)[written[:, -1].astype(int)]
            yield "".join(forms.tolist()) % tuple(cells[written].tolist())
    yield "\n\\end\\\n"
