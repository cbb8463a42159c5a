"""Removing noise, level and channel from mel powers, over a whole clip or causally.

Frames count by how far they rise above the noise floor, so silence does not move the means.
The level is always removed. The spectral shape is removed by degrees as speech accumulates,
because the mean spectrum of one short word describes the word and not the channel.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles, Floats, frozen
from wfst_asr.core.jit import arithmetic_kernel

LOOKAHEAD = 8
"""Frames by which the causal form runs behind its input."""

_DECIBEL = np.log(10) / 10
_QUIETEST = 1e-2  # added to each band: far below the rounding noise of 16-bit audio
_NOISE_BLOCK, _NOISE_BLOCKS = 25, 6  # the noise floor is the minimum over 1.5 s
_OVERSUBTRACTION, _LEAST_GAIN = 2.0, 0.15
_ASSUMED_HEADROOM, _ASSUMED_FRAMES = 20 * _DECIBEL, 3.0  # the level until speech is heard
_SHAPE_FRAMES = 60.0  # speech frames at which half of the channel's shape is removed
_RETENTION = 1 - 1 / 3000  # the causal form forgets with a time constant of 30 s
_AUDIBLE = 30 * _DECIBEL


class Norm(NamedTuple):
    """What to normalise to, and how hard.

    Attributes:
        usual: (bands,) the `speech_shape` to expect.
        depth: Decibels from the level of speech down to the floor under each band.
        denoise: Whether steady noise is subtracted. That costs a little on clean speech.
        reshape: Whether a clip's departure from the usual shape is removed.
    """

    usual: Floats
    depth: float = 52.0
    denoise: bool = True
    reshape: bool = True


class Normalised(NamedTuple):
    """Log powers (T, bands), and whether each frame is loud enough that it might be speech."""

    values: Floats
    loud: Bools


@arithmetic_kernel
def _suppress(
    power: Floats, frame: int, smooth: Floats, minima: Floats, clean: Floats, floor: Floats
) -> None:
    # `minima` is a ring of each block's minimum, and its last row is the minimum over the ring.
    # The last column of `smooth` and `minima` follows the sum of the bands.
    f32, bands = np.float32, power.shape[1]
    for t in range(len(power)):
        block = (frame + t) // _NOISE_BLOCK % _NOISE_BLOCKS
        if (frame + t) % _NOISE_BLOCK == 0:
            for band in range(bands + 1):
                minima[block, band] = minima[_NOISE_BLOCKS, band] = 3e38
                for other in range(_NOISE_BLOCKS):
                    minima[_NOISE_BLOCKS, band] = min(minima[-1, band], minima[other, band])
        recent, noise = minima[block], minima[_NOISE_BLOCKS]
        fresh, total = max(f32(0.4), f32(1 / (frame + t + 1))), f32(0)
        for band in range(bands):
            smooth[band] += fresh * (power[t, band] + f32(_QUIETEST) - smooth[band])
            total += smooth[band]
        smooth[bands] = total
        for band in range(bands + 1):
            recent[band] = min(recent[band], smooth[band])
            noise[band] = min(noise[band], smooth[band])
        for band in range(bands):
            reduced = power[t, band] - f32(_OVERSUBTRACTION) * noise[band]
            clean[t, band] = max(reduced, f32(_LEAST_GAIN) * power[t, band]) + f32(_QUIETEST)
        floor[t] = noise[bands]


@arithmetic_kernel
def _leaky_sums(values: Doubles, carried: Doubles) -> None:
    for t in range(len(values)):
        for column in range(len(carried)):
            carried[column] = _RETENTION * carried[column] + values[t, column]
            values[t, column] = carried[column]


class _Heard(NamedTuple):
    clean: Floats  # (T, bands) power less noise
    energy: Floats  # (T,) log of its sum
    floor: Floats  # (T,) log energy of the noise
    weight: Floats  # (T,) how much each frame counts as speech

    def sums(self) -> Doubles:
        weight = self.weight.astype(np.float64)
        return np.column_stack([weight, weight * weight, weight * self.energy])


class _NoiseTracker:
    def __init__(self, bands: int, denoise: bool) -> None:
        self._frame, self._denoise = 0, denoise
        self._smooth = np.zeros(bands + 1, np.float32)
        self._minima = np.full((_NOISE_BLOCKS + 1, bands + 1), 3e38, np.float32)

    def hear(self, power: Floats) -> _Heard:
        clean, floor = np.empty(power.shape, np.float32), np.empty(len(power), np.float32)
        _suppress(frozen(power, np.float32), self._frame, self._smooth, self._minima, clean, floor)
        self._frame += len(power)
        energy = np.einsum("ij->i", clean)
        weight = np.maximum(np.cbrt(energy) - np.cbrt(floor), 0)
        clean = clean if self._denoise else power + np.float32(_QUIETEST)
        return _Heard(clean, np.log(energy), np.log(floor), weight)


def _level(sums: Doubles, floor: Floats) -> Doubles:
    assumed = floor + _ASSUMED_HEADROOM
    trust = _ASSUMED_FRAMES * np.exp(assumed / 3)
    return (sums[..., 2] + trust * assumed) / (sums[..., 0] + trust)


def _masked_log(clean: Floats, level: Doubles, norm: Norm) -> Floats:
    return np.log(clean + np.exp(level - norm.depth * _DECIBEL).astype(np.float32)[..., None])


def _shape(sums: Doubles, spectra: np.ndarray) -> tuple[Doubles, Doubles]:
    """Return the shape of log powers whose weighted sum is given, and the frames it is worth."""
    total = sums[..., :1] + 1e-20
    return (spectra - sums[..., 2:]) / total, total**2 / (sums[..., 1:2] + 1e-30)


def _believed(shape: Doubles, frames: Doubles, usual: Floats) -> Doubles:
    return usual + frames / (frames + _SHAPE_FRAMES) * (shape - usual)


def _offset(sums: Doubles, spectra: np.ndarray, level: Doubles, norm: Norm) -> Floats:
    """What to subtract from masked log powers, given their weighted sum `spectra`."""
    shape = _believed(*_shape(sums, spectra), norm.usual) if norm.reshape else norm.usual
    return (level[..., None] + shape).astype(np.float32)


def _loud(heard: _Heard, level: Doubles) -> Bools:
    return (heard.weight > 0) & (heard.energy > level - _AUDIBLE)


def _survey(power: Floats, norm: Norm) -> tuple[_Heard, Doubles, Doubles, Floats]:
    tracker = _NoiseTracker(power.shape[1], norm.denoise)
    tracker.hear(power[: _NOISE_BLOCK * _NOISE_BLOCKS][::-1])  # know the floor from the first frame
    heard = tracker.hear(power)
    sums = heard.sums().sum(axis=0)
    level = _level(sums, heard.floor.mean())
    return heard, sums, level, _masked_log(heard.clean, level, norm)


def speech_shape(power: Floats) -> Floats:
    """Return a clip's mean log spectrum of speech, relative to its level."""
    heard, sums, _, logs = _survey(power, Norm(power[0] * 0))
    return _shape(sums, heard.weight @ logs)[0].astype(np.float32)


