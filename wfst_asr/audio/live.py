"""Audio that is still arriving: chunks of any size, and the header of a pipe."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from wfst_asr.audio.samples import Resampler, as_frames, checked_rate, mix_down
from wfst_asr.audio.sndfile import is_placeholder
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError

Chunk = bytes | bytearray | memoryview | NDArray[Any] | list[float]
MAX_CHANNELS = 64
_WIDTHS = {
    "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8, "ULAW": 1,
    "ALAW": 1,
}  # fmt: skip
_MIXED_FRAMES = 512  # channels are weighed against each other over blocks of this fixed length
_MAX_HEADER = 1 << 16


@dataclass(frozen=True)
class Layout:
    """What a stream's bytes mean: little-endian interleaved samples, named as in libsndfile."""

    rate: int
    channels: int = 1
    encoding: str = "PCM_16"

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", checked_rate(self.rate))
        if not (isinstance(self.channels, int) and 1 <= self.channels <= MAX_CHANNELS):
            problem = f"a stream cannot have {self.channels!r:.20} channels"
            raise AsrError(problem, f"give from 1 to {MAX_CHANNELS}")
        if self.encoding not in _WIDTHS:
            problem = f"a stream cannot be encoded as {self.encoding}"
            raise AsrError(problem, f"choose from {', '.join(_WIDTHS)}")


class Live(NamedTuple):
    """Audio that comes with no stated length."""

    layout: Layout
    chunks: Iterator[bytes]


class Intake:
    """Turns chunks into mono samples at `rate`, the same however they are cut."""

    def __init__(self, layout: Layout, rate: int) -> None:
        self._layout, self._resampler = layout, Resampler(layout.rate, rate)
        self._bytes = b""  # a socket or a pipe may cut a sample in two
        self._unmixed: NDArray[Any] = np.zeros((0, layout.channels), np.int16)

    def feed(self, chunk: Chunk) -> Floats:
        """Take bytes in the layout, or an array; return the samples that are ready."""
        frames = self._frames(chunk)
        if not len(frames):
            return np.zeros(0, np.float32)
        if len(self._unmixed):
            if (frames.shape[1], frames.dtype) != (self._unmixed.shape[1], self._unmixed.dtype):
                raise AsrError("the channels or sample type changed", "open a new stream")
            frames = np.concatenate([self._unmixed, frames])
        if frames.shape[1] == 1:
            return self._resampler.feed(mix_down(frames))
        whole = len(frames) // _MIXED_FRAMES * _MIXED_FRAMES
        blocks = [
            mix_down(frames[at : at + _MIXED_FRAMES]) for at in range(0, whole, _MIXED_FRAMES)
        ]
        self._unmixed = frames[whole:].copy()
        return self._resampler.feed(np.concatenate([np.zeros(0, np.float32), *blocks]))

    def finish(self) -> Floats:
        """Return the samples still held back, and get ready for a new signal."""
        rest, self._unmixed, self._bytes = self._unmixed, self._unmixed[:0], b""
        return np.concatenate([self._resampler.feed(mix_down(rest)), self._resampler.finish()])

    def _frames(self, chunk: Chunk) -> NDArray[Any]:
        if isinstance(chunk, np.ndarray) and chunk.shape[1:] == self._unmixed.shape[1:]:
            fewer_frames_than_channels = len(chunk) < chunk.shape[1] and chunk.dtype.kind in "fiu"
            return chunk if fewer_frames_than_channels else as_frames(chunk)
        if not isinstance(chunk, bytes | bytearray) and getattr(chunk, "format", "") != "B":
            return as_frames(chunk)
        layout, data = self._layout, self._bytes + bytes(chunk)  # type: ignore[arg-type]
        whole = len(data) - len(data) % (_WIDTHS[layout.encoding] * layout.channels)
        data, self._bytes = data[:whole], data[whole:]
        if layout.encoding == "PCM_16" or not data:
            return np.frombuffer(data, "<i2").reshape(-1, layout.channels)
        return soundfile.read(
            io.BytesIO(data), dtype="float32", always_2d=True, samplerate=layout.rate,
            channels=layout.channels, format="RAW", subtype=layout.encoding, endian="LITTLE",
        )[0]  # fmt: skip


class WavHeader(NamedTuple):
    """The bytes that were read, and their layout if they are the header of plain WAV samples.

    Attributes:
        endless: Whether it states no length, as recorders do, which cannot know it.
    """

    head: bytes
    layout: Layout | None = None
    endless: bool = False


def read_wav_header(pipe: IO[bytes]) -> WavHeader:
    """Read the start of a pipe, as far as the first sample if it is a WAV."""
    head = pipe.read(12)
    if head[:4] != b"RIFF" or head[8:] != b"WAVE":
        return WavHeader(head)
    while True:
        head += (title := pipe.read(8))
        size = int.from_bytes(title[4:], "little")
        if len(title) == 8 and title[:4] == b"data":
            break
        if len(title) < 8 or len(head) + size > _MAX_HEADER:
            return WavHeader(head)
        head += pipe.read(size + size % 2)
    try:
        sound = soundfile.info(io.BytesIO(head[:-4] + b"\xff" * 4 + bytes(1024)))
        layout = Layout(sound.samplerate, sound.channels, sound.subtype)
    except (soundfile.LibsndfileError, AsrError):  # reading it as a file will say what is wrong
        return WavHeader(head)
    return WavHeader(head, layout, not size or is_placeholder(size))
