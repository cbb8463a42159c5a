"""Removing noise, level and channel from mel powers, over a whole clip or causally.

Frames count by how far they rise above the noise floor, so silence does not move the means.
The level is always removed. The spectral shape is removed by degrees as speech accumulates,
because the mean spectrum of one short word describes the word and not the channel.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles, Floats, Ints, frozen
from wfst_asr.core.jit import arithmetic_kernel

LOOKAHEAD = 8
"""Frames by which the causal form runs behind its input."""

_DECIBEL = np.log(10) / 10
_QUIETEST = 1e-2  # added to each band: far below the rounding noise of 16-bit audio
_NOISE_BLOCK, _NOISE_BLOCKS = 25, 6  # the noise floor is the minimum over 1.5 s
_OVERSUBTRACTION, _LEAST_GAIN = 2.0, 0.15
_DROPOUT_FRAMES = 3  # a frame of digital silence, and those that overlap it
_TONE, _TONE_BANDS = 30.0, 3  # a steady band this many times above those this far off is a tone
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
    power: Floats, counts: Ints, smooth: Floats, minima: Floats, clean: Floats, floor: Floats
) -> None:
    # `minima` is a ring of each block's minimum, and its last row is the minimum over the ring.
    # The last column of `smooth` and `minima` follows the sum of the bands that hold no tone.
    # `counts` has the frames tracked so far, and those that a dropout has still to pass.
    f32, bands = np.float32, power.shape[1]
    noise = minima[_NOISE_BLOCKS]
    for t in range(len(power)):
        total = f32(0)
        for band in range(bands):
            total += power[t, band]
        counts[1] = _DROPOUT_FRAMES if total < f32(_QUIETEST) * bands else max(counts[1] - 1, 0)
        if counts[1] and counts[0] < _DROPOUT_FRAMES:  # all so far overlapped these zeros
            counts[0] = 0
            minima[:] = 3e38
        if counts[1]:  # zeros say nothing of the noise, nor do the frames that overlap them
            for band in range(bands):
                clean[t, band] = f32(_LEAST_GAIN) * power[t, band] + f32(_QUIETEST)
            floor[t] = noise[bands] if counts[0] else total + f32(_QUIETEST) * bands
            continue
        frame = counts[0]
        counts[0] += 1
        recent = minima[frame // _NOISE_BLOCK % _NOISE_BLOCKS]
        if frame % _NOISE_BLOCK == 0:
            for band in range(bands + 1):
                recent[band] = noise[band] = 3e38
                for other in range(_NOISE_BLOCKS):
                    noise[band] = min(noise[band], minima[other, band])
        fresh, total = max(f32(0.4), f32(1 / (frame + 1))), f32(0)
        for band in range(bands):
            smooth[band] += fresh * (power[t, band] + f32(_QUIETEST) - smooth[band])
            recent[band] = min(recent[band], smooth[band])
            noise[band] = min(noise[band], smooth[band])
            reduced = power[t, band] - f32(_OVERSUBTRACTION) * noise[band]
            clean[t, band] = max(reduced, f32(_LEAST_GAIN) * power[t, band]) + f32(_QUIETEST)
        for band in range(bands):
            below, above = abs(band - _TONE_BANDS), min(band + _TONE_BANDS, bands - 1)
            below = min(below, bands - 1)
            if noise[band] > f32(_TONE) * max(noise[below], noise[above]):
                # What subtraction leaves of a tone would still drown the speech.
                around = f32(0.5) * (clean[t, below] + clean[t, above])
                clean[t, band] = max(power[t, band] - f32(_OVERSUBTRACTION) * noise[band], around)
            else:
                total += smooth[band]
        smooth[bands] = total
        recent[bands], noise[bands] = min(recent[bands], total), min(noise[bands], total)
        floor[t] = noise[bands]


@arithmetic_kernel
def _leaky_sums(values: Doubles, carried: Doubles) -> None:
    for t in range(len(values)):
        for column in range(len(carried)):
            carried[column] = _RETENTION * carried[column] + values[t, column]
            values[t, column] = carried[column]


class _Denoised(NamedTuple):
    clean: Floats  # (T, bands) power less noise
    energy: Floats  # (T,) log of its sum
    floor: Floats  # (T,) log energy of the noise
    weight: Floats  # (T,) how much each frame counts as speech

    def sums(self) -> Doubles:
        weight = self.weight.astype(np.float64)
        return np.column_stack([weight, weight * weight, weight * self.energy])


class _NoiseTracker:
    def __init__(self, bands: int, denoise: bool) -> None:
        self._counts, self._denoise = np.zeros(2, np.int32), denoise
        self._smooth = np.zeros(bands + 1, np.float32)
        self._minima = np.full((_NOISE_BLOCKS + 1, bands + 1), 3e38, np.float32)

    def feed(self, power: Floats) -> _Denoised:
        clean, floor = np.empty(power.shape, np.float32), np.empty(len(power), np.float32)
        _suppress(frozen(power, np.float32), self._counts, self._smooth, self._minima, clean, floor)
        energy = np.einsum("ij->i", clean)
        weight = np.maximum(np.cbrt(energy) - np.cbrt(floor), 0)
        clean = clean if self._denoise else power + np.float32(_QUIETEST)
        return _Denoised(clean, np.log(energy), np.log(floor), weight)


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


def _loud(denoised: _Denoised, level: Doubles) -> Bools:
    return (denoised.weight > 0) & (denoised.energy > level - _AUDIBLE)


def _survey(power: Floats, norm: Norm) -> tuple[_Denoised, Doubles, Doubles, Floats]:
    tracker = _NoiseTracker(power.shape[1], norm.denoise)
    live = np.einsum("ij->i", power) >= _QUIETEST * power.shape[1]
    opening = power[min(live.argmax() + _DROPOUT_FRAMES * (not live[0]), len(power) - 1) :]
    tracker.feed(opening[: _NOISE_BLOCK * _NOISE_BLOCKS][::-1])  # know the floor from the start
    denoised = tracker.feed(power)
    sums = denoised.sums().sum(axis=0)
    level = _level(sums, denoised.floor.mean())
    return denoised, sums, level, _masked_log(denoised.clean, level, norm)


def speech_shape(power: Floats) -> Floats:
    """Return a clip's mean log spectrum of speech, relative to its level."""
    denoised, sums, _, logs = _survey(power, Norm(power[0] * 0))
    return _shape(sums, denoised.weight @ logs)[0].astype(np.float32)


