"""The second pass's scores: Whisper's encoder over the speech, and the model's head on that."""

import logging
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Bools, Floats, Indices
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import SILENCE
from wfst_asr.decode.activity import runs_of
from wfst_asr.model.model import Model
from wfst_asr.pretrained.encoder import ROW_RATE, SAMPLE_RATE, Encoding
from wfst_asr.pretrained.head import Head, head_input

if TYPE_CHECKING:
    from wfst_asr.pretrained.whisper import Whisper

HEAD_SCALE = 0.14
"""The acoustic scale that suits a head. Its scores are rescaled so that the model's gives this."""

_LONGEST_WINDOW = 24.0  # seconds
_NOT_SPEECH = -4.0  # the scaled score of any state but silence, in a frame that is left out
_log = logging.getLogger(__name__)


class Window(NamedTuple):
    """Speech that was encoded in one piece.

    Attributes:
        first, end: The frames that it comes from, less any long pauses among them.
        samples: At Whisper's rate.
        output: The encoder's, for the decoder to attend to.
        scores, rows: The head's, as in `HeadScores`, for those frames.
    """

    first: int
    end: int
    samples: Floats
    output: Floats
    scores: Floats
    rows: Indices


class HeadScores(NamedTuple):
    """Scores of T frames: (R, every pdf), the (T,) row of each frame, and where they came from."""

    scores: Floats
    rows: Indices
    windows: list[Window]


class SecondPass:
    """A model's head with its checkpoint. It does not change, so threads may share it.

    Attributes:
        whisper: The checkpoint that the head reads, whose decoder verifies sentences.
        writer: The one that proposes free text: the same, unless the user named another.
    """

    def __init__(self, model: Model, head: Head, whisper: "Whisper", writer: "Whisper") -> None:
        self._model, self._head, self.whisper, self.writer = model, head, whisper, writer
        self._scale = np.float32(HEAD_SCALE / model.settings.acoustic_scale)
        self._streams = head.network.streams(np.arange(model.tree.num_pdfs))

    def score(self, samples: Floats, chosen: Bools) -> HeadScores:
        """Score the chosen frames of samples at the model's rate. All others are silence.

        The chosen stretches are joined end to end, so the encoder's time goes on speech alone.
        """
        bank, frames = self._model.frontend.filterbank, np.flatnonzero(chosen)
        runs = (runs_of(chosen) * bank.frame_shift).tolist()
        if runs:
            runs[-1][1] += bank.frame_length
        speech = np.concatenate([samples[:0], *(samples[first:end] for first, end in runs)])
        speech = self._resampled(speech)
        centres = (
            np.arange(len(frames)) * bank.frame_shift + bank.frame_length / 2
        ) / bank.sample_rate
        blocks, rows, parts = [self._pause], np.zeros(len(chosen), np.int32), []
        for at, piece in cut_at_pauses([speech], SAMPLE_RATE, longest=_LONGEST_WINDOW):
            own = slice(*centres.searchsorted(np.array([at, at + len(piece)]) / SAMPLE_RATE))
            if own.start < own.stop:
                places = np.rint((centres[own] - at / SAMPLE_RATE) * ROW_RATE).astype(int)
                (encoding,) = self.whisper.encoder([piece])
                rows[frames[own]] = sum(map(len, blocks)) + places
                blocks.append(self._head_scores(encoding, places[-1] + 1))
                ends = frames[[own.start, own.stop - 1]].tolist()
                parts.append((ends[0], ends[1] + 1, piece, encoding.output))
        scores = np.concatenate(blocks)
        windows = [Window(*part, scores, rows[part[0] : part[1]]) for part in parts]
        return HeadScores(scores, rows, windows)

    def encode(self, samples: Floats) -> Encoding:
        """Encode a short clip of samples at the model's rate."""
        return self.whisper.encoder([self._resampled(samples)])[0]

    def _resampled(self, samples: Floats) -> Floats:
        if (rate := self._model.frontend.sample_rate) == SAMPLE_RATE:
            return samples
        import soxr

        return soxr.resample(samples, rate, SAMPLE_RATE)

    def _head_scores(self, encoding: Encoding, rows: int) -> Floats:
        scores = self._streams()(head_input(encoding, self._head.layers, rows), True)
        scores *= self._scale
        return scores

    @cached_property
    def _pause(self) -> Floats:
        model = self._model
        row = np.full((1, model.tree.num_pdfs), _NOT_SPEECH / model.settings.acoustic_scale, "f4")
        row[0, model.pdfs_of_phone(SILENCE)] = 0
        return row


def open_second_pass(model: Model, pretrained: PathArg | None) -> SecondPass | None:
    """Return a model's second pass; or None if it has no head, or its checkpoint cannot be had.

    A checkpoint that the user names must load. If it is not the head's, it writes free text only.
    """
    if (head := model.head) is None:
        if pretrained is not None:
            remedy = "leave out --pretrained, or give the model a head with `train --model`"
            raise AsrError("the model has no head, so it has no second pass", remedy)
        return None
    from wfst_asr.pretrained.whisper import load_whisper

    if pretrained is None:
        whisper = writer = _unless_unavailable(head.checkpoint)
    elif (whisper := (writer := load_whisper(pretrained))).encoder_id != head.encoder_id:
        whisper = load_whisper(head.checkpoint)
    if whisper is None or writer is None:
        return None
    encoder = whisper.encoder
    fits = max(head.layers) < encoder.num_layers
    if not (fits and head.network.dimension == len(head.layers) * encoder.width):
        raise AsrError("the model's head does not fit its checkpoint", "train the head again")
    if whisper.encoder_id != head.encoder_id:
        problem = f"the model's head was trained on another version of {head.checkpoint}"
        raise AsrError(problem, "give that version's folder with --pretrained, or use --fast")
    return SecondPass(model, head, whisper, writer)


@cache  # so that a process tries, and tells of a failure, once
def _unless_unavailable(name: str) -> "Whisper | None":
    from wfst_asr.pretrained.whisper import load_whisper

    try:
        return load_whisper(name)
    except AsrError as error:
        _log.warning("Going on with the first pass alone, as with --fast: %s", error)
        return None
