"""Uncompressed audio, FLAC and Ogg, decoded by libsndfile.

It reads whatever is there without complaint. So each container is held to the length that it
states, unless that is a placeholder left by a program writing to a pipe.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple

import soundfile
from numpy.typing import NDArray

from wfst_asr.audio.recording import BLOCK_SAMPLES, COPY_AGAIN, UnknownFormat, truncated
from wfst_asr.core.errors import AsrError

_log = logging.getLogger(__name__)
_MAX_CHUNKS = 1000
_NEXT_CHUNK = re.compile(rb"ID3|TAG|[A-Za-z_][\w ]{3}")
_MAX_OGG_PAGE = 27 + 255 + 255 * 255
_OGG_SERIAL = slice(14, 18)
# What libsndfile logs, as (stated, present), for an AIFF, AU, CAF, RF64 or W64 that is cut short.
_SIZES = re.compile(r"^ *(?:FORM|riff|Riff size|Data Size|data) *:? (\d+) \(?should be (\d+)", re.M)


class _Steady:
    """A file that stays put when a damaged header asks for a place before its start.

    An exception inside one of libsndfile's callbacks could only be printed as a traceback.
    """

    def __init__(self, file: Any) -> None:
        self._file, self.readinto, self.tell = file, file.readinto, file.tell

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        with suppress(OSError, ValueError, OverflowError):
            self._file.seek(offset, whence)


class _Sequential(soundfile.SoundFile):
    """Stops soundfile seeking after each read, which corrupts FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


class SndfileRecording:
    """A `Recording` that stays open as long as `stack`.

    Args:
        path: The file's path, if it has one, by which libsndfile reads it faster.
        raw_rate: Given if the file is 16-bit little-endian mono with no header.
    """

    def __init__(
        self, file: IO[bytes], name: str, stack: ExitStack, path: Any, raw_rate: int | None = None
    ) -> None:
        layout = (raw_rate, 1, "PCM_16", "LITTLE", "RAW") if raw_rate else ()
        file.seek(0)
        try:
            sound = stack.enter_context(_Sequential(path or _Steady(file), "r", *layout))
        except soundfile.LibsndfileError as error:
            raise UnknownFormat(error.error_string.rstrip(".")) from error
        resume = file.tell()
        if _is_cut_short(file, sound, name):
            raise AsrError("the file is truncated: it ends before its audio does", COPY_AGAIN)
        file.seek(resume)
        self._sound, self.rate, self.channels = sound, sound.samplerate, sound.channels
        self.format = f"{sound.format} {sound.subtype}"
        self.length = sound.frames if sound.frames < 1 << 62 else 0

    def blocks(self, first: int, end: int) -> Iterator[tuple[int, NDArray[Any]]]:
        sound, position, end = self._sound, 0, min(end, self._sound.frames)
        dtype: Any = "int16" if sound.subtype == "PCM_16" else "float32"
        try:
            if 0 < first < self.length and sound.subtype[:3] != "GSM":
                position = sound.seek(first)
            while position < end:
                wanted = min(BLOCK_SAMPLES // self.channels, end - position)
                if not len(block := sound.read(wanted, dtype, always_2d=True)):
                    break
                yield position, block
                position += len(block)
        except soundfile.LibsndfileError as error:
            problem = f"the audio is truncated or damaged ({error.error_string.rstrip('.')})"
            raise AsrError(problem, COPY_AGAIN) from error
        if position < min(end, self.length):
            raise truncated(position / self.rate, self.length / self.rate)


class WavData(NamedTuple):
    """Where a WAV file's samples begin, and how many bytes are stated and are present."""

    offset: int
    stated: int
    present: int
    unfinished: bool  # more samples follow than the header states, as when a recorder is killed


def wav_data(file: IO[bytes]) -> WavData | None:
    """Find the samples of a RIFF file; return None for any other file."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(12)
    if head[:4] not in (b"RIFF", b"RIFX") or head[8:] != b"WAVE":
        return None

    def number(field: bytes) -> int:
        return int.from_bytes(field, "little" if head[:4] == b"RIFF" else "big")

    for _ in range(_MAX_CHUNKS):
        if len(chunk := file.read(8)) < 8:
            break
        stated, offset = number(chunk[4:]), file.tell()
        if chunk[:4] == b"data":
            file.seek(stated + stated % 2, os.SEEK_CUR)
            after = file.read(4)
            unfinished = len(after) == 4 and not _NEXT_CHUNK.match(after)
            if stated and number(head[4:8]) + 8 == size:
                unfinished = False  # the writer did finish, so what follows is padding
            return WavData(offset, stated, size - offset, unfinished)
        file.seek(stated + stated % 2, os.SEEK_CUR)
    return None


def is_placeholder(size: int) -> bool:
    """Tell whether a size is near 2 or 4 GiB, as SoX, arecord and FFmpeg write for unknown."""
    return 0x7E00_0000 <= size <= 0x8100_0000 or size >= 0xFF00_0000


def _falls_short(stated: int, present: int) -> bool:
    return stated > present + 1 and not is_placeholder(stated)  # the last byte may be padding


def _is_cut_short(file: IO[bytes], sound: soundfile.SoundFile, name: str) -> bool:
    if (data := wav_data(file)) is not None:
        return _falls_short(data.stated, data.present)
    file.seek(0)
    head = file.read(1024)
    if sound.format == "NIST":
        count = re.search(rb"sample_count -i (\d{1,18})", head)
        return count is not None and int(count[1]) > sound.frames
    if sound.format != "OGG":
        return any(_falls_short(*map(int, sizes)) for sizes in _SIZES.findall(sound.extra_info))
    file.seek(max(0, file.seek(0, os.SEEK_END) - 2 * _MAX_OGG_PAGE))
    page = b"".join(file.read().rpartition(b"OggS\0")[1:])
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        return True
    if page[_OGG_SERIAL] != head[_OGG_SERIAL]:
        raise UnknownFormat("it holds several streams, of which libsndfile reads the first")
    if not page[5] & 4:  # browsers and live encoders leave the mark out, so this is no error
        _log.warning("%s: the Ogg stream has no end mark, so it may have been cut short", name)
    return False
