"""OpenFst's file formats, read and written without OpenFst, which trusts its input too much."""

import struct
from array import array
from collections.abc import Mapping

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Floats, Ints
from wfst_asr.core.errors import SourceError, suggest
from wfst_asr.core.files import PathArg

Symbols = dict[int, str]
"""The name of each label."""

MAGIC = struct.pack("<i", 2125659606)
_SYMBOLS_MAGIC = 2125658996
_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS, _ALIGNED = 1, 2, 4
_EXPANDED_AND_MUTABLE = 3
_MAX_LABEL = 2**31 - 1
_EPSILON = "<eps>"


class _Cursor:
    """Reads a header field by field, raising ValueError where the data ends too soon."""

    def __init__(self, data: bytes) -> None:
        self.data, self.offset = memoryview(data), 0

    def take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.data) - self.offset:
            raise ValueError("it ends too soon")
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def text(self) -> str:
        return str(self.take(*self.numbers("<i")), "utf-8")

    def symbols(self) -> Symbols:
        if self.numbers("<i") != (_SYMBOLS_MAGIC,):
            raise ValueError("a symbol table is missing")
        self.text()
        table = {}
        for _ in range(self.numbers("<qq")[1]):
            symbol = self.text()
            table[self.numbers("<q")[0]] = symbol
        return table

    def rows(self, count: int, width: int, aligned: bool) -> Ints:
        if aligned:
            self.take(-self.offset % 16)
        return np.frombuffer(self.take(4 * count * width), "<i4").reshape(count, width)


def machine_from_bytes(
    data: bytes, name: PathArg
) -> tuple[ArrayFst, Symbols | None, Symbols | None]:
    """Read a vector or const FST of standard arcs, with any input and output symbols it holds.

    Arcs come sorted by source. An FST with no start becomes one state with no path.
    Raises SourceError, naming the file `name`, if it is of another kind or is damaged.
    """
    cursor = _Cursor(data)
    if data[:4] != MAGIC:
        raise SourceError(name, None, "this is not an OpenFst file", "make one with fstcompile")
    try:
        cursor.take(4)
        kind, arc_type = cursor.text(), cursor.text()
        if kind not in ("vector", "const") or arc_type != "standard":
            problem = f"this is a {kind[:40]!r} FST with {arc_type[:40]!r} arcs"
            remedy = "convert it: fstconvert --fst_type=vector, fstmap --map_type=to_std"
            raise SourceError(name, None, problem, remedy)
        version, flags, _, start, num_states, num_arcs = cursor.numbers("<iiQqqq")
        if version != 2 and (kind, version) != ("const", 1):
            raise ValueError(f"its format version is {version}")
        inputs = cursor.symbols() if flags & _HAS_INPUT_SYMBOLS else None
        outputs = cursor.symbols() if flags & _HAS_OUTPUT_SYMBOLS else None
        if kind == "vector":
            body = _vector_body(cursor, num_states)
        else:
            body = _const_body(cursor, num_states, num_arcs, version == 1 or flags & _ALIGNED > 0)
        return _assemble(start, *body), inputs, outputs
    except ValueError as error:
        problem = f"this OpenFst file is damaged: {error}"
        raise SourceError(name, None, problem, "copy it or build it again") from None


def _vector_body(cursor: _Cursor, num_states: int) -> tuple[Floats, Ints, Ints]:
    """Each state is three words (final cost, 64-bit count) followed by four for each arc."""
    body = cursor.data[cursor.offset :]
    if len(body) % 4:
        raise ValueError("it ends in the middle of a number")
    words, heads, at, end = body.cast("I"), array("q"), 0, len(body) // 4
    while at + 3 <= end:
        heads.append(at)
        at += 3 + 4 * words[at + 1]
    flat, head = np.frombuffer(body, "<i4"), np.frombuffer(heads, np.int64)
    if at != end or num_states not in (len(heads), -1) or flat[head + 2].any():  # -1: piped
        raise ValueError(f"its length does not fit its {num_states} states")
    in_arc = np.ones(end, bool)
    in_arc[head] = in_arc[head + 1] = in_arc[head + 2] = False
    return flat[head].view("<f4"), flat[head + 1], flat[in_arc].reshape(-1, 4)


