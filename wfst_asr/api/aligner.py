"""The aligner that users hold."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import cast

import numpy as np

from wfst_asr.adaptation.fmllr import accumulate_fmllr, estimate_fmllr, speech_only
from wfst_asr.api.recognizer import name_of
from wfst_asr.audio.read import AudioSource, read_blocks
from wfst_asr.compiler.sources import pronouncer_for, rules_for
from wfst_asr.core.arrays import Floats, Indices
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import in_order, serial_blas
from wfst_asr.core.result import Result
from wfst_asr.corpus.read import Utterance, read_corpus
from wfst_asr.corpus.transcripts import read_transcript
from wfst_asr.decode.align.diff import result_of
from wfst_asr.decode.align.follow import follow
from wfst_asr.decode.align.text import Text
from wfst_asr.emissions.base import Occupancy
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.frontend import apply_affine
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.model.model import Model

MAX_CHARACTERS = 10_000_000
"""The longest transcript: about 180 hours of speech."""

_FILE_NAME = re.compile(r"[^\0\n]{1,200}\.(txt|lab|srt|vtt|textgrid)", re.I)
_log = logging.getLogger(__name__)


class Aligner:
    """Finds when each word of a text is spoken, and where the speech differs from the text.

    It never changes, so threads may share it.

    Args:
        model: A file or a bundled name.
        lexicon: Files whose pronunciations go over the model's own.
        rules: A file of context rules.
        g2p: A file from `train-g2p`, to guess unknown words with.
        adapt: Whether to fit the speaker's voice and align again where there is doubt.
    """

    def __init__(
        self,
        model: ModelArg = DEFAULT_MODEL,
        *,
        lexicon: PathArg | Sequence[PathArg] = (),
        rules: PathArg | None = None,
        g2p: PathArg | None = None,
        adapt: bool = True,
    ) -> None:
        self.model = model = load_model(model)
        lexicons = [lexicon] if isinstance(lexicon, str | PathLike) else list(lexicon)
        self._pronouncer = pronouncer_for(model, lexicons, g2p)
        self._rules = rules_for(model, rules)
        self._adapted = replace(model, emissions=model.speaker_adapted or model.emissions)
        self._adapts = adapt

    def align(
        self,
        audio: AudioSource,
        text: str | PathLike[str],
        sample_rate: int | None = None,
        *,
        span: tuple[float, float] | None = None,
    ) -> Result:
        """Align a file, a binary file object, or samples at `sample_rate`.

        Args:
            text: The transcript itself, or a `Path` to text, subtitles or a TextGrid.
            span: A start and an end in seconds; times then count from that start.

        Raises:
            AsrError: The audio is unreadable or too short for the text, or the text has no words.
        """
        source = text if isinstance(text, str) else read_transcript(text)
        name, model = name_of(audio), self.model
        blocks = read_blocks(audio, model.frontend.sample_rate, sample_rate=sample_rate, span=span)
        adapts = self._adapts and isinstance(self._adapted.emissions, DiagonalGmm)
        try:
            prepared = self._prepare(source)
            with serial_blas():
                trail = follow(blocks, prepared, model, self._fit if adapts else None)
            return replace(result_of(trail, prepared), audio=name)
        except AsrError as error:
            if name is None or isinstance(error, SourceError):
                raise
            raise SourceError(name, None, error.problem, error.remedy) from None

    def align_corpus(
        self, corpus: PathArg | Iterable[Utterance], *, jobs: int | None = None
    ) -> Iterator[tuple[Utterance, Result]]:
        """Yield each utterance with its result, in order, using every core unless `jobs` is set.

        One that cannot be aligned has the status `error`, and the rest go on.
        """

        def attempt(utterance: Utterance) -> tuple[Utterance, Result]:
            try:
                result = self.align(utterance.audio, utterance.text or "", span=utterance.span)
            except AsrError as error:
                result = Result("error", audio=str(utterance.audio), reason=str(error))
            return utterance, result

        listed = read_corpus(corpus) if isinstance(corpus, str | PathLike) else corpus
        return in_order(attempt, listed, jobs)

    def _prepare(self, source: str) -> Text:
        if len(source) > MAX_CHARACTERS:
            problem = f"the transcript is longer than the limit of {MAX_CHARACTERS:,} characters"
            raise AsrError(problem, "give the part that the recording holds")
        if _FILE_NAME.fullmatch(source) and Path(source).is_file():
            problem = f"the transcript {source!r} is the name of a file"
            raise AsrError(problem, "give the text itself, or the file as a pathlib.Path")
        text = Text(source, self.model, self._pronouncer, self._rules)
        if text.script.guessed:
            _log.info("Guessed how to say %s", _some(text.script.guessed))
        if text.unsayable:
            _log.warning(
                "Any sound will match, for want of a pronunciation: %s", _some(text.unsayable)
            )
        return text

    def _fit(self, features: Floats, frames: Indices, pdfs: Indices) -> tuple[Model, Floats]:
        ones = np.ones(len(frames), np.float32)
        occupancy = Occupancy(frames.astype(np.int32), pdfs.astype(np.int32), ones)
        gmm = cast(DiagonalGmm, self._adapted.emissions)
        statistics = accumulate_fmllr(gmm, features, speech_only(occupancy, self.model))
        return self._adapted, apply_affine(estimate_fmllr(statistics), features)


def _some(words: Sequence[str]) -> str:
    rest = f" and {len(words) - 8:,} more" if len(words) > 8 else ""
    return ", ".join(word[:40] for word in words[:8]) + rest
