"""What was said in a recording, from text, subtitles or a TextGrid; and given phone times."""

import html
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from wfst_asr.audio.find import files_under
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, read_text, reading
from wfst_asr.core.phones import SILENCE_NAME
from wfst_asr.corpus.lines import Interval, numbered_lines, parse_ctm
from wfst_asr.corpus.textgrid import Tier, read_tiers
from wfst_asr.corpus.utterance import Utterance, with_unique_ids

_log = logging.getLogger(__name__)
_SENTENCE_TIER = re.compile(r"\b(sentence|utterance|phrase|transcript(ion)?|text)s?\b", re.I)
_WORD_TIER = re.compile(r"\b(words?|ort(ho(graphy)?)?)\b", re.I)
_PHONE_TIER = re.compile(r"\b(phone(me|tic)?s?|phn|phon|segments?)\b|^MAU$", re.I)
_PAUSES = {"", "sil", "sp", "pau", "spn", "<sil>", "<eps>", "<p:>", "#", "_", "{sl}"}
_CLOCK = r"(?:\d+:)?\d+:\d+(?:[.,:]\d+)?"
_CUE_TIMES = re.compile(rf"{_CLOCK}\s*-{{1,2}}>\s*{_CLOCK}")
_VTT_MARKUP = re.compile(r"<rt>[^<]*|</?[A-Za-z\d][^<>]*>")
_SRT_MARKUP = re.compile(r"</?(?:[bius]|font)\b[^<>]*>|\{\\[^{}]*\}|\u2060", re.I)


def read_transcript(path: PathArg, *, tier: str | None = None) -> str:
    """Return the text of an .srt, .vtt or .TextGrid file, or any other file as it is written.

    From a TextGrid come the tiers named `tier`; by default those named for sentences, or else
    for words, or else all but phones. Raises SourceError if there is no text.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".textgrid":
        text = _textgrid_text(path, tier)
    elif suffix == ".vtt":
        text = html.unescape("\n".join(_VTT_MARKUP.sub("", line) for line in _cue_lines(path)))
    elif suffix == ".srt":
        text = "\n".join(_SRT_MARKUP.sub("", line) for line in _cue_lines(path))
    else:
        text = read_text(path)
    if not text.strip():
        raise SourceError(path, None, "the transcript is empty", "write what is said in it")
    return text


def read_segmentation(path: PathArg, *, tier: str | None = None) -> dict[str, list[Interval]]:
    """Read utterance id -> (phone, start, end) from a CTM, a TextGrid or a folder of TextGrids.

    Labels come as written, except that a blank interval is the silence phone. A TextGrid's id
    is its file's stem, and its tier is the one named `tier`, or by default for phones.
    """
    path = Path(path)
    with reading(path):
        files = files_under(path) if path.is_dir() else [path]
    grids = [Utterance(f.stem, f, None, None) for f in files if f.suffix.lower() == ".textgrid"]
    found = {grid.id: _phones(grid.audio, tier) for grid in with_unique_ids(grids)}
    if not grids and files == [path]:
        for name, phones in parse_ctm(read_text(path), path).items():
            found[name] = [Interval(p.text, p.start or 0.0, p.end or 0.0) for p in phones]
    if not found:
        remedy = "give a CTM file, a TextGrid or a folder of TextGrids"
        raise SourceError(path, None, "there are no phone times here", remedy)
    return found


def _cue_lines(path: PathArg) -> Iterator[str]:
    """Yield the lines of a subtitle file that are shown, as opposed to numbers, times and notes."""
    lines = dict(numbered_lines(read_text(path)))
    timings = {number for number, line in lines.items() if _CUE_TIMES.match(line)}
    if not timings and any(not line.startswith("WEBVTT") for line in lines.values()):
        remedy = "give each cue a line of times, or name the file .txt if it is plain text"
        raise SourceError(path, None, "there are no subtitle cues in it", remedy)
    shown = False
    for number, line in lines.items():
        opens_block = number - 1 not in lines
        if number in timings:
            shown = True
        elif opens_block and re.match(r"(NOTE|STYLE|REGION|WEBVTT)\b", line):
            shown = False
        elif "-->" in line and line[0].isdigit():
            remedy = "write them like 00:01:02,500 --> 00:01:04,000"
            raise SourceError(path, number, "these are not a cue's times", remedy)
        elif shown:
            names_cue = number + 1 in timings and (opens_block or line.isdigit())
            spaced_number = number + 2 in timings and opens_block and line.isdigit()
            if not (names_cue or spaced_number):
                yield line


def _textgrid_text(path: PathArg, name: str | None) -> str:
    tiers = read_tiers(path)
    spoken = [t for t in tiers if any(i.text.lower() not in _PAUSES for i in t.intervals)]
    if name is not None:
        chosen = _named(tiers, name, path)
    elif not (chosen := _matching(spoken, _SENTENCE_TIER) or _matching(spoken, _WORD_TIER)):
        chosen = [tier for tier in spoken if not _matching([tier], _PHONE_TIER)]
        if spoken and not chosen:
            problem = "the TextGrid has phones but no words"
            raise SourceError(path, None, problem, "add a tier named words")
    if name is None and len(chosen) > 1:
        _log.warning("%s: merging the tiers %s in order of time", path, _names(chosen))
    intervals = sorted((i for tier in chosen for i in tier.intervals), key=lambda i: i.start)
    return " ".join(" ".join(i.text.split()) for i in intervals if i.text.lower() not in _PAUSES)


def _phones(path: Path, name: str | None) -> list[Interval]:
    tiers = read_tiers(path)
    if name is not None:
        chosen = _named(tiers, name, path)
    elif not (chosen := _matching(tiers, _PHONE_TIER)):
        problem = f"none of its tiers ({_names(tiers)}) is named for phones"
        raise SourceError(path, None, problem, "name the tier phones")
    if len(chosen) > 1:
        _log.warning("%s: using the first of the tiers %s", path, _names(chosen))
    return [i._replace(text=i.text or SILENCE_NAME) for i in chosen[0].intervals]


def _matching(tiers: list[Tier], pattern: re.Pattern[str]) -> list[Tier]:
    return [tier for tier in tiers if pattern.search(tier.name.replace("_", " "))]


def _named(tiers: list[Tier], name: str, path: PathArg) -> list[Tier]:
    if chosen := [tier for tier in tiers if tier.name.lower() == name.lower()]:
        return chosen
    problem = f"there is no interval tier named {name}"
    raise SourceError(path, None, problem, f"choose from: {_names(tiers)}")


def _names(tiers: list[Tier]) -> str:
    return ", ".join(tier.name for tier in tiers)