def _const_body(
    cursor: _Cursor, num_states: int, num_arcs: int, aligned: bool
) -> tuple[Floats, Ints, Ints]:
    states, arcs = cursor.rows(num_states, 5, aligned), cursor.rows(num_arcs, 4, aligned)
    counts = states[:, 2]
    follow_on = (np.cumsum(counts) - counts == states[:, 1]).all()
    if not follow_on or (counts < 0).any() or counts.sum() != num_arcs:
        raise ValueError(f"its states do not account for its {num_arcs} arcs")
    if cursor.offset != len(cursor.data):
        raise ValueError("it goes on after its last arc")
    return states[:, 0].view("<f4"), counts, arcs


def _assemble(start: int, final: Floats, counts: Ints, arcs: Ints) -> ArrayFst:
    if start == -1:
        return ArrayFst.of([], {})
    source = np.repeat(np.arange(len(final), dtype=np.int32), counts)
    if (impossible := arcs[:, 2].view("<f4") == np.inf).any():
        source, arcs = source[~impossible], arcs[~impossible]
    return ArrayFst(
        start, final, source, arcs[:, 3], arcs[:, 0], arcs[:, 1], arcs[:, 2].view("<f4")
    )


def machine_to_bytes(
    machine: ArrayFst,
    inputs: Mapping[int, str] | None = None,
    outputs: Mapping[int, str] | None = None,
) -> bytes:
    """Return a vector FST file with standard arcs, and with any symbol tables that are given."""
    counts = np.bincount(machine.source, minlength=machine.num_states)
    head = 3 * np.arange(machine.num_states) + 4 * (np.cumsum(counts) - counts)
    body = np.zeros(3 * machine.num_states + 4 * machine.num_arcs, "<i4")
    body[head], body[head + 1] = machine.final.view(np.int32), counts
    order = np.argsort(machine.source, kind="stable")
    at = 4 * np.arange(machine.num_arcs) + 3 * (machine.source[order].astype(np.int64) + 1)
    columns = machine.ilabel, machine.olabel, machine.cost.view(np.int32), machine.target
    for offset, column in enumerate(columns):
        body[offset:][at] = column[order]
    kinds = struct.pack("<i6si8s", 6, b"vector", 8, b"standard")
    sizes = machine.start, machine.num_states, machine.num_arcs
    flags = _HAS_INPUT_SYMBOLS * (inputs is not None) + _HAS_OUTPUT_SYMBOLS * (outputs is not None)
    numbers = struct.pack("<iiQqqq", 2, flags, _EXPANDED_AND_MUTABLE, *sizes)
    tables = (_symbols_to_bytes(symbols) for symbols in (inputs, outputs) if symbols is not None)
    return b"".join((MAGIC, kinds, numbers, *tables, body.data))


def _symbols_to_bytes(symbols: Mapping[int, str]) -> bytes:
    rows = [(name.encode(), label) for label, name in printable_symbols(symbols).items()]
    head = struct.pack("<iiqq", _SYMBOLS_MAGIC, 0, max(symbols, default=-1) + 1, len(rows))
    return head + b"".join(struct.pack(f"<i{len(n)}sq", len(n), n, label) for n, label in rows)


def _natural(field: str) -> int | None:
    fits = field.isascii() and field.isdigit() and len(field) <= 10 and int(field) <= _MAX_LABEL
    return int(field) if fits else None


def _fields(line: str) -> list[str]:
    """Split as OpenFst does; other white space, such as a no-break space, is part of a symbol."""
    return [field for field in line.replace("\t", " ").split(" ") if field]


