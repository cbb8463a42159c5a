"""Making samples sound as they would in other rooms, in noise, and on other devices.

`distort` does the like on mel powers, which is cheaper, but a pretrained encoder needs samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy import fft
from numpy.random import Generator

from wfst_asr.core.arrays import Floats

RATE = 16000
_LOUDEST_FRAME = 2048
_LONGEST_RESPONSE = RATE


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Recordings to draw on, at RATE. Rooms and noises are also made up, so there need be none.

    Attributes:
        rooms: Impulse responses.
        noises: Recordings without speech.
        voices: Speech, from which the babble of a crowd is made.
        reverberation, noise, narrow_band: The share of clips that get each.
        decibels: The range of the ratio of the loudest speech to the loudest noise.
    """

    rooms: Sequence[Floats] = ()
    noises: Sequence[Floats] = ()
    voices: Sequence[Floats] = ()
    reverberation: float = 0.4
    noise: float = 0.65
    narrow_band: float = 0.22
    decibels: tuple[float, float] = (2.0, 30.0)

    def __call__(self, samples: Floats, rng: Generator) -> Floats:
        """Return as many samples, with each sound still in its place."""
        if rng.random() < self.reverberation:
            samples = _convolved(samples, self._room(rng))
        if rng.random() < self.noise:
            noise = self.background(len(samples), rng)
            ratio = 10 ** (rng.uniform(*self.decibels) / 10)
            samples = samples + noise * np.float32(
                (loudest(samples) / loudest(noise) / ratio) ** 0.5
            )
        return self._recorded(samples, rng)

    def background(self, length: int, rng: Generator) -> Floats:
        """Return one to three noises together."""
        total = np.zeros(length, np.float32)
        for index in range(rng.integers(1, 4)):
            kind = rng.random()
            if kind < 0.45 and self.noises:
                part = _looped(self.noises, length, rng)
            elif 0.45 <= kind < 0.53 and self.voices:  # played backwards, so they hold no word
                voices = [
                    _looped(self.voices, length, rng)[::-1] for _ in range(rng.integers(3, 7))
                ]
                part = np.sum([voice / np.float32(loudest(voice) ** 0.5) for voice in voices], 0)
            elif kind < 0.7:
                part = _filtered(rng.standard_normal(length, np.float32), 12, rng)
            elif kind < 0.95:
                part = _clatter(length, rng)
            else:
                part = _tone(length, 50 * 140 ** rng.random())
            quieter = 10 ** (rng.uniform(-20, 0) / 10) if index else 1
            total += part * np.float32((quieter / loudest(part)) ** 0.5)
        return total

    def _room(self, rng: Generator) -> Floats:
        if self.rooms and rng.random() < 0.6:
            recorded = self.rooms[int(rng.integers(len(self.rooms)))]
            onset = int(np.argmax(np.abs(recorded) > 0.5 * np.abs(recorded).max()))
            response = recorded[onset : onset + _LONGEST_RESPONSE].copy()
            response *= _decay(len(response), rng.uniform(0.6, 4))  # halls become smaller rooms
        else:
            seconds = rng.uniform(0.15, 0.9)
            response = _filtered(rng.standard_normal(int(seconds * RATE), np.float32), 3, rng)
            response *= _decay(len(response), seconds)
        response /= np.linalg.norm(response) + 1e-9
        response[0] += np.copysign(10 ** (rng.uniform(-10, 10) / 20), response[0])  # direct sound
        return response

    def _recorded(self, samples: Floats, rng: Generator) -> Floats:
        """Pass sound through a microphone, and perhaps a telephone line."""
        length = len(samples)
        if rng.random() < 0.6:
            samples = _filtered(samples, rng.uniform(0, 6), rng, low_cut=rng.uniform(20, 320))
        samples = samples / np.float32(np.abs(samples).max() + 1e-9)
        if rng.random() < 0.05:
            samples = np.clip(samples * np.float32(rng.uniform(1, 4)), -1, 1)
        narrow = rng.random() < self.narrow_band
        rate = 8000 if narrow else int(rng.choice([11025, 12000, 14000, *[RATE] * 20]))
        samples = soxr.resample(samples, RATE, rate) if rate < RATE else samples
        if narrow and rng.random() < 0.3:  # the mu-law's eight bits
            steps = np.rint(np.log1p(255 * np.abs(samples)) * (127 / np.log(256)))
            samples = np.sign(samples) * np.expm1(steps * (np.log(256) / 127)) / 255
        elif rng.random() < 0.5:  # quiet speech in sixteen bits
            levels = np.float32(2 ** rng.uniform(7, 15))
            samples = np.rint(samples * levels) / levels
        samples = samples.astype(np.float32)
        samples = soxr.resample(samples, rate, RATE) if rate < RATE else samples
        return np.pad(samples[:length], (0, max(0, length - len(samples))))


