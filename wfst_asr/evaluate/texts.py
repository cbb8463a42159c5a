"""Reading references and hypotheses, and finding which of their utterances belong together."""

import json
import logging
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from wfst_asr.audio.find import is_audio_name
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, read_text, reading
from wfst_asr.core.result import Result, Word
from wfst_asr.corpus.lines import as_field, keyed_lines, numbered_lines, parse_ctm, split_trn
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.utterance import Utterance, is_corpus_name, with_unique_ids
from wfst_asr.evaluate.stm import Segment, by_segment, parse_stm

TextFormat = Literal["trn", "kaldi", "json", "ctm", "stm", "lines", "corpus"]
_BY_SUFFIX = {".trn": "trn", ".transcription": "trn", ".ctm": "ctm", ".json": "json",
              ".jsonl": "json", ".stm": "stm"}  # fmt: skip
_CTM_LINE = re.compile(r";;|\S+\s+\S+\s+\d*\.\d+\s+\d*\.\d+\s+\S")
_STM_LINE = re.compile(r";;|(\S+\s+){3}\d*\.\d+\s+\d*\.\d+(\s|$)")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Texts:
    """One source's utterances by id, and the format that they came in.

    Attributes:
        segments: For STM, the utterances of each recording.
    """

    name: str
    results: dict[str, Result]
    format: str
    speakers: dict[str, str] = field(default_factory=dict)
    segments: dict[str, list[Segment]] = field(default_factory=dict)

    @property
    def keyed(self) -> bool:
        """Whether the ids are names, as opposed to line numbers."""
        return self.format != "lines"


TextSource = PathArg | Mapping[str, str | Result] | Sequence[Utterance] | Sequence[str] | Texts


def read_texts(sources: Sequence[TextSource], formats: Sequence[str | None]) -> list[Texts]:
    """Read sources that are to be compared, each in its format or, for None, the evident one.

    Kaldi text differs from plain lines only in that its first words are ids, so that choice is
    made last, by comparing the sources.
    """
    read: dict[int, Texts] = {}
    bare: dict[int, tuple[Path, str]] = {}
    for place, (source, format) in enumerate(zip(sources, formats, strict=True)):
        if format not in (None, *get_args(TextFormat)):
            remedy = f"choose from {', '.join(get_args(TextFormat))}"
            raise AsrError(f"there is no text format {format!r}", remedy)
        if not isinstance(source, str | os.PathLike):
            read[place] = _from_memory(source, f"input {place + 1}")
            continue
        path = Path(source)
        with reading(path):
            corpus = path.is_dir() or is_corpus_name(path)
        format = format or ("corpus" if corpus else _BY_SUFFIX.get(path.suffix.lower()))
        if format == "corpus":
            read[place] = _from_memory(read_corpus(path), str(path))
            continue
        text = read_text(path)
        if format := format or _evident_format(text):
            read[place] = _parse(text, path, format)
        else:
            bare[place] = path, text
    known = {
        _loose(name)
        for texts in read.values()
        if texts.keyed
        for name in (*texts.results, *texts.segments)
    }
    have_ids = _begin_with_ids([text for _, text in bare.values()], known)
    for (place, (path, text)), keyed in zip(bare.items(), have_ids, strict=True):
        _log.info("Reading %s as %s", path, "ids followed by words" if keyed else "plain lines")
        read[place] = _parse(text, path, "kaldi" if keyed else "lines")
    return [read[place] for place in range(len(sources))]


def paired(first: Texts, other: Texts) -> tuple[dict[str, Result], dict[str, Result]]:
    """Return the other's results under the ids of the first, and then those that fit none.

    An id also fits in another letter case, with a folder or an extension, or as the name of
    the first's audio file. Plain lines are paired in order, and an STM's segments by time.
    """
    if not (first.keyed and other.keyed):
        return _paired_in_order(first, other), {}
    if first.segments and not other.segments:
        recordings = _from_memory(dict.fromkeys(first.segments, ""), first.name)
        whole, unknown = paired(recordings, other)
        return by_segment(first.segments, whole), unknown
    aliases = [(_loose(name), name) for name in first.results]
    aliases += [(_loose(r.audio), name) for name, r in first.results.items() if r.audio]
    counts = Counter(alias for alias, _ in set(aliases))
    loose = {alias: name for alias, name in aliases if counts[alias] == 1}
    found = {name: result for name, result in other.results.items() if name in first.results}
    strays = {}
    for name, result in other.results.items():
        if name not in first.results:
            if (meant := loose.get(_loose(name))) is None or meant in found:
                strays[name] = result
            else:
                found[meant] = result
    if strays and first.results and not found:
        problem = (
            f"{first.name} and {other.name} have no id in common: "
            f"one begins with {next(iter(first.results))}, the other with {next(iter(strays))}"
        )
        raise AsrError(problem, "check that they describe the same recordings")
    return found, strays


def _paired_in_order(first: Texts, other: Texts) -> dict[str, Result]:
    # A blank line is an utterance with no words, unless the counts show that it is only spacing.
    trim: Callable[[dict[str, Result]], list[str]]
    for trim in list, _without_last_blanks, _without_blanks:
        names, others = (list(t.results) if t.keyed else trim(t.results) for t in (first, other))
        if len(names) == len(others):
            return {name: other.results[at] for name, at in zip(names, others, strict=True)}
    problem = (
        f"{first.name} has {len(first.results)} utterances and {other.name} has "
        f"{len(other.results)}, and plain lines can only be paired in order"
    )
    raise AsrError(problem, "give each utterance one line, blank if need be, or give them ids")


