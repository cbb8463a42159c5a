"""Aligning a recording with its transcript, whose parts may have their own times and channels."""

import io
import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from wfst_asr.audio.read import AudioSource, describe_audio, read_blocks
from wfst_asr.audio.samples import as_frames
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.language import is_english
from wfst_asr.core.parallel import serial_blas
from wfst_asr.core.result import Word
from wfst_asr.corpus.alignment import Alignment, in_ipa, joined, without_punctuation
from wfst_asr.corpus.transcripts import read_parts
from wfst_asr.corpus.turns import Transcript
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.decode.align.diff import result_of
from wfst_asr.decode.align.follow import follow
from wfst_asr.decode.align.sound import SoundScorer
from wfst_asr.decode.align.text import Text
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.lexicon.spoken import looks_english

MAX_CHARACTERS = 10_000_000
"""The longest transcript: about 180 hours of speech."""

_FILE_NAME = re.compile(r"[^\0\n]{1,200}\.(txt|lab|srt|vtt|textgrid)", re.I)
_NOT_ENGLISH = "the transcript does not look like English, so give --language"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlignOptions:
    """The keywords of `Aligner.align`."""

    strict: bool = False
    ipa: bool = False
    punctuation: bool = True
    channel: int | None = None


def parts_of(text: str | PathLike[str] | Sequence[Transcript]) -> Sequence[Transcript]:
    """Return the parts of a transcript that is given as text, as a file or as parts."""
    if isinstance(text, PathLike):
        return read_parts(text)
    if not isinstance(text, str):
        if not (text and all(isinstance(part, Transcript) for part in text)):
            raise TypeError("a transcript is a string or a pathlib.Path")
        return text
    if _FILE_NAME.fullmatch(text) and Path(text).is_file():
        problem = f"the transcript {text!r} is the name of a file"
        raise AsrError(problem, "give the text itself, or the file as a pathlib.Path")
    return [Transcript.of(text)]


@dataclass(frozen=True, eq=False)
class RecordingAligner:
    """It does not change, so threads may share it."""

    scorer: SoundScorer
    pronouncer: Pronouncer
    rules: Sequence[Any]
    language: str

    def align(
        self,
        audio: AudioSource,
        parts: Sequence[Transcript],
        options: AlignOptions,
        sample_rate: int | None = None,
        span: tuple[float, float] | None = None,
    ) -> Alignment:
        """Align each part within its own span, or all of them within `span`.

        A part that fails has its words missing. Raises AsrError if all of them do.
        """
        name = str(audio) if isinstance(audio, str | PathLike) else None
        if span is not None and any(part.span for part in parts):
            parts = [Transcript.of(" ".join(part.text for part in parts))]
        results, errors = [], []
        shares_channels = options.channel is None and any(part.tier[1] > 1 for part in parts)
        with _rereadable(audio, len(parts) > 1 or shares_channels) as source:
            channels = _count_channels(source) if shares_channels else 1
            for part in parts:
                channel = part.channel(channels) if shares_channels else options.channel
                try:
                    own = replace(options, channel=channel)
                    results.append(self._align_part(source, part, own, sample_rate, span))
                except AsrError as error:
                    errors.append(_blaming(name, error))
                    results.append(_failed(part, errors[-1]))
        if len(errors) == len(parts):
            raise errors[0]
        return replace(joined(results), audio=name)

    def align_utterance(self, utterance: Utterance, options: AlignOptions) -> Alignment:
        """Align one entry of a corpus. If it fails, the result's status is `error`."""
        part = Transcript.of(utterance.text or "", utterance.speaker, utterance.span)
        channel = utterance.channel if options.channel is None else options.channel
        try:
            return self.align(utterance.audio, [part], replace(options, channel=channel))
        except AsrError as error:
            return replace(_failed(part, error), audio=str(utterance.audio))

    def _align_part(
        self,
        audio: AudioSource,
        part: Transcript,
        options: AlignOptions,
        sample_rate: int | None,
        span: tuple[float, float] | None,
    ) -> Alignment:
        text, channel = self._prepare(part), options.channel
        rate, origin = self.scorer.model.frontend.sample_rate, part.span[0] if part.span else 0.0
        span = part.span or span
        blocks = read_blocks(audio, rate, sample_rate=sample_rate, span=span, channel=channel)
        with serial_blas():
            trail = follow(blocks, origin, text, self.scorer, strict=options.strict)
        result = result_of(trail, text, strict=options.strict)
        words, said, reason = result.words, result.text, result.reason
        if is_english(self.language) and not looks_english(word.text for word in words):
            reason = _NOT_ENGLISH
        if options.ipa:
            words = list(map(in_ipa, words))
        if not options.punctuation:
            words = list(without_punctuation(words))
            said = " ".join(word.text for word in words if word.status == "aligned")
        return Alignment.of(
            result, words=words, text=said, reason=reason, transcript=part.text,
            subtitles=part.subtitles,
            channels={turn.speaker: channel for turn in part.turns if channel},
        )  # fmt: skip

    def _prepare(self, part: Transcript) -> Text:
        if len(part.text) > MAX_CHARACTERS:
            problem = f"the transcript is longer than the limit of {MAX_CHARACTERS:,} characters"
            raise AsrError(problem, "give the part that the recording holds")
        text = Text(part, self.scorer.model, self.pronouncer, self.rules)
        if text.script.guessed:
            _log.info("Guessed how to say %s", _some(text.script.guessed))
        if text.unsayable:
            _log.warning(
                "Any sound will match, for want of a pronunciation: %s", _some(text.unsayable)
            )
        return text


@contextmanager
def _rereadable(audio: Any, needed: bool) -> Iterator[Any]:
    """Yield the audio, as a temporary file if it can be read only once and is `needed` again."""
    stream = sys.stdin.buffer if isinstance(audio, str) and audio == "-" else audio
    stream = io.BytesIO(stream) if isinstance(stream, bytes | bytearray) else stream
    if not (needed and hasattr(stream, "read")):
        yield audio
        return
    with tempfile.TemporaryDirectory() as folder:
        with (copy := Path(folder, "stream")).open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield copy


def _count_channels(audio: Any) -> int:
    is_file = isinstance(audio, str | PathLike)
    return describe_audio(audio).channels if is_file else as_frames(audio).shape[1]


def _failed(part: Transcript, error: AsrError) -> Alignment:
    """Only a segment keeps its words, since they have a place in their recording's result."""
    words = [
        Word(text, None, None, 0.0, "missing", first, end, phones=(), speaker=speaker)
        for text, first, end, speaker in (part.words() if part.span else ())
    ]
    return Alignment("error", words=words, reason=str(error), transcript=part.text)


def _blaming(name: str | None, error: AsrError) -> AsrError:
    if name is None or isinstance(error, SourceError):
        return error
    return SourceError(name, None, error.problem, error.remedy)


def _some(words: Sequence[str]) -> str:
    rest = f" and {len(words) - 8:,} more" if len(words) > 8 else ""
    return ", ".join(word[:40] for word in words[:8]) + rest
