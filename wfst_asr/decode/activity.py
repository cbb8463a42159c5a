"""Voice activity: where in a signal somebody speaks."""

import numpy as np

from wfst_asr.core.arrays import Bools, Indices

SHORTEST_SPEECH = 0.04
"""Seconds. Anything briefer is a click."""

_MARGIN, _SHORTEST_GAP = 0.24, 0.3  # seconds kept beside speech, and the least worth leaving out


def runs_of(flags: Bools) -> Indices:
    """Return (N, 2) the first index of each run of true values, and the index after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def speech_regions(voiced: Bools, frame_rate: float) -> Bools:
    """Return the frames that hold speech or lie near enough to hold its soft edges."""
    runs = runs_of(voiced)
    runs = runs[runs[:, 1] - runs[:, 0] >= SHORTEST_SPEECH * frame_rate]
    margin, regions, reached = round(_MARGIN * frame_rate), np.zeros(len(voiced), bool), -np.inf
    for first, end in (runs + np.array([-margin, margin])).tolist():
        joined = first - reached < _SHORTEST_GAP * frame_rate
        regions[int(reached) - margin if joined else max(first, 0) : end] = True
        reached = end
    return regions


class VoiceActivity:
    """Follows speech and quiet as frames arrive.

    Attributes:
        speech: Seconds of speech so far.
        quiet: Seconds since the last of it.
    """

    def __init__(self, frame_rate: float) -> None:
        self._step, self._shortest = 1 / frame_rate, SHORTEST_SPEECH * frame_rate
        self.speech = self.quiet = 0.0
        self._run = 0

    def feed(self, voiced: Bools) -> None:
        """Take the next frames' `Scored.voiced`."""
        for frame in voiced.tolist():
            self._run = self._run + 1 if frame else 0
            self.quiet += self._step
            if self._run >= self._shortest:
                self.speech, self.quiet = self.speech + self._step, 0.0
