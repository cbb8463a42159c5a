"""Features of a signal that is still arriving, and where in it somebody speaks."""

import numpy as np

from wfst_asr.core.arrays import Bools, Floats
from wfst_asr.features.frontend import Features, Frontend

_SHORTEST_SPEECH = 4  # frames; anything briefer is a click


class LiveFeatures:
    """Holds samples until a whole step of frames can be made of them.

    Rounding depends on how a signal is cut. The reader chooses each step from what it has heard,
    never from what has arrived, so the sizes of the chunks cannot change a result.

    Attributes:
        samples: How many have arrived.
    """

    def __init__(self, frontend: Frontend) -> None:
        self._stream, self._shift = frontend.stream(), frontend.filterbank.frame_shift
        self._chunks: list[Floats] = []
        self._held = self.samples = 0

    def add(self, samples: Floats) -> None:
        """Take mono samples at the frontend's rate. The caller may then reuse its array."""
        if len(samples):
            self._chunks.append(samples.copy())
            self._held += len(samples)
            self.samples += len(samples)

    def take(self, frames: int) -> Features | None:
        """Return the features that this many frames of samples complete, if they have arrived."""
        if self._held < (count := frames * self._shift):
            return None
        samples = self._chunks[0] if len(self._chunks) == 1 else np.concatenate(self._chunks)
        self._held -= count
        self._chunks = [samples[count:]] if self._held else []
        return self._stream.feed(samples[:count])

    def loosen(self) -> None:
        """As `FeatureStream.loosen`."""
        self._stream.loosen()

    def rest(self) -> Features:
        """End the signal, and return every frame not yet taken."""
        return self._stream.feed(np.concatenate([np.zeros(0, np.float32), *self._chunks]), True)


class Activity:
    """Follows speech and quiet, frame by frame.

    Attributes:
        speech: Frames of speech so far.
        quiet: Frames since the last of them.
        gap: The length of the quiet after which speech last resumed.
    """

    def __init__(self) -> None:
        self.speech = self.quiet = self.gap = self._run = 0

    def hear(self, loud: Bools, background: Floats, gap: int) -> int | None:
        """Take the next frames; return the one at which speech resumes after `gap` quiet ones.

        `background` is as in `Scored`. A frame is speech if it is loud and speech in general
        explains it better than silence does, which stands for noise too.
        """
        resumed = None
        for frame, voiced in enumerate((loud & (background[:, 0] > background[:, 1])).tolist()):
            self._run = self._run + 1 if voiced else 0
            self.quiet += 1
            if self._run >= _SHORTEST_SPEECH:
                if self.speech and self.quiet - self._run >= gap:
                    resumed, self.gap = frame + 1 - self._run, self.quiet - self._run
                self.speech, self.quiet = self.speech + 1, 0
        return resumed


def joined(parts: list[Features]) -> Features:
    """Return consecutive features as one."""
    return Features(*map(np.concatenate, zip(*parts, strict=True)))
