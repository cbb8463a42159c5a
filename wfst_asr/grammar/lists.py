"""Lists of phrases: given in Python, typed one a line, or saved from a spreadsheet."""

import csv
import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, read_text
from wfst_asr.grammar.nodes import (
    NULL,
    Marked,
    Node,
    Phrases,
    Ref,
    Rule,
    Selection,
    Series,
    choice,
    walk,
)

_TABLES = {".csv": ",;\t", ".tsv": "\t"}  # the separators that each may have
_HEADING_ROWS = 5
_SPOKEN_HEADINGS = ("name", "phrase", "spoken", "in")
_VALUE_HEADINGS = ("value", "out")
_log = logging.getLogger(__name__)

_Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class ListEntry:
    """A phrase of a list, with what it stands for.

    Attributes:
        value: What a slot holds in place of the words: anything that JSON can hold.
        context: Facts that hassil sentences may require, such as {"domain": "light"}.
        line: Where it stands in its file; 0 if it has none.
    """

    text: str
    value: Any = None
    context: Mapping[str, Any] = field(default_factory=dict, hash=False)
    line: int = field(default=0, compare=False, repr=False)


Entries = Iterable[str | ListEntry] | Mapping[str, Any]
"""Phrases, or a mapping from each phrase to its value."""

Lists = Mapping[str, Entries | PathArg]
"""By name, each list's entries or its file."""


def phrase_list(entries: Entries, what: str) -> Phrases:
    """Return the distinct entries with their spacing tidied, leaving out blank ones."""
    if isinstance(entries, str | bytes) or not isinstance(entries, Iterable):
        raise AsrError(f"{what} is not a list of phrases", 'give one such as ["Ann", "Bob Ng"]')
    if isinstance(entries, Mapping):
        entries = [ListEntry(text, value) for text, value in entries.items()]
    rows: dict[object, tuple[str, Any, Any, int]] = {}
    for entry in entries:
        full = isinstance(entry, ListEntry)
        text, value, context, line = vars(entry).values() if full else (entry, None, {}, 0)
        if not isinstance(text, str):
            raise AsrError(f"{what} holds {text!r:.40}, which is not text", "give only strings")
        key = text = " ".join(text.split())
        if value is not None or context:
            try:
                value, context = json.loads(json.dumps([value, dict(context)], allow_nan=False))
            except (TypeError, ValueError, RecursionError):
                problem = f"in {what}, the value or context of {text!r:.40} is not plain data"
                raise AsrError(problem, "use only what JSON can hold, and quote dates") from None
            key = f"{text}\n{context}" if context else text
        if text and rows.setdefault(key, (text, value, context, line))[1] != value:
            _log.warning("In %s, %r has several values; the first is used.", what, text)
    texts, values, contexts, lines = zip(*rows.values(), strict=True) if rows else [()] * 4
    has_values = any(value is not None for value in values)
    return Phrases(texts, values * has_values, contexts * any(contexts), lines * any(lines))


def list_rule(name: str, entries: Entries | PathArg) -> Rule:
    """Return the rule that is any one of these entries, or of those in this file."""
    place = f"the list {name}"
    if isinstance(entries, PathLike):  # never a string, which may come from a server's client
        place, entries = str(entries), _read_entries(entries)
    return Rule(Marked(phrase_list(entries, place), "rule", name.rpartition(".")[2]), place)


def select(selection: Selection, rules: Mapping[str, Rule]) -> Rule:
    """Return the part of a list that a Selection stands for."""
    rule = rules[selection.item.name] if isinstance(selection.item, Ref) else None
    found = [node for node in walk(rule.body) if isinstance(node, Phrases)] if rule else []
    if rule is None or len(found) != 1:
        return Rule(selection.item, rule.file if rule else "")
    phrases = found[0]
    if selection.prefix or selection.suffix:
        pairs = zip(phrases.entries, phrases.values or [None] * len(phrases.entries), strict=True)
        phrases = replace(
            phrases,
            entries=tuple(selection.prefix + text + selection.suffix for text in phrases.entries),
            values=tuple(text if value is None else value for text, value in pairs),
        )
    if not phrases.contexts:
        return replace(rule, body=phrases)
    rows_by_slots = defaultdict(list)
    for row, context in enumerate(phrases.contexts):
        if _suits(context, selection):
            slots = {slot: context[key] for key, slot in selection.copied.items() if key in context}
            rows_by_slots[json.dumps(slots) if slots else ""].append(row)
    groups: list[Node] = [
        Series((Marked(NULL, "constants", slots), phrases.only(rows)))
        if slots
        else phrases.only(rows)
        for slots, rows in rows_by_slots.items()
    ]
    return replace(rule, body=choice(groups))


def _suits(context: Mapping[str, Any], selection: Selection) -> bool:
    return all(
        value in selection.required.get(key, [value])
        and value not in selection.excluded.get(key, ())
        for key, value in context.items()
    )


def phrase_lines(text: str) -> list[tuple[int, str]]:
    """Return the numbered lines that are neither blank nor a comment, which starts with `# `."""
    lines = enumerate((line.strip() for line in text.split("\n")), 1)
    return [(number, line) for number, line in lines if line and not _is_comment(line)]


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not line[1:2].strip()