def symbols_from_text(text: str, name: PathArg) -> Symbols:
    """Read a symbol table such as Kaldi's words.txt: a symbol and its label on each line."""
    table: Symbols = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not (fields := _fields(line)):
            continue
        if len(fields) != 2 or (label := _natural(fields[1])) is None:
            problem = f"expected a symbol and its number, not {line[:60]!r}"
            raise SourceError(name, number, problem, "write a line such as: hello 12")
        if table.setdefault(label, fields[0]) != fields[0]:
            problem = f"{fields[0]} and {table[label]} are both number {label}"
            raise SourceError(name, number, problem, "give each symbol a number of its own")
    return table


def printable_symbols(symbols: Mapping[int, str]) -> Symbols:
    """Return names that OpenFst can print and read back: distinct, not empty, without spaces."""
    labels: dict[str, int] = {}
    for label, symbol in sorted(symbols.items()):
        name = "_".join(symbol.split()) or _EPSILON
        while name in labels:
            name += f"#{label}"
        labels[name] = label
    return {label: name for name, label in labels.items()}


def symbols_to_text(symbols: Mapping[int, str]) -> str:
    """Return a symbol table in OpenFst's text form, with `printable_symbols` for names."""
    return "".join(f"{name}\t{label}\n" for label, name in printable_symbols(symbols).items())


def acceptor_from_text(
    text: str, name: PathArg, symbols: Mapping[int, str] | None = None
) -> tuple[ArrayFst, Symbols]:
    """Read an acceptor in AT&T text form, as `fstprint` writes it with or without --acceptor.

    An arc is `source target word [word] [cost]` and a final state is `state [cost]`.
    With `symbols`, a word may be given by number. Without, words are numbered as they come.
    """
    labels = {_EPSILON: 0}
    if symbols is not None:
        labels |= {str(label): label for label in symbols}
        labels |= {symbol: label for label, symbol in symbols.items()}
    states: dict[int, int] = {}
    arcs, finals = [], {}
    lines = text.split("\n")
    one_tape = any(len(_fields(line)) == 3 for line in lines)  # then `0 1 5 5` has a cost of 5
    for number, line in enumerate(lines, 1):
        if not (fields := _fields(line)):
            continue
        try:
            ends, word, cost = _parse_line(fields, one_tape)
        except ValueError as error:
            remedy = "write an arc as `0 1 word [cost]` and a final state as `1 [cost]`"
            raise SourceError(name, number, f"{error}: {line[:60]!r}", remedy) from None
        source, *target = (states.setdefault(end, len(states)) for end in ends)
        if not target:
            finals[source] = cost
        elif symbols is not None and word not in labels:
            remedy = suggest(word, symbols.values(), "add it to the table")
            raise SourceError(name, number, f"{word} is not in the symbol table", remedy)
        elif cost < np.inf:
            label = labels.setdefault(word, len(labels))
            arcs.append((source, target[0], label, label, cost))
    if not finals:
        problem = "this acceptor has no final state"
        raise SourceError(name, None, problem, "add a line that holds only a state's number")
    named = {label: word for word, label in labels.items()} if symbols is None else dict(symbols)
    return ArrayFst.of(arcs, finals), named


def _parse_line(fields: list[str], one_tape: bool) -> tuple[list[int], str, float]:
    is_arc = len(fields) > 2
    numbers = [_natural(field) for field in fields[: 1 + is_arc]]
    word, rest = (fields[2], fields[3:]) if is_arc else ("", fields[1:])
    if rest[:1] == [word] and not (one_tape and word.isdigit()):
        rest = rest[1:]
    if None in numbers:
        raise ValueError("states must be whole numbers")
    try:
        [cost] = map(float, rest or ["0"])
    except ValueError:
        raise ValueError("expected a cost, or the same word on both tapes") from None
    if not (abs(cost) < 1e30 or cost == np.inf):
        raise ValueError("the cost is out of range")
    return [number for number in numbers if number is not None], word, cost
