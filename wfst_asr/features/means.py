"""Plain cepstral mean normalisation, which models from other toolkits were trained with."""

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles, Floats

USUAL_SPREAD = 15.0
"""Roughly, the standard deviation of a liftered cepstral coefficient."""

_SPEECH_SHARE = 0.7  # of the frames in a usual training utterance
_ASSUMED_FRAMES = 20.0  # how much speech the first guess at its mean is worth
_MEMORY = 3000  # frames of speech, and of quiet, after which older ones start to fade


def sums_of(cepstra: Floats) -> Doubles:
    """Return (3, C): the count, sum and sum of squares of each coefficient. These add up."""
    values = cepstra.astype(np.float64)
    return np.array([np.full(values.shape[1], len(values)), values.sum(0), (values**2).sum(0)])


def shift_and_scale(sums: Doubles, *, variance: bool) -> tuple[Doubles, Doubles]:
    """Return what to subtract and then multiply by, for zero mean and perhaps unit variance."""
    count = np.maximum(sums[..., 0, :], 1)
    mean = sums[..., 1, :] / count
    spread = np.maximum(sums[..., 2, :] / count - mean**2, 1e-2)
    return mean, spread**-0.5 if variance else np.ones_like(mean)


class RunningMeans:
    """The causal form. Speech and quiet are averaged apart, so a long wait does not move the mean.

    Until it is heard, speech is taken to lie `contrast` (C,) above the quiet.
    """

    def __init__(self, contrast: Floats, *, variance: bool) -> None:
        self._contrast, self._variance = contrast, variance
        self._sums = np.zeros((2, 3, len(contrast)))  # of quiet and of speech

    def feed(self, cepstra: Floats, loud: Bools) -> Floats:
        """Return these frames, each normalised by the frames up to it."""
        if not len(cepstra):
            return cepstra
        powers = cepstra[:, None, :].astype(np.float64) ** np.arange(3)[:, None]
        member = np.column_stack([~loud, loud])[:, :, None, None]
        sums = self._sums + np.cumsum(member * powers[:, None], axis=0)
        self._sums = sums[-1] * np.minimum(1, _MEMORY / np.maximum(sums[-1, :, :1], 1))
        quiet, speech = sums[:, 0], sums[:, 1]
        unheard = self._around(speech[:, 1] / np.maximum(speech[:, 0], 1) - self._contrast)
        quiet = np.where(quiet[:, :1] > 0, quiet / np.maximum(quiet[:, :1], 1), unheard)
        speech = speech + _ASSUMED_FRAMES * self._around(quiet[:, 1] + self._contrast)
        blend = _SPEECH_SHARE * speech / speech[:, :1] + (1 - _SPEECH_SHARE) * quiet
        shift, scale = shift_and_scale(blend, variance=self._variance)
        return ((cepstra - shift) * scale).astype(np.float32)

    @staticmethod
    def _around(means: Doubles) -> Doubles:
        """The sums of one frame that has each mean, and the usual spread."""
        return np.stack([np.ones_like(means), means, means**2 + USUAL_SPREAD**2], axis=1)
