"""Samples in any layout to mono floats, and from one rate to another."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError

MIN_RATE, MAX_RATE = 2_000, 768_000
MAX_CHANNELS = 1024
# Lossy codecs and mixes overshoot full scale a little; integers stored as floats do so by far.
_MAX_OVERSHOOT = 32.0
_OPPOSED = -0.5  # a correlation below which averaging two channels would cancel the speech


def checked_rate(rate: Any) -> int:
    """Return a sample rate as an integer; raise AsrError if it is not a usable one."""
    if not isinstance(rate, Real) or not MIN_RATE <= float(rate) <= MAX_RATE:
        raise AsrError(
            f"a sample rate of {rate!r} is outside the range of {MIN_RATE} to {MAX_RATE} Hz",
            "give the rate in hertz, such as 16000, or resample the audio",
        )
    return round(float(rate))


def to_mono_float(samples: ArrayLike | bytes | bytearray | memoryview) -> Floats:
    """Return (N,) float32 samples in -1..1, which may share memory with the argument.

    Bytes are 16-bit little-endian mono. An array is (N,), (N, C) or (C, N), the shorter axis
    being the channels. Integers span their type, except that 64-bit ones, which is what a list
    of Python integers becomes, count as 16-bit. Raises AsrError for anything else.
    """
    return mix_down(as_frames(samples))


def as_frames(samples: ArrayLike | bytes | bytearray | memoryview) -> NDArray[Any]:
    """Return samples as an (N, C) array of their own type, without copying an array."""
    if isinstance(samples, memoryview) and samples.format in "Bbc":
        samples = samples.tobytes()
    if isinstance(samples, bytes | bytearray):
        if len(samples) % 2:
            problem = f"{len(samples)} bytes are not a whole number of 16-bit samples"
            raise AsrError(problem, "give two bytes for each sample")
        samples = np.frombuffer(samples, "<i2")
    remedy = "give a path, or an array of numbers shaped (samples,) or (samples, channels)"
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError) as error:
        raise AsrError(f"these are not audio samples: {error}", remedy) from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        problem = f"these are not audio samples: the type is {array.dtype}, the shape {array.shape}"
        raise AsrError(problem, remedy)
    if array.ndim == 1 or array.size == 0:
        return array.reshape(-1, 1)
    if min(array.shape) > MAX_CHANNELS:
        raise AsrError(f"the shape {array.shape} has more than {MAX_CHANNELS} channels", remedy)
    return array.T if array.shape[0] < array.shape[1] else array


def mix_down(frames: NDArray[Any]) -> Floats:
    """Scale (N, C) frames to -1..1 and average the channels, righting any in opposite phase."""
    scaled = _scaled(frames)
    channels = scaled.shape[1]
    if channels == 1 or not len(scaled):
        return np.ascontiguousarray(scaled[:, 0])
    # An offset that the channels share would pass for agreement. A product is the quickest mean.
    centred = scaled - np.full(len(scaled), 1 / len(scaled), np.float32) @ scaled
    products = centred.T @ centred
    level = np.sqrt(products.diagonal())
    lead = int(np.argmax(level >= level.max() / 2))  # the first channel that is not faint
    opposed = products[lead] < _OPPOSED * level[lead] * level
    return scaled @ (np.where(opposed, -1, 1) / channels).astype(np.float32)


def _scaled(frames: NDArray[Any]) -> Floats:
    if frames.size == 0:
        return np.zeros(frames.shape, np.float32)
    if frames.dtype.kind == "f":
        return _clipped(frames)
    bits = 8 * frames.dtype.itemsize
    if bits == 64:
        if frames.min() < -32768 or frames.max() > 32767:
            problem = "these integer samples lie outside the 16-bit range"
            raise AsrError(problem, "give an int32 array, or floats from -1 to 1")
        bits = 16
    scaled = frames.astype(np.float32)
    scaled *= np.float32(2.0 ** (1 - bits))
    if frames.dtype.kind == "u" and frames.dtype.itemsize < 8:
        scaled -= 1
    return scaled


def _clipped(frames: NDArray[Any]) -> Floats:
    peak = np.maximum(frames.max(), -frames.min())
    if not np.isfinite(peak):
        problem = "the audio holds samples that are not finite (NaN or infinity)"
        raise AsrError(problem, "record or export it again")
    if peak > _MAX_OVERSHOOT:
        problem = f"floating-point samples run from -1 to 1, but these reach {peak:.6g}"
        raise AsrError(problem, "divide 16-bit values by 32768, or keep them as int16")
    return (frames.clip(-1, 1) if peak > 1 else frames).astype(np.float32, copy=False)


class Resampler:
    """Changes the rate of a mono stream. The output is the same however the input is cut up.

    The output lags by up to 40 ms from 44.1 or 48 kHz to 16 kHz, and 115 ms from 8 kHz. The soxr
    settings that lag less dull the top third of the band, where the fricatives are.
    """

    def __init__(self, from_rate: int, to_rate: int) -> None:
        from_rate, to_rate = checked_rate(from_rate), checked_rate(to_rate)
        self._stream = None
        if from_rate != to_rate:
            import soxr

            self._stream = soxr.ResampleStream(from_rate, to_rate, 1, "float32", "HQ")

    def feed(self, chunk: Floats) -> Floats:
        """Take (N,) samples in -1..1, and return as many at the new rate as are ready."""
        return self._convert(np.ascontiguousarray(chunk, np.float32), last=False)

    def finish(self) -> Floats:
        """Return the samples still held back, and get ready for a new stream."""
        rest = self._convert(np.zeros(0, np.float32), last=True)
        if self._stream is not None:
            self._stream.clear()
        return rest

    def _convert(self, chunk: Floats, *, last: bool) -> Floats:
        if self._stream is None:
            return chunk
        return self._stream.resample_chunk(chunk, last=last).clip(-1, 1)