def common_shape(powers: Iterable[Floats], norm: Norm) -> Floats:
    """Return the `speech_shape` of many clips, which is near the usual one if they say little."""
    weighted, total = np.zeros(len(norm.usual)), np.full(1, 1e-9)
    for power in filter(len, powers):
        denoised, sums, _, logs = _survey(power, norm)
        shape, frames = _shape(sums, denoised.weight @ logs)
        weighted, total = weighted + frames * shape, total + frames
    return _believed(weighted / total, total, norm.usual).astype(np.float32)


def normalise(power: Floats, norm: Norm) -> Normalised:
    """Normalise (T, bands) powers, T > 0, by the whole clip."""
    denoised, sums, level, logs = _survey(power, norm)
    logs -= _offset(sums, denoised.weight @ logs, level, norm)
    return Normalised(logs, _loud(denoised, level))


class CausalNormaliser:
    """`normalise` from the past and LOOKAHEAD frames of the future, in constant memory."""

    def __init__(self, norm: Norm) -> None:
        self._norm, usual = norm, norm.usual
        self._tracker = _NoiseTracker(len(usual), norm.denoise)
        self._sums, self._spectra = np.zeros(3), np.zeros(len(usual))
        self._waiting = self._tracker.feed(np.empty((0, len(usual)), np.float32))
        self._level, self._offset = np.zeros(1), np.zeros((1, len(usual)), np.float32)

    def feed(self, power: Floats, last: bool = False) -> Normalised:
        """Take the next frames and return those that are now complete; all of them if `last`."""
        denoised = self._tracker.feed(power)
        sums = denoised.sums()
        _leaky_sums(sums, self._sums)
        level = _level(sums, denoised.floor)
        logs = _masked_log(denoised.clean, level, self._norm)
        spectra = (denoised.weight[:, None] * logs).astype(np.float64)
        _leaky_sums(spectra, self._spectra)
        offset = np.concatenate([self._offset, _offset(sums, spectra, level, self._norm)])
        level = np.concatenate([self._level, level])
        self._level, self._offset = level[-1:], offset[-1:]

        delayed = len(self._waiting.clean)
        denoised = _Denoised(*map(np.concatenate, zip(self._waiting, denoised, strict=True)))
        ready = len(denoised.clean) if last else max(0, len(denoised.clean) - LOOKAHEAD)
        self._waiting = _Denoised(*(column[ready:] for column in denoised))
        denoised = _Denoised(*(column[:ready] for column in denoised))
        ahead = np.minimum(np.arange(ready) + (LOOKAHEAD + 1 - delayed), len(power))
        values = _masked_log(denoised.clean, level[ahead], self._norm) - offset[ahead]
        return Normalised(values, _loud(denoised, level[ahead]))
