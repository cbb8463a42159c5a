"""From samples to scores, as a signal arrives."""

from typing import Protocol

import numpy as np

from wfst_asr.core.arrays import Bools, Floats
from wfst_asr.decode.acoustics import Acoustics, Scored
from wfst_asr.features.frontend import Features, FeatureStream, Frontend


class Scorer(Protocol):
    """Scores one signal as it arrives.

    Attributes:
        frame_rate: Frames a second.
    """

    frame_rate: float

    def feed(self, samples: Floats, last: bool) -> Scored:
        """Take mono samples at the model's rate, and return the frames that are now complete.

        `last` ends a stretch, whose frames are then all returned. Another stretch may follow.
        """


class ModelScorer:
    """Scores with a model's own front end and emissions.

    A stretch that comes in one piece is normalised as a whole, and any other causally.
    """

    def __init__(self, frontend: Frontend, acoustics: Acoustics, *, keep: bool = True) -> None:
        """Without `keep`, features are not kept for `rescored`, and memory stays constant."""
        self._frontend, self._acoustics, self._keep = frontend, acoustics, keep
        self.frame_rate = frontend.frame_rate
        self._left_over = np.empty(0, np.float32)  # so that frames stay evenly spaced across a cut
        self._begin_stretch()

    def _begin_stretch(self) -> None:
        self._stream: FeatureStream | None = None
        self._score = self._acoustics.open()

    def feed(self, samples: Floats, last: bool) -> Scored:
        if len(self._left_over):
            samples, self._left_over = np.concatenate([self._left_over, samples]), samples[:0]
        if self._stream is None or not self._keep:
            self._features: list[Features] = []
        if self._stream is None:
            self._stream = None if last else self._frontend.stream()
        if self._stream is None:
            bank = self._frontend.filterbank
            self._features.append(self._frontend.features(samples))
            self._left_over = samples[bank.count_frames(len(samples)) * bank.frame_shift :]
        else:
            self._features.append(self._stream.feed(samples, last))
        scored = self._score(self._features[-1], last)
        if last:
            self._begin_stretch()
        return scored

    def rescored(self, acoustics: Acoustics, chosen: Bools) -> Scored:
        """Score the chosen frames of the latest stretch again, for other pdfs."""
        features = Features(*map(np.concatenate, zip(*self._features, strict=True)))
        return acoustics.score_some(features, chosen)


class SampleQueue:
    """Holds a live signal's samples until a whole step of them has arrived.

    Rounding depends on how a signal is cut. The reader chooses each step from what it has heard,
    never from what has arrived, so the sizes of the chunks cannot change a result.
    """

    def __init__(self, frontend: Frontend, origin: float = 0.0) -> None:
        self._frontend, self._origin = frontend, origin
        self._chunks: list[Floats] = []
        self._arrived = self._taken = 0

    @property
    def arrived(self) -> float:
        """The time up to which samples have been added."""
        return self._origin + self._arrived / self._frontend.sample_rate

    @property
    def taken(self) -> float:
        """The time up to which they have been taken."""
        return self._origin + self._taken / self._frontend.sample_rate

    def add(self, samples: Floats) -> None:
        """Take mono samples at the model's rate. The caller may then reuse its array."""
        if len(samples):
            self._chunks.append(samples.copy())
            self._arrived += len(samples)

    def take(self, seconds: float) -> Floats | None:
        """Return the samples of about this long, in whole frames, if they have arrived."""
        count = round(seconds * self._frontend.frame_rate) * self._frontend.filterbank.frame_shift
        if self._arrived - self._taken < count:
            return None
        samples = self._chunks[0] if len(self._chunks) == 1 else np.concatenate(self._chunks)
        self._taken += count
        self._chunks = [samples[count:]] if len(samples) > count else []
        return samples[:count].copy()

    def rest(self) -> Floats:
        """Return all that has not been taken."""
        samples = np.concatenate([np.zeros(0, np.float32), *self._chunks])
        self._chunks, self._taken = [], self._arrived
        return samples
