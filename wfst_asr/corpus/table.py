"""A corpus as a TSV or CSV table."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, read_text, write_whole
from wfst_asr.corpus.lines import parse_span
from wfst_asr.corpus.utterance import Utterance

# Each column's own name comes first, then what other toolkits call it.
_COLUMNS = {
    "audio": ("audio", "path", "file", "filename", "wav", "audiofile", "audiopath",
              "audiofilepath", "filepath", "wavfilename"),
    "text": ("text", "transcript", "transcription", "sentence"),
    "speaker": ("speaker", "speakerid", "clientid"),
    "id": ("id",),
    "start": ("start",),
    "end": ("end",),
    "audio_channel": ("audiochannel",),
}  # fmt: skip
_MAX_TITLE_LINES = 50
# Spreadsheets quote a cell that holds quotes or line breaks, while scripts write quotation marks
# bare. The csv module would let a bare one swallow the rows below; here no cell passes a tab.
_TSV_CELL = re.compile(r'(?:"((?:[^"\t]|"")*+)"|([^\t\n]*))(\t|\n|\Z)')
Rows = Iterator[tuple[int, list[str]]]


def read_table(path: Path, *, need_text: bool) -> list[Utterance]:
    """Read a table with a header row. Audio paths are relative to the table's folder."""
    text = read_text(path)
    header_line, separator, header = _find_header(text, path)
    columns = _columns(header, path, header_line)
    if need_text and "text" not in columns:
        remedy = "add a column named text, with what is said in each recording"
        raise SourceError(path, header_line, "the table has no text column", remedy)
    body = "".join(text.split("\n", header_line)[header_line:])
    utterances = []
    for line, cells in _rows(body, separator, path, header_line + 1):
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            problem = f"this row has {len(cells)} cells, and the header has {len(header)}"
            raise SourceError(path, line, problem, f"put text that holds {separator!r} in quotes")
        row = {name: cells[at] if at < len(cells) else "" for name, at in columns.items()}
        if not row["audio"] or (len(cells) == 1 and columns.get("text", 0) > 0 and need_text):
            problem = "this row needs both an audio path and a text cell"
            raise SourceError(path, line, problem, f"separate them by {separator!r}, or delete it")
        utterances.append(_utterance(row, path, line))
    return utterances


def write_corpus(path: PathArg, utterances: Iterable[Utterance]) -> None:
    """Write a TSV that `read_corpus` reads back, with audio paths relative to its folder."""
    folder = Path(path).parent.resolve()

    @cache
    def way_to(parent: Path) -> str:
        return f"{Path(os.path.relpath(parent.resolve(), folder)).as_posix()}/".removeprefix("./")

    rows = []
    for utterance in utterances:
        start, end = utterance.span or (None, math.inf)
        rows.append({
            "audio": way_to(utterance.audio.parent) + utterance.audio.name,
            "text": None if utterance.text is None else " ".join(utterance.text.split()),
            "speaker": utterance.speaker,
            "id": None if utterance.id == utterance.audio.stem else utterance.id,
            "start": None if start is None else str(round(start, 6)),
            "end": None if end == math.inf else str(round(end, 6)),
            "audio_channel": None if utterance.channel is None else str(utterance.channel),
        })  # fmt: skip
    names = [name for name in _COLUMNS if any(row[name] is not None for row in rows)]
    lines = [names or ["audio", "text"], *([row[name] or "" for name in names] for row in rows)]
    table = "".join("\t".join(map(_as_cell, line)) + "\n" for line in lines)
    try:
        write_whole(path, table)
    except UnicodeEncodeError as error:
        problem = "an audio file's name is not UTF-8, so the table cannot hold it"
        raise SourceError(path, None, problem, "rename the file") from error


def _as_cell(value: str) -> str:
    if value.startswith(("=", "+", "-", "@")):
        value = f" {value}"  # keeps a spreadsheet from running it; reading strips the space
    value = value.replace("\t", " ")
    return '"' + value.replace('"', '""') + '"' if re.search('^"|\n', value) else value


def _utterance(row: dict[str, str], path: Path, line: int) -> Utterance:
    # A table may have been made on Windows, and Common Voice keeps its audio in clips/.
    names = row["audio"], row["audio"].replace("\\", "/"), f"clips/{row['audio']}"
    choices = map(path.parent.joinpath, dict.fromkeys(names))
    audio = next(filter(os.path.exists, choices), None) or path.parent / names[1]
    start, end = row.get("start", ""), row.get("end", "")
    span = parse_span(start, end, path, line) if start or end else None
    text = " ".join(row["text"].split()) if "text" in row else None
    if not re.fullmatch("[1-9][0-9]?|", number := row.get("audio_channel", "")):
        remedy = "count channels from 1, which is the left"
        raise SourceError(path, line, f"{number[:40]!r} is not a channel", remedy)
    name, speaker = row.get("id") or audio.stem, row.get("speaker") or None
    return Utterance(name, audio, text, speaker, span, channel=int(number) if number else None)


def _find_header(text: str, path: Path) -> tuple[int, str, list[str]]:
    """Return the line, separator and cells of the row that names the most known columns."""
    found = []
    for number, line in enumerate(islice(io.StringIO(text), _MAX_TITLE_LINES), 1):
        for separator in "\t,;|":
            cells = [cell.strip().strip('"').strip() for cell in line.split(separator)]
            keys = set(map(_key, cells))
            known = [name for name, names in _COLUMNS.items() if keys.intersection(names)]
            if "audio" in known:
                found.append((len(known), number, separator, cells))
    if not found:
        remedy = "begin the table with a row naming its columns: audio, text and, if known, speaker"
        raise SourceError(path, 1, "there is no header row with an audio column", remedy)
    return max(found, key=lambda candidate: candidate[0])[1:]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _columns(header: list[str], path: Path, line: int) -> dict[str, int]:
    keys = [_key(cell) for cell in header]
    columns = {}
    for column, names in _COLUMNS.items():
        if name := next((name for name in names if name in keys), None):
            if keys.count(name) > 1:
                raise SourceError(path, line, f"two columns are named {name}", "rename one")
            columns[column] = keys.index(name)
    return columns


def _rows(body: str, separator: str, path: Path, first_line: int) -> Rows:
    if separator in "\t|":
        yield from _tsv_rows(body if separator == "\t" else body.replace("|", "\t"), first_line)
        return
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error as error:
        remedy = 'put the whole cell in quotes, and write each quote inside it as ""'
        raise SourceError(path, line, f"the quotes do not pair up ({error})", remedy) from error


def _tsv_rows(body: str, line: int) -> Rows:
    cells, breaks = [], 0
    for quoted, bare, ending in map(re.Match.groups, _TSV_CELL.finditer(body)):
        cells.append((bare if quoted is None else quoted.replace('""', '"')).strip())
        breaks += quoted.count("\n") if quoted else 0
        if ending != "\t":
            yield line, cells
            cells, breaks, line = [], 0, line + breaks + 1
