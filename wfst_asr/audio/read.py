"""Any recording as mono float samples at the rate that a model wants."""

import io
import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from wfst_asr.audio.find import find_audio
from wfst_asr.audio.recording import BLOCK_SAMPLES
from wfst_asr.audio.samples import Resampler, as_frames, checked_rate, mix_down, to_mono_float
from wfst_asr.audio.source import open_recording, read_frames
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg

__all__ = [
    "AudioInfo", "AudioSource", "Resampler", "describe_audio",
    "find_audio", "read_audio", "read_blocks", "to_mono_float",
]  # fmt: skip

AudioSource = PathArg | IO[bytes] | bytes | NDArray[Any] | Sequence[float]
_SPAN_OVERSHOOT = 0.5  # seconds by which a span may outlast its recording, as in Kaldi


@dataclass(frozen=True)
class AudioInfo:
    """A file's rate in hertz, channel count, length, and container with encoding."""

    rate: int
    channels: int
    seconds: float
    format: str


def read_blocks(
    source: AudioSource,
    rate: int,
    *,
    sample_rate: int | None = None,
    span: tuple[float, float] | None = None,
    channel: int | None = None,
) -> Iterator[Floats]:
    """Yield a recording as non-empty (N,) blocks in -1..1 at `rate`, in bounded memory.

    Args:
        source: A path, "-" for standard input, a binary file object, bytes, or samples in a
            form that `to_mono_float` takes.
        rate: The rate wanted, in hertz.
        sample_rate: The rate of samples, or of raw 16-bit bytes. A header overrules it.
        span: The start and end of the part wanted, in seconds. The end may be infinite.
        channel: The one channel wanted, from 1. By default they are mixed.

    Raises:
        AsrError: The audio is unreadable, empty, truncated or not finite. Damage late in a
            file comes to light only after the blocks before it.
    """
    if isinstance(source, bytes | bytearray):
        source = io.BytesIO(source)
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        with open_recording(cast("PathArg | IO[bytes]", source), sample_rate) as recording:
            wanted = read_frames(recording, *_frame_range(span, recording.rate))
            yield from _converted(_one_channel(wanted, channel), recording.rate, rate, span)
        return
    frames = as_frames(source)
    if sample_rate is None:
        raise AsrError("samples do not say what their rate is", "pass sample_rate=, in hertz")
    frames = frames[slice(*_frame_range(span, checked_rate(sample_rate)))]
    step = BLOCK_SAMPLES // frames.shape[1]
    blocks = (frames[at : at + step] for at in range(0, len(frames), step))
    yield from _converted(_one_channel(blocks, channel), sample_rate, rate, span)


def read_audio(
    source: AudioSource,
    rate: int,
    *,
    sample_rate: int | None = None,
    span: tuple[float, float] | None = None,
    channel: int | None = None,
) -> Floats:
    """Return the blocks of `read_blocks` as one (N,) array."""
    blocks = list(read_blocks(source, rate, sample_rate=sample_rate, span=span, channel=channel))
    return blocks[0] if len(blocks) == 1 else np.concatenate([np.zeros(0, np.float32), *blocks])


def describe_audio(path: PathArg) -> AudioInfo:
    """Describe a file from its header, decoding it only if that does not give the length."""
    with open_recording(path, None) as recording:
        seconds = (recording.length or sum(map(len, read_frames(recording)))) / recording.rate
        return AudioInfo(recording.rate, recording.channels, seconds, recording.format)


def _frame_range(span: tuple[float, float] | None, rate: int) -> tuple[int, int]:
    start, end = span or (0, math.inf)
    if not 0 <= start < end:
        problem = f"the span from {start:g} to {end:g} s is not a stretch of time"
        raise AsrError(problem, "give a start of 0 or more, and a later end")
    return round(min(start * rate, sys.maxsize)), round(min(end * rate, sys.maxsize))


def _one_channel(blocks: Iterable[NDArray[Any]], channel: int | None) -> Iterator[NDArray[Any]]:
    for block in blocks:
        if channel is not None and not 1 <= channel <= block.shape[1]:
            problem = f"there is no channel {channel}: the audio has {block.shape[1]}"
            raise AsrError(problem, "count channels from 1, which is the left")
        yield block if channel is None else block[:, channel - 1 : channel]


def _converted(
    blocks: Iterable[NDArray[Any]], from_rate: int, to_rate: int, span: tuple[float, float] | None
) -> Iterator[Floats]:
    resampler, count = Resampler(from_rate, to_rate), 0
    for block in blocks:
        count += len(block)
        if len(ready := resampler.feed(mix_down(block))):
            yield ready
    if span is not None:
        lacking = span[1] - span[0] - count / from_rate
        if count == 0 or _SPAN_OVERSHOOT < lacking < math.inf:
            problem = f"the span from {span[0]:g} to {span[1]:g} s runs past the end of the audio"
            raise AsrError(problem, "check that the times are seconds within this recording")
    if len(rest := resampler.finish()):
        yield rest


def name_of(audio: AudioSource) -> str | None:
    """Return the path of a recording that has one."""
    return str(audio) if isinstance(audio, str | os.PathLike) else None
