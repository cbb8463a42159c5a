"""Scoring features for a graph's pdfs, along with silence and speech in general."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Bools, Floats, Indices, Ints
from wfst_asr.core.phones import SILENCE
from wfst_asr.emissions.base import Contextual
from wfst_asr.features.frontend import Features
from wfst_asr.model.model import Model

_QUIET_FRAMES = 8  # with a stride, a block of this many that has no loud one is scored only once


class Scored(NamedTuple):
    """Scores of T frames.

    Attributes:
        scores: (R, K or more) log-likelihoods, a column for each pdf that was asked for.
        rows: (T,) the row that scores each frame.
        background: (T, 2) log-likelihoods of speech in general, and of the best state of silence.
        loud: (T,) whether each frame rises far enough above the noise to be speech.
    """

    scores: Floats
    rows: Indices
    background: Floats
    loud: Bools

    @property
    def voiced(self) -> Bools:
        """(T,) whether each frame is more like speech than like silence, which covers noise."""
        return self.loud & (self.background[:, 0] > self.background[:, 1])


class Acoustics:
    """Scores some of a model's pdfs. It does not change, so threads may share it.

    With `any_silence`, each state of silence scores as the best of them. Otherwise a grammar gains
    by inserting words into a long noisy pause, just to pass through those states again.
    """

    def __init__(
        self, model: Model, pdfs: Ints, *, stride: int = 1, any_silence: bool = False
    ) -> None:
        background = np.append(model.garbage_pdf, model.pdfs_of_phone(SILENCE))
        self._pdfs = np.concatenate([pdfs, background[~np.isin(background, pdfs)]])
        self._columns = (background[:, None] == self._pdfs).argmax(axis=1)
        self._bonus, self._stride = np.float32(model.settings.garbage_bonus), stride
        self._any_silence = any_silence
        if isinstance(model.emissions, Contextual):
            self._step, self._streams = model.emissions.step, model.emissions.streams(self._pdfs)
        else:
            self._step, self._scorer = 0, model.emissions.scorer(self._pdfs)

    def open(self) -> Callable[[Features, bool], Scored]:
        """Return a function of one signal's next features and of whether they are its last.

        Emissions that look ahead return fewer frames than they were given, until the last call.
        """
        if not self._step:
            return lambda features, _: self.score_some(features, None)
        stream, owed = self._streams(), np.zeros(0, bool)

        def score(features: Features, last: bool) -> Scored:
            nonlocal owed
            scores = stream(features.values, last)
            loud, owed = np.split(np.append(owed, features.loud), [len(scores) * self._step])
            return self._package(scores, np.arange(len(loud)) // self._step, loud)

        return score

    def score_some(self, features: Features, chosen: Bools | None) -> Scored:
        """Score the chosen frames of a whole stretch, or all of them."""
        frames = np.arange(len(features.loud)) if chosen is None else np.flatnonzero(chosen)
        if self._step:
            scores, rows, background, loud = self.open()(features, True)
            return Scored(scores, rows[frames], background[frames], loud[frames])
        sources = frames
        if self._stride > 1 and len(frames):
            blocks = np.arange(0, len(features.loud), _QUIET_FRAMES)
            loud = np.logical_or.reduceat(features.loud, blocks)[frames // _QUIET_FRAMES]
            sources = frames - frames % np.where(loud, self._stride, _QUIET_FRAMES)
        opens_row = np.append(True, sources[1:] != sources[:-1])[: len(frames)]
        scores = self._scorer(features.values[sources[opens_row]])
        return self._package(scores, np.cumsum(opens_row) - 1, features.loud[frames])

    def select(self, scores: Floats, rows: Indices) -> Scored:
        """Take the scores from a matrix that has a column for each of the model's pdfs."""
        return self._package(scores.take(self._pdfs, axis=1), rows, np.ones(len(rows), bool))

    def _package(self, scores: Floats, rows: Indices, loud: Bools) -> Scored:
        background = scores[:, self._columns]
        background[:, 1] = background[:, 1:].max(axis=1)
        if self._any_silence:
            scores[:, self._columns[1:]] = background[:, 1:2]
        scores[:, self._columns[0]] += self._bonus
        return Scored(scores, rows, background[rows, :2], loud)