def _without_last_blanks(results: dict[str, Result]) -> list[str]:
    names = list(results)
    while names and not results[names[-1]].text:
        names.pop()
    return names


def _without_blanks(results: dict[str, Result]) -> list[str]:
    return [name for name, result in results.items() if result.text]


def _loose(name: str) -> str:
    path = Path(name.replace("\\", "/"))
    return as_field(path.stem if is_audio_name(path) else path.name).lower()


def _from_memory(source: Any, name: str) -> Texts:
    if isinstance(source, Texts):
        return source
    if isinstance(source, Mapping):
        return Texts(name, {str(key): _as_result(value) for key, value in source.items()}, "json")
    if not all(isinstance(item, Utterance) for item in source):
        results = {str(number): _as_result(item) for number, item in enumerate(source, 1)}
        return Texts(name, results, "lines")
    results = {u.id: Result("match", u.text or "", audio=str(u.audio)) for u in source}
    return Texts(name, results, "corpus", {u.id: u.speaker for u in source if u.speaker})


def _as_result(value: str | Result) -> Result:
    return value if isinstance(value, Result) else Result("match", value)


def _evident_format(text: str) -> str | None:
    lines = [line for _, line in numbered_lines(text)]
    if not lines:
        return None
    if re.match(r'\{\s*"', lines[0]):
        return "json"
    if all(map(_CTM_LINE.match, lines[:20])):
        return "ctm"
    if all(map(_STM_LINE.match, lines[:20])):
        return "stm"
    # Most lines are enough, so that one that lacks its id is reported rather than misread.
    return "trn" if 2 * sum(split_trn(line)[1] is not None for line in lines) > len(lines) else None


def _begin_with_ids(texts: list[str], known: set[str]) -> list[bool]:
    """Tell of each file whether its first words are ids, given the ids of the other sources."""
    firsts = [[line.split(maxsplit=1)[0] for _, line in numbered_lines(text)] for text in texts]
    # Distinct first words that every file shares, in another order or all numbers, are ids.
    if len(firsts) > 1 and all(sorted(words) == sorted(set(firsts[0])) for words in firsts):
        numbered = len(firsts[0]) > 1 and all(map(str.isdigit, firsts[0]))
        if numbered or any(words != firsts[0] for words in firsts):
            return [True] * len(texts)
    return [
        2 * sum(_loose(word) in known for word in words) > len(words)
        or all(re.search(r"[\d_]", word) and not word.isdigit() for word in words)
        for words in firsts
    ]


def _parse(text: str, path: Path, format: str) -> Texts:
    if format == "json":
        return Texts(str(path), _parse_json(text, path), format)
    if format == "ctm":
        results = {
            name: Result("match", " ".join(word.text for word in words), words=words)
            for name, words in parse_ctm(text, path).items()
        }
        return Texts(str(path), results, format)
    if format == "stm":
        recordings = parse_stm(text, path)
        scored = [s for segments in recordings.values() for s in segments if s.text is not None]
        results = {s.id: Result("match", s.text or "") for s in scored}
        return Texts(str(path), results, format, {s.id: s.speaker for s in scored}, recordings)
    if format == "lines":
        lines = text.removesuffix("\n").split("\n") if text else []
        return _from_memory([line.strip() for line in lines], str(path))
    if format == "trn":
        text = "\n".join(_id_first(line, path, n) for n, line in enumerate(text.split("\n"), 1))
    results = {name: _as_result(words) for name, (_, words) in keyed_lines(path, text).items()}
    return Texts(str(path), results, format)


def _id_first(line: str, path: Path, number: int) -> str:
    if not (line := line.strip()) or line.startswith(";;"):
        return ""
    words, name = split_trn(line)
    if name is None:
        remedy = "end each line of a trn file with its id in brackets: hello there (clip-1)"
        raise SourceError(path, number, "this line has no utterance id", remedy)
    return f"{name} {words}"


def _parse_json(text: str, path: Path) -> dict[str, Result]:
    names, results = [], []
    for number, line in numbered_lines(text):
        try:
            fields = json.loads(line)
            if fields.get("status") == "partial":
                continue
            audio = fields.get("audio")
            name = str(fields["id"]) if "id" in fields else Path(fields["audio"]).stem
            words = list(map(_json_word, fields.get("words", ())))
            results.append(
                Result("match", str.strip(fields["text"] or ""), words=words, audio=audio)
            )
            names.append(Utterance(name, Path(audio or ""), None, None))
        except (
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            OverflowError,
        ) as error:
            problem = f"this line is not a result ({type(error).__name__}: {error})"
            remedy = 'write one JSON object a line, with "text" and either "audio" or "id"'
            raise SourceError(path, number, problem, remedy) from error
    return {u.id: result for u, result in zip(with_unique_ids(names), results, strict=True)}


def _json_word(fields: dict[str, Any]) -> Word:
    start, end = (
        None if fields.get(key) is None else float(fields[key]) for key in ("start", "end")
    )
    confidence = float(fields.get("confidence", 1))
    if not math.isfinite((start or 0) + (end or 0) + confidence):
        raise ValueError("times and confidences must be finite")
    return Word(str.strip(fields["text"]), start, end, confidence)
