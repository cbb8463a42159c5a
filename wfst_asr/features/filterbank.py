"""Samples to the power in mel bands, frame by frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from wfst_asr.core.arrays import Doubles, Floats

_BLOCK_FRAMES = 128  # keeps the spectra in cache
_FULL_SCALE = 32768.0  # powers are those of 16-bit samples, as other toolkits' models expect
WINDOWS: dict[str, Callable[[int], NDArray[Any]]] = {
    "povey": lambda size: np.hanning(size) ** 0.85,
    "hanning": np.hanning,
    "hamming": np.hamming,
    "blackman": np.blackman,
    "rectangular": np.ones,
}


def to_mel(hertz: ArrayLike) -> Doubles:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def to_hertz(mel: ArrayLike) -> Doubles:
    return 700 * np.expm1(np.asarray(mel) / 1127)


@dataclass(frozen=True)
class Filterbank:
    """Framing and triangular mel filters. Lengths are in samples and frequencies in hertz.

    Each frame has its mean removed and is pre-emphasised, then shaped by a window. Only whole
    frames count.

    Attributes:
        window: One of WINDOWS; "povey" is a Hann window raised to the power 0.85.
        energy: Adds a last column with each frame's energy before pre-emphasis and windowing.
        least_noise: No band falls below the power of white noise of this variance, in squared
            16-bit steps. It stands in for dither.
    """

    sample_rate: int = 16000
    frame_length: int = 400
    frame_shift: int = 160
    bands: int = 40
    low: float = 60.0
    high: float = 7600.0
    preemphasis: float = 0.97
    window: str = "povey"
    energy: bool = False
    least_noise: float = 0.0

    def __post_init__(self) -> None:
        whole = self.sample_rate, self.frame_length, self.frame_shift, self.bands
        if not (
            all(isinstance(value, int) for value in whole)
            and 16 <= self.frame_shift <= self.frame_length <= 8192
            and 1 <= self.bands <= 256
            and 0 <= self.low < self.high <= self.sample_rate / 2 <= 96000
            and 0 <= self.preemphasis <= 1
            and self.window in WINDOWS
            and isinstance(self.energy, bool)
            and 0 <= self.least_noise <= 1e9
        ):
            raise ValueError("the filterbank's frames or bands are out of range")

    @cached_property
    def centres(self) -> Doubles:
        """(bands,) the frequency at which each filter peaks."""
        return to_hertz(self._edges[1:-1])

    @property
    def width(self) -> int:
        """The number of columns that `power` returns."""
        return self.bands + self.energy

    def count_frames(self, samples: int) -> int:
        return max(0, (samples - self.frame_length) // self.frame_shift + 1)

    def power(self, samples: Floats) -> Floats:
        """Return the (T, width) power of mono samples in [-1, 1]."""
        count = self.count_frames(len(samples))
        power = np.empty((count, self.width), np.float32)
        padded = np.zeros((min(count, _BLOCK_FRAMES), self._fft_size), np.float32)
        for begin in range(0, count, _BLOCK_FRAMES):
            size = min(_BLOCK_FRAMES, count - begin)
            reach = (size - 1) * self.frame_shift + self.frame_length
            piece = samples[begin * self.frame_shift :][:reach]
            emphasised = piece.copy()
            emphasised[1:] -= np.float32(self.preemphasis) * piece[:-1]
            frames = self._frames(piece, size)
            means = np.einsum("ij->i", frames) / np.float32(self.frame_length)
            offsets = means * np.float32(1 - self.preemphasis)
            shaped = padded[:size, : self.frame_length]
            np.subtract(self._frames(emphasised, size), offsets[:, None], out=shaped)
            shaped[:, 0] = frames[:, 0] * np.float32(1 - self.preemphasis) - offsets
            shaped *= self._window
            parts = np.fft.rfft(padded[:size], norm="ortho").view(np.float32)  # stays in float32
            np.square(parts, out=parts)
            np.matmul(parts, self._filters, out=power[begin : begin + size, : self.bands])
            if self.energy:
                level = (frames - means[:, None]) * np.float32(_FULL_SCALE)
                power[begin : begin + size, -1] = np.einsum("ij,ij->i", level, level)
        return np.maximum(power, self._floor, out=power) if self.least_noise else power

    def _frames(self, samples: Floats, count: int) -> Floats:
        step = samples.strides[0]
        return as_strided(samples, (count, self.frame_length), (self.frame_shift * step, step))

    @cached_property
    def _fft_size(self) -> int:
        return 1 << (self.frame_length - 1).bit_length()

    @cached_property
    def _edges(self) -> Doubles:
        return np.linspace(to_mel(self.low), to_mel(self.high), self.bands + 2)

    @cached_property
    def _window(self) -> Floats:
        return (_FULL_SCALE * WINDOWS[self.window](self.frame_length)).astype(np.float32)

    @cached_property
    def _floor(self) -> Floats:
        response = np.abs(np.fft.rfft([1, -self.preemphasis], self._fft_size)) ** 2
        gain = np.sum((self._window / _FULL_SCALE) ** 2) / self._fft_size
        powers = np.append(gain * response @ self._filters[::2], self.frame_length)
        return (self.least_noise * powers[: self.width]).astype(np.float32)

    @cached_property
    def _filters(self) -> Floats:
        """One row for the real part of each bin and one for its imaginary part."""
        mels = to_mel(np.fft.rfftfreq(self._fft_size, 1 / self.sample_rate))[:, None]
        width = self._edges[1] - self._edges[0]
        triangles = np.maximum(0, 1 - np.abs(mels - self._edges[1:-1]) / width)
        return np.repeat(triangles * self._fft_size, 2, axis=0).astype(np.float32)
