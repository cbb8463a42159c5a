"""Cutting aligned recordings into a corpus of the sentences that agree with their text."""

import io
import logging
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from wfst_asr.audio.read import describe_audio, read_blocks
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, reading, replacing
from wfst_asr.core.result import Span
from wfst_asr.corpus.alignment import Aligned, Alignment, with_utterance
from wfst_asr.corpus.clips import agreeing_clips
from wfst_asr.corpus.read import Utterance, read_corpus, write_corpus
from wfst_asr.corpus.utterance import file_stem

_CLIP = re.compile(r"(.*)-\d{4,}\.flac")
_log = logging.getLogger(__name__)


def cut_corpus(aligned: Iterable[Aligned], folder: PathArg) -> list[Utterance]:
    """Write clips as FLAC, and add them to `corpus.tsv`. Raises AsrError if there are none.

    Clips that are there already stay, unless they were cut from the same recording.

    Args:
        aligned: Results of aligning whole files, or the pairs that `align_corpus` yields.
    """
    table = Path(folder) / "corpus.tsv"
    listed: dict[str, list[Utterance]] = {}
    for clip in read_corpus(table) if table.is_file() else ():
        if not (named := _CLIP.fullmatch(clip.audio.name)):
            problem = "cutting would replace this corpus"
            raise SourceError(table, None, problem, "give another folder")
        listed.setdefault(named[1].lower(), []).append(clip)
    clips: list[Utterance] = []
    for source, result in map(with_utterance, aligned):
        if result.status != "match":
            continue
        name, origin = file_stem(source.id), _origin(source)
        while (earlier := listed.get(name.lower())) and _origin_of(earlier[0].audio) != origin:
            name += "_"
        own: list[Utterance] = []
        for text, speaker, samples, rate in _clips(source, result):
            path = Path(folder) / f"{name}-{len(own) + 1:04}.flac"
            _write_flac(path, samples, rate, origin)
            own.append(Utterance(path.stem, path, text, speaker or source.speaker or source.id))
        listed[name.lower()] = own
        clips += own
    if not clips:
        raise AsrError("no sentence agrees with its text, so there is nothing to cut")
    write_corpus(table, (clip for own in listed.values() for clip in own))
    _log.info("Cut %d clips into %s", len(clips), folder)
    return clips


def _clips(source: Utterance, result: Alignment) -> Iterator[tuple[str, str | None, Floats, int]]:
    """Yield each clip's text, speaker, samples and rate. To one speaker, the others are extra."""
    rate, (earliest, latest) = describe_audio(source.audio).rate, source.span or (0.0, math.inf)
    for speaker in dict.fromkeys(word.speaker for word in result.words):
        channel = result.channels.get(speaker)
        others = [
            Span(word.start, word.end)
            for word in result.words
            if word.speaker != speaker and result.channels.get(word.speaker) == channel
            if word.phones and word.start is not None and word.end is not None
        ]
        words = [word for word in result.words if word.speaker == speaker]
        parts = agreeing_clips(replace(result, words=words, extra=[*(result.extra or ()), *others]))
        bounds = [
            (round(max(start - earliest, 0) * rate), round((min(end, latest) - earliest) * rate))
            for _, start, end in parts
        ]
        blocks = read_blocks(source.audio, rate, span=source.span, channel=channel)
        for part, samples in zip(parts, _excerpts(blocks, bounds), strict=True):
            yield part.text, speaker, samples, rate


def _origin(source: Utterance) -> str:
    """Return a checksum that tells a recording from another of the same name."""
    with reading(source.audio), source.audio.open("rb") as file:
        place = f"{source.audio.stat().st_size} {source.span} {source.channel}"
        return f"{zlib.crc32(file.read(1 << 20) + place.encode()):08x}"


def _origin_of(clip: Path) -> str | None:
    try:
        with clip.open("rb") as file, soundfile.SoundFile(file) as sound:
            return str(sound.comment)
    except (OSError, soundfile.SoundFileError):
        return None


def _write_flac(path: Path, samples: Floats, rate: int, origin: str) -> None:
    packed = io.BytesIO()  # libsndfile's callbacks would swallow the error of a full disk
    with soundfile.SoundFile(packed, "w", rate, 1, "PCM_16", format="FLAC") as sound:
        sound.comment = origin
        sound.write(samples)
    with replacing(path, durable=False) as draft:
        draft.write_bytes(packed.getbuffer())


def _excerpts(blocks: Iterator[Floats], bounds: Sequence[tuple[int, int]]) -> Iterator[Floats]:
    """Yield the samples first:end for each of these ascending bounds, reading once."""
    held, reached = np.zeros(0, np.float32), 0
    for first, end in bounds:
        while reached < end and (block := next(blocks, None)) is not None:
            held = np.concatenate([held[max(0, first - reached + len(held)) :], block])
            reached += len(block)
        yield held[first - reached + len(held) : end - reached + len(held)]