def common_shape(powers: Iterable[Floats], norm: Norm) -> Floats:
    """Return the `speech_shape` of many clips, which is near the usual one if they say little."""
    weighted, total = np.zeros(len(norm.usual)), np.full(1, 1e-9)
    for power in filter(len, powers):
        heard, sums, _, logs = _survey(power, norm)
        shape, frames = _shape(sums, heard.weight @ logs)
        weighted, total = weighted + frames * shape, total + frames
    return _believed(weighted / total, total, norm.usual).astype(np.float32)


def normalise(power: Floats, norm: Norm) -> Normalised:
    """Normalise (T, bands) powers, T > 0, by the whole clip."""
    heard, sums, level, logs = _survey(power, norm)
    logs -= _offset(sums, heard.weight @ logs, level, norm)
    return Normalised(logs, _loud(heard, level))


class CausalNormaliser:
    """`normalise` from the past and LOOKAHEAD frames of the future, in constant memory."""

    def __init__(self, norm: Norm) -> None:
        self._norm, usual = norm, norm.usual
        self._tracker = _NoiseTracker(len(usual), norm.denoise)
        self._sums, self._spectra = np.zeros(3), np.zeros(len(usual))
        self._waiting = self._tracker.hear(np.empty((0, len(usual)), np.float32))
        self._level, self._offset = np.zeros(1), np.zeros((1, len(usual)), np.float32)

    def loosen(self) -> None:
        """Make all that has been heard count as one frame, since another voice may be next."""
        kept = 1 / max(_shape(self._sums, self._spectra)[1].item(), 1)
        self._sums *= kept
        self._spectra *= kept

    def feed(self, power: Floats, last: bool = False) -> Normalised:
        """Take the next frames and return those that are now complete; all of them if `last`."""
        heard = self._tracker.hear(power)
        sums = heard.sums()
        _leaky_sums(sums, self._sums)
        level = _level(sums, heard.floor)
        logs = _masked_log(heard.clean, level, self._norm)
        spectra = (heard.weight[:, None] * logs).astype(np.float64)
        _leaky_sums(spectra, self._spectra)
        offset = np.concatenate([self._offset, _offset(sums, spectra, level, self._norm)])
        level = np.concatenate([self._level, level])
        self._level, self._offset = level[-1:], offset[-1:]

        delayed = len(self._waiting.clean)
        heard = _Heard(*map(np.concatenate, zip(self._waiting, heard, strict=True)))
        ready = len(heard.clean) if last else max(0, len(heard.clean) - LOOKAHEAD)
        self._waiting = _Heard(*(column[ready:] for column in heard))
        heard = _Heard(*(column[:ready] for column in heard))
        ahead = np.minimum(np.arange(ready) + (LOOKAHEAD + 1 - delayed), len(power))
        values = _masked_log(heard.clean, level[ahead], self._norm) - offset[ahead]
        return Normalised(values, _loud(heard, level[ahead]))
