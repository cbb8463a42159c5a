"""Lists of phrases: given in Python, typed one a line, or saved from a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, read_text
from wfst_asr.grammar.nodes import Phrases


def phrase_list(entries: Iterable[str], what: str) -> Phrases:
    """Return the distinct phrases with their spacing tidied, leaving out blank ones."""
    if isinstance(entries, str | bytes) or not isinstance(entries, Iterable):
        raise AsrError(f"{what} is not a list of phrases", 'give one such as ["Ann", "Bob Ng"]')
    tidy = {}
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
    """Return the phrases of a text file, one a line, or of a one-column .csv or .tsv file.

    A table with several filled columns is refused, since any of them might be the one meant.
    """
    text = read_text(path)
    delimiters = ",;\t" if Path(path).suffix.lower() == ".csv" else "\t"
    if text[:4].lower() == "sep=":  # Excel's own first line
        delimiters, text = text[4:5].strip("\n") or delimiters, "\n" + text.partition("\n")[2]
    delimiter = max(delimiters, key=text.count)
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    phrases = []
    try:
        for row in rows:
            cells = [" ".join(cell.split()) for cell in row if cell.strip()]
            if len(cells) > 1:
                problem = f"this row has {len(cells)} columns, and a list has one"
                remedy = "keep only the column to be spoken, or put the whole phrase in quotes"
                raise SourceError(path, rows.line_num, problem, remedy)
            phrases += cells
    except csv.Error as error:
        remedy = "write one phrase a line; quotes, if any, go around the whole phrase"
        raise SourceError(path, rows.line_num, f"cannot read this row: {error}", remedy) from None
    return phrase_lines("\n".join(phrases))
