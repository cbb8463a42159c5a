"""Scoring features for one graph, along with the garbage path that every sentence must beat."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats, Indices, Ints
from wfst_asr.core.phones import SILENCE
from wfst_asr.emissions.base import Contextual
from wfst_asr.features.frontend import Features
from wfst_asr.model.model import Model

QUIET_FRAMES = 8
"""With a stride, each block of this many frames that has no loud one is scored only once."""


class Scored(NamedTuple):
    """Scores of T frames.

    Attributes:
        scores: (R, K or more) log-likelihoods, a column for each of the graph's pdfs.
        rows: (T,) the row that scores each frame.
        background: (T, 2) log-likelihoods of speech in general, and of the best state of silence.
    """

    scores: Floats
    rows: Indices
    background: Floats


class Acoustics:
    """Scores the pdfs of one graph. It does not change, so threads may share it.

    With `any_silence`, each state of silence scores as the best of them. Otherwise a grammar gains
    by inserting words into a long noisy pause, just to pass through those states again.
    """

    def __init__(
        self, model: Model, pdfs: Ints, *, stride: int = 1, any_silence: bool = False
    ) -> None:
        silence = model.pdfs_of_phone(SILENCE)
        background = np.append(model.garbage_pdf, silence)
        absent = np.setdiff1d(background, pdfs)
        scored = np.concatenate([pdfs, absent])
        self._columns = (background[:, None] == scored).argmax(axis=1)
        self._bonus, self._stride = np.float32(model.settings.garbage_bonus), stride
        self._any_silence = any_silence
        if isinstance(model.emissions, Contextual):
            self._step, self._streams = model.emissions.step, model.emissions.streams(scored)
        else:
            self._step, self._scorer = 0, model.emissions.scorer(scored)

    def open(self) -> Callable[[Features, bool], Scored]:
        """Return a function of one signal's next features and of whether they are its last.

        Emissions that look ahead return fewer frames than they were given, until the last call.
        """
        if not self._step:
            return lambda features, _: self._score_frames(features)
        stream, owed = self._streams(), 0

        def score(features: Features, last: bool) -> Scored:
            nonlocal owed
            scores = stream(features.values, last)
            owed += len(features.values)
            rows = np.arange(min(owed, len(scores) * self._step)) // self._step
            owed -= len(rows)
            return self._package(scores, rows)

        return score

    def _score_frames(self, features: Features) -> Scored:
        frames = np.arange(len(features.values))
        if self._stride == 1 or not len(frames):
            return self._package(self._scorer(features.values), frames)
        block = frames // QUIET_FRAMES
        loud = np.logical_or.reduceat(features.loud, frames[::QUIET_FRAMES])[block]
        opens_row = frames % np.where(loud, self._stride, QUIET_FRAMES) == 0
        return self._package(self._scorer(features.values[opens_row]), np.cumsum(opens_row) - 1)

    def _package(self, scores: Floats, rows: Indices) -> Scored:
        background = scores[:, self._columns]
        background[:, 1] = background[:, 1:].max(axis=1)
        if self._any_silence:
            scores[:, self._columns[1:]] = background[:, 1:2]
        scores[:, self._columns[0]] += self._bonus
        return Scored(scores, rows, background[rows, :2])
