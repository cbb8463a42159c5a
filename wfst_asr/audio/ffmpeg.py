"""Compressed audio and the sound of videos, decoded by FFmpeg through PyAV."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from pathlib import PurePath
from typing import IO, Any, cast

import av
import numpy as np
from numpy.typing import NDArray

from wfst_asr.audio.recording import BLOCK_SAMPLES, COPY_AGAIN, UnknownFormat, truncated
from wfst_asr.audio.samples import checked_rate
from wfst_asr.core.errors import AsrError

# Only containers that hold their own data. Playlists, and any other way to name a file or a URL
# from inside a file, are shut out twice: by format and by protocol.
_LOCAL_ONLY = {
    "format_whitelist": "aac,ac3,aiff,alaw,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,g722,gsm,"
    "loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mulaw,mxf,nistsphere,ogg,rm,shn,sln,tta,w64,wav,wv",
    "protocol_whitelist": "none",
}
# Seconds by which a whole file may fall short of the length that it states.
_MP3_SLACK, _SLACK = 0.01, 1.0
# A jump in the timestamps within these seconds is silence. A longer one is a clock that was reset.
_MIN_GAP, _MAX_GAP = 0.1, 60.0
_TRUE_TIMESTAMPS = ("mp4", "matroska", "mp3", "ogg")  # others are decoded from their start
_PRE_ROLL = 0.5  # seconds that a decoder needs to settle after a seek
_log = logging.getLogger(__name__)


class _Steady:
    """A file that reports a failed seek as FFmpeg expects, and shows only its suffix as a name."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self.read, self.tell = file, file.read, file.tell
        self.name = ascii("audio" + PurePath(name).suffix)[1:-1]  # for formats with no header

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):  # a damaged header may ask for any place
            return -1


class FfmpegRecording:
    """The main audio track of a file, as a `Recording` that stays open as long as `stack`.

    Frames count from the start of the container, so that times agree with a video's picture.
    """

    length = 0

    def __init__(self, file: IO[bytes], name: str, stack: ExitStack) -> None:
        file.seek(0)
        try:
            self._container: Any = stack.enter_context(
                av.open(_Steady(file, name), "r", container_options=_LOCAL_ONLY)
            )
        except (av.FFmpegError, UnicodeError) as error:
            raise UnknownFormat(getattr(error, "strerror", "its tags are not text")) from error
        self._name = name
        self._stream = cast("Any", self._container.streams.best("audio"))
        if not self._container.streams.audio:
            raise AsrError("the file has no audio track", "export it again, with its sound")
        codec: Any = getattr(self._stream, "codec_context", None)
        if codec is None:
            raise UnknownFormat("its audio track cannot be decoded")
        self.rate, self.channels, self._layout = codec.sample_rate, codec.channels, codec.layout
        kind = self._container.format.name.split(",")[0].replace("mov", "mp4")
        self.format = f"{kind} {codec.codec.canonical_name}".upper()
        self._slack = _MP3_SLACK if kind == "mp3" else _SLACK
        self._stated = (self._container.duration or 0) / av.time_base
        if kind == "mp4" and self._stream.duration:  # chapters and timecodes may run on
            self._stated = min(self._stated, float(self._stream.duration * self._stream.time_base))
        if kind == "caf":  # whose duration is only that of the part present
            self._stated = self._stream.frames / checked_rate(self.rate)
        self._can_seek = kind in _TRUE_TIMESTAMPS
        codecs = filter(None, (stream.codec_context for stream in self._container.streams))
        self._bit_rate = sum(codec.bit_rate or 0 for codec in codecs)
        self._origin = (self._container.start_time or 0) / av.time_base

    def blocks(self, first: int, end: int) -> Iterator[tuple[int, NDArray[Any]]]:
        waiting: list[NDArray[Any]] = []
        start = position = 0
        try:
            for position, piece in self._pieces(first):
                start = start if waiting else position
                waiting.append(piece)
                if position + len(piece) >= end:
                    break
                if (position - start) * self.channels >= BLOCK_SAMPLES:
                    yield start, np.concatenate(waiting)
                    waiting = []
        except av.FFmpegError as error:
            problem = f"the audio is truncated or damaged ({error.strerror})"
            raise AsrError(problem, COPY_AGAIN) from error
        if waiting:
            yield start, np.concatenate(waiting)

    def _pieces(self, first: int) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield adjoining (N, C) pieces and their positions, from `first` or before it."""
        position, seek_to = 0, first / self.rate - _PRE_ROLL
        if sought := self._can_seek and 0 < seek_to < self._stated:
            time = int((seek_to + self._origin) / self._stream.time_base)
            self._container.seek(time, stream=self._stream)
        for frame in self._converted():
            due = position if frame.pts is None else round((frame.time - self._origin) * self.rate)
            if sought:
                position, sought = due, False
            if _MIN_GAP < (due - position) / self.rate < _MAX_GAP:
                for at in range(position, due, self.rate):
                    yield at, np.zeros((min(self.rate, due - at), self.channels), np.float32)
                position = due
            yield position, frame.to_ndarray().reshape(-1, self.channels)
            position += frame.samples

    def _converted(self) -> Iterator[Any]:
        """Yield frames of interleaved floats. Broadcasts and joined files change format midway."""
        runs = groupby(self._decoded(), lambda f: (f.format.name, f.layout.name, f.sample_rate))
        for _, frames in runs:
            resampler = av.AudioResampler("flt", self._layout, self.rate)
            for frame in frames:
                yield from resampler.resample(frame)
            yield from resampler.resample(None)

    def _decoded(self) -> Iterator[Any]:
        reached, damaged, header = 0.0, 0, None
        for packet in self._container.demux():  # the stated length is that of the longest track
            header = packet.pos if header is None else header
            if packet.pts is not None:
                ticks = packet.pts + (packet.duration or 0)
                reached = max(reached, ticks * float(packet.time_base))
            if packet.stream is self._stream:
                try:
                    yield from packet.decode()
                except av.InvalidDataError:
                    damaged += 1
        # Where no length is stated, FFmpeg guesses one from the size and the first bit rate.
        stated, size = self._stated, self._container.size - (header or 0)
        guessed = math.isclose(stated * self._bit_rate / 8, size, rel_tol=1e-3, abs_tol=64)
        if reached < stated - self._slack and not guessed:
            raise truncated(reached, stated)
        if damaged:
            _log.warning("%s: skipped %d damaged packets of audio", self._name, damaged)