def loudest(samples: Floats) -> float:
    """Return the mean power of the loudest eighth of a second."""
    squares = np.pad(np.square(samples), (0, -len(samples) % _LOUDEST_FRAME))
    return float(squares.reshape(-1, _LOUDEST_FRAME).mean(axis=1).max()) + 1e-14


def _decay(length: int, seconds: float) -> Floats:
    """Return an envelope that falls by 60 dB in `seconds`."""
    return np.exp(np.arange(length, dtype=np.float32) * np.float32(-np.log(1e3) / seconds / RATE))


def _tone(length: int, hertz: float) -> Floats:
    return np.sin(np.arange(length, dtype=np.float32) * np.float32(2 * np.pi * hertz / RATE))


def _fft_size(least: int) -> int:
    """Round up to 4 to 8 times a power of two."""
    return least + -least % (1 << max(least.bit_length() - 3, 0))


def _convolved(samples: Floats, response: Floats) -> Floats:
    size = _fft_size(len(samples) + len(response))
    return _times(samples, fft.rfft(response, size), size)


def _times(samples: Floats, spectrum: np.ndarray, size: int) -> Floats:
    return np.asarray(fft.irfft(fft.rfft(samples, size) * spectrum, size)[: len(samples)], "f4")


def _filtered(samples: Floats, decibels: float, rng: Generator, low_cut: float = 1.0) -> Floats:
    """Apply a smooth random frequency response, of about this standard deviation."""
    size = _fft_size(len(samples) + 256)
    hertz = np.linspace(1, RATE / 2, size // 2 + 1, dtype=np.float32)
    knots = 0.6 * np.cumsum(rng.standard_normal(9)) + 0.4 * rng.standard_normal(9)
    curve = np.interp(hertz, np.geomspace(300, RATE / 2 + 200, 9) - 200, knots - knots.mean())
    gain = np.exp(curve * (decibels * np.log(10) / 20)) / np.sqrt(1 + (low_cut / hertz) ** 4)
    return _times(samples, gain.astype(np.float32), size)


def _looped(recordings: Sequence[Floats], length: int, rng: Generator) -> Floats:
    recording = recordings[int(rng.integers(len(recordings)))]
    return recording.take(np.arange(length) + rng.integers(len(recording)), mode="wrap")


def _clatter(length: int, rng: Generator) -> Floats:
    """Return knocks and clinks: sudden sounds with a few resonances, which die away."""
    total = np.zeros(length, np.float32)
    for begin in rng.integers(length, size=1 + rng.poisson(length / RATE * rng.uniform(0.3, 5))):
        seconds = 0.03 * 20 ** rng.random()
        size = min(int(seconds * RATE), length - begin)
        strike = rng.standard_normal(size, np.float32) * _decay(size, seconds * rng.uniform(0.1, 1))
        for _ in range(rng.integers(5)):
            strike += _tone(size, 200 * 38 ** rng.random() ** 0.6) * np.float32(rng.exponential(2))
        total[begin : begin + size] += strike * _decay(size, seconds) * np.float32(rng.lognormal())
    return _filtered(total, 6, rng)