def read_list(path: PathArg) -> list[str | ListEntry]:
    """Return the entries of a text, .csv or .tsv file: strings, unless they have a value or domain.

    A table's phrases are in the column headed like the file itself (`room` in rooms.csv), or
    headed name or phrase; `value` and `domain` columns are read too. With no such heading, it has
    one column of phrases, or two of phrases and their values.
    """
    entries = _read_entries(path)
    return [entry if entry.value or entry.context else entry.text for entry in entries]


def read_keywords(path: PathArg) -> list[str]:
    """Return the phrases of a keyword file, without the /thresholds/ that Sphinx's files have."""
    if Path(path).suffix.lower() in _TABLES:
        return [entry.text for entry in _read_entries(path)]
    phrases, thresholds = [], 0
    for line, written in phrase_lines(read_text(path)):
        text, found = re.subn(r"/ *[\d.]+(e[-+]?\d+)? */$", "", _unquoted(written), flags=re.I)
        if not text or re.search(r"(^|\s)/|/$|\de[-+]?\d", text, re.I):
            remedy = "write the phrase alone, and set --sensitivity for all of them"
            raise SourceError(path, line, f"{written!r:.60} is not a phrase", remedy)
        phrases.append(text.strip())
        thresholds += found
    if thresholds:
        _log.warning("%s: its thresholds are not used; set --sensitivity in their place", path)
    return phrases


def _read_entries(path: PathArg) -> list[ListEntry]:
    text, suffix = read_text(path), Path(path).suffix.lower()
    if suffix in _TABLES:
        rows = _table(text, _TABLES[suffix], path)
        entries = _under_headings(rows, path)
        if entries is None:
            entries = _without_headings(rows, path)
            for first in entries[:1]:
                _log.info("%s: taking the first row, %r, as an entry", path, first.text)
    else:
        rows = [(n, list(map(_unquoted, line.split("\t")))) for n, line in phrase_lines(text)]
        entries = _without_headings(rows, path)
    if not entries:
        _log.warning("%s: the list is empty", path)
    return entries


def _unquoted(cell: str) -> str:
    """Undo the quotes that a spreadsheet puts around a cell with a comma."""
    cell = " ".join(cell.split())
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")+"', cell) else cell


def _under_headings(rows: _Rows, path: PathArg) -> list[ListEntry] | None:
    """Return the entries below a row of headings, or None if there is no such row.

    Only a title can stand above that row: rows with fewer cells.
    """
    widths = [sum(map(bool, cells)) for _, cells in rows[:_HEADING_ROWS]]
    for at, (line, cells) in enumerate(rows[:_HEADING_ROWS]):
        if at and max(widths[:at]) >= widths[at]:
            continue
        headings = list(map(_singular, cells))
        spoken = _singular(Path(path).stem), *_SPOKEN_HEADINGS
        columns = [
            next((headings.index(name) for name in names if name in headings), None)
            for names in (spoken, _VALUE_HEADINGS, ("domain",))
        ]
        if columns[0] is not None:
            used = ", ".join(filter(None, (_cell(cells, column) for column in columns)))
            _log.info("%s: reading what is under the headings on line %d: %s", path, line, used)
            below = ((n, [_cell(row, column) for column in columns]) for n, row in rows[at + 1 :])
            return [
                ListEntry(text, value or None, {"domain": domain.lower()} if domain else {}, number)
                for number, (text, value, domain) in below
                if text
            ]
        if widths[at] > 1 and {"value", "domain"}.intersection(headings):
            raise SourceError(path, line, "no column is headed as the phrases", "head it name")
    return None


def _cell(cells: Sequence[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _without_headings(rows: _Rows, path: PathArg) -> list[ListEntry]:
    filled = [(line, [cell for cell in cells if cell]) for line, cells in rows]
    filled = [(line, cells) for line, cells in filled if cells and not _is_comment(cells[0])]
    for line, cells in filled:
        if len(cells) > 2 or len(cells) != len(filled[0][1]):
            problem = f"this row has {len(cells)} column{'s' * (len(cells) > 1)}"
            remedy = (
                "give every row a phrase, or a phrase and its value; or head the columns "
                "name and value. Quote a phrase that has commas"
            )
            raise SourceError(path, line, problem, remedy)
    return [ListEntry(cells[0], _cell(cells, 1) or None, line=line) for line, cells in filled]


def _singular(heading: str) -> str:
    return heading.lower().removesuffix("s")


def _table(text: str, delimiters: str, path: PathArg) -> _Rows:
    """Return the line number and the tidied cells of each row that is not blank."""
    if text[:4].lower() == "sep=":  # Excel's own first line
        delimiters, text = text[4:5].strip('\n" ') or delimiters, "\n" + text.partition("\n")[2]
    delimiter = max(delimiters, key=re.sub('"[^"]*"', "", text).count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
    except csv.Error as error:
        remedy = "close every quote, and put quotes only around a whole cell"
        raise SourceError(path, reader.line_num, f"cannot read this row: {error}", remedy) from None
    return [(line, cells) for line, cells in rows if any(cells)]
