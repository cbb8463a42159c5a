"""Lists of phrases: given in Python, typed one a line, or saved from a spreadsheet."""

import csv
import io
import logging
import re
from collections.abc import Iterable
from pathlib import Path

from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, read_text
from wfst_asr.grammar.nodes import Phrases

_HEADING_ROWS = 5
_log = logging.getLogger(__name__)


def phrase_list(entries: Iterable[str], what: str) -> Phrases:
    """Return the distinct phrases with their spacing tidied, leaving out blank ones."""
    if isinstance(entries, str | bytes) or not isinstance(entries, Iterable):
        raise AsrError(f"{what} is not a list of phrases", 'give one such as ["Ann", "Bob Ng"]')
    tidy: dict[str, None] = {}
    for entry in entries:
        if not isinstance(entry, str):
            raise AsrError(f"{what} holds {entry!r:.40}, which is not text", "give only strings")
        tidy[" ".join(entry.split())] = None
    tidy.pop("", None)
    return Phrases(tuple(tidy))


def phrase_lines(text: str) -> list[str]:
    """Return the lines that are neither blank nor a comment, which starts with `# `."""
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return [line for line in lines if line and line.partition(" ")[0] != "#"]


def read_list(path: PathArg) -> list[str]:
    """Return the phrases of a text file, one a line, or of a column of a .csv or .tsv file.

    A table's column is the one headed like the file itself (`room` in rooms.csv), or headed name
    or phrase. With no such heading there must be one column only, and all of it is read.
    """
    if not (phrases := _phrases_in(path)):
        _log.warning("%s: the list is empty", path)
    return phrases


def _phrases_in(path: PathArg) -> list[str]:
    text, suffix = read_text(path), Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv"):
        lines = phrase_lines(text)  # a spreadsheet puts quotes around a line that has a comma
        return [re.sub(r'^"((?:[^"]|"")+)"$', lambda m: m[1].replace('""', '"'), s) for s in lines]
    rows = _table(text, ",;\t" if suffix == ".csv" else "\t", path)
    for heading in Path(path).stem, "name", "phrase":
        for at, (line, cells) in enumerate(rows[:_HEADING_ROWS]):
            if (wanted := _singular(heading)) in (headings := list(map(_singular, cells))):
                column = headings.index(wanted)
                _log.info("%s: reading what is under %r on line %d", path, cells[column], line)
                return [cell for _, row in rows[at + 1 :] for cell in row[column:][:1] if cell]
    for line, cells in rows:
        if (count := sum(map(bool, cells))) > 1:
            remedy = (
                "head the column to be spoken with the word name, or quote a phrase with commas"
            )
            raise SourceError(path, line, f"this row has {count} columns", remedy)
    phrases = phrase_lines("\n".join("".join(cells) for _, cells in rows))
    if phrases:
        _log.info("%s: taking the first row, %r, as a phrase and not a heading", path, phrases[0])
    return phrases


def _singular(heading: str) -> str:
    return heading.lower().removesuffix("s")


def _table(text: str, delimiters: str, path: PathArg) -> list[tuple[int, list[str]]]:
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
