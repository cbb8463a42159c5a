"""A result as text, JSON, trn, Kaldi text, CTM, subtitles or a Praat TextGrid."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

from wfst_asr.core.errors import AsrError, suggest
from wfst_asr.core.result import Result, Word
from wfst_asr.corpus.alignment import Alignment
from wfst_asr.corpus.lines import Interval, as_field
from wfst_asr.evaluate.subtitles import Speech, format_srt, format_vtt

Format = Literal["text", "json", "trn", "kaldi", "ctm", "srt", "vtt", "textgrid"]
FORMATS: tuple[str, ...] = get_args(Format)
EXTRA_SPEECH = "<extra>"
"""The label, in a TextGrid, of speech that the transcript lacks."""

_WORDS_A_PIECE = 1000


def format_result(
    result: Result, format: str, *, name: str | None = None, duration: float | None = None
) -> str:
    """Return a result in one of FORMATS. Every line ends in a newline, so write it as it is.

    The formats that hold times leave out words that have none.

    Args:
        name: The utterance's id in trn, Kaldi text and CTM, by default the stem of `result.audio`.
            If it is given, JSON carries it as `id`.
        duration: The recording's length in seconds. A TextGrid spans it, and the last subtitle
            may stay up until then. By default, both stop with the last word.
    """
    label = as_field(name or Path(result.audio or "-").stem)
    match format:
        case "text":
            text = _one_line(result.text) + "\n"
        case "json":
            text = "".join(json_pieces(result, name))
        case "trn":
            text = f"{_one_line(result.text)} ({label})\n".lstrip()
        case "kaldi":
            text = f"{label} {_one_line(result.text)}".rstrip() + "\n"
        case "ctm":
            text = _ctm(result, label)
        case "srt":
            text = format_srt(_turns(result), duration)
        case "vtt":
            text = format_vtt(_turns(result), duration)
        case "textgrid":
            text = _textgrid(result, duration)
        case _:
            remedy = suggest(format, FORMATS, f"choose from {', '.join(FORMATS)}")
            raise AsrError(f"there is no output format {format!r}", remedy)
    return text.encode(errors="backslashreplace").decode()  # a file name need not be UTF-8


def json_pieces(result: Result, name: str | None = None) -> Iterator[str]:
    """Yield the JSON line in parts, so that hours of words need not be held as text."""
    fields = ({} if name is None else {"id": name}) | replace(result, words=[]).to_dict()
    for place, (key, value) in enumerate(fields.items()):
        yield f"{', ' if place else '{'}{_json(key)}: "
        if key != "words" or not result.words:
            yield _json(value)
            continue
        for first in range(0, len(result.words), _WORDS_A_PIECE):
            some = Result("match", words=result.words[first : first + _WORDS_A_PIECE])
            yield (", " if first else "[") + _json(some.to_dict()["words"])[1:-1]
        yield "]"
    yield "}\n"


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029\ud800-\udfff]", lambda odd: f"\\u{ord(odd[0]):04x}", text)


def _one_line(text: str) -> str:
    return " ".join(re.sub("[\0-\x1f\x7f]", " ", text).split())


def _turns(result: Result) -> Speech:
    turns = groupby(result.words, lambda word: word.speaker)
    return [(speaker and _one_line(speaker), _timed_words(words)) for speaker, words in turns]


def _timed_words(words: Iterable[Word]) -> list[Interval]:
    timed = (
        Interval(_one_line(word.text), word.start, word.end)
        for word in words
        if word.start is not None and word.end is not None
    )
    return [word for word in timed if word.text]


def _ctm(result: Result, label: str) -> str:
    lines, channels = [], result.channels if isinstance(result, Alignment) else {}
    for word in result.words:
        if word.start is None or word.end is None:
            continue
        parts = _one_line(word.text).split()  # a grammar's token may be several words
        for place, part in enumerate(parts):
            length = (word.end - word.start) / len(parts)
            start = word.start + place * length
            channel = channels.get(word.speaker, 1)
            line = f"{label} {channel} {start:.3f} {length:.3f} {part} {word.confidence:.3f}\n"
            lines.append((channel, start, line))
    return "".join(line for *_, line in sorted(lines, key=lambda each: each[:2]))


def _textgrid(result: Result, duration: float | None) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    speakers: dict[str | None, list[Word]] = {} if result.words else {None: []}
    for word in result.words:
        speakers.setdefault(word.speaker and _one_line(word.speaker), []).append(word)
    tiers = {}
    for speaker, words in speakers.items():
        prefix = f"{speaker} - " if speaker and len(speakers) > 1 else ""
        phones = (phone for word in words for phone in word.phones or ())
        tiers[f"{prefix}words"] = _in_sequence(_timed_words(words))
        tiers[f"{prefix}phones"] = _in_sequence(
            Interval(_one_line(phone.text), phone.start, phone.end) for phone in phones
        )
    if result.extra:
        tiers["extra"] = _in_sequence(Interval(EXTRA_SPEECH, s.start, s.end) for s in result.extra)
    end = max(duration or 0, 0.001, *(tier[-1][1] for tier in tiers.values() if tier))
    span = {"xmin": 0, "xmax": end}
    listed = [
        {"class": "IntervalTier", "name": title, "entries": entries, **span}
        for title, entries in tiers.items()
    ]
    return getTextgridAsStr({"tiers": listed, **span}, "long_textgrid", includeBlankSpaces=True)


def _in_sequence(intervals: Iterable[Interval]) -> list[tuple[float, float, str]]:
    """Nudge intervals so that each has a length and none overlap, as Praat requires."""
    entries, reached = [], 0.0
    for text, start, end in sorted(intervals, key=lambda each: each.start):
        start = max(round(float(start), 6), reached)
        reached = round(max(float(end), start + 0.001), 6)
        entries.append((start, reached, text))
    return entries
