"""Telling a recording that was cut short from a whole one, which libsndfile does not do.

It reads whatever is there without complaint. Each container that states its own length is
therefore held to it, unless the length is a placeholder left by a program writing to a pipe.
"""

import logging
import os
import re
from typing import IO, NamedTuple

import soundfile

_log = logging.getLogger(__name__)
_MAX_CHUNKS = 1000
_NEXT_CHUNK = re.compile(rb"ID3|TAG|[A-Za-z_][\w ]{3}")
_MP3_SLACK = 4096  # bytes of padding frames and small tags that may follow the audio
_MAX_OGG_PAGE = 27 + 255 + 255 * 255
# What libsndfile logs on opening a file whose outer size is wrong, as (stated, present).
_SIZES = re.compile(
    r"^ *(?:FORM|riff|Riff size|Data Size|data|Data length) *:? (\d+) \(?should be (\d+)", re.M
)
_STATED_FRAMES = {
    "AVR": r"Frames *: (\d+)",
    "MAT4": r"Cols *: (\d+)",
    "MAT5": r"Cols *: (\d+)",
    "MPC2K": r"Frames *: (\d+)",
}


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


def is_cut_short(file: IO[bytes], sound: soundfile.SoundFile, name: str) -> bool:
    """Tell whether a file ends before its container says it does. Moves the file's position."""
    if (data := wav_data(file)) is not None:
        return _falls_short(data.stated, data.present)
    if sound.format == "OGG":
        return _ogg_is_cut(file, name)
    if sound.format == "NIST":
        file.seek(0)
        count = re.search(rb"sample_count -i (\d{1,18})", file.read(1024))
        return count is not None and int(count[1]) > sound.frames
    log = sound.extra_info
    if sound.format in _STATED_FRAMES:
        counts = re.findall(_STATED_FRAMES[sound.format], log)
        return bool(counts) and int(counts[-1]) > sound.frames
    if sound.format == "SDS":
        file.seek(-1, os.SEEK_END)
        return file.read(1) != b"\xf7"  # the byte that ends a MIDI message
    if sound.format == "VOC":
        return "truncated file" in log
    return any(_falls_short(int(stated), int(present)) for stated, present in _SIZES.findall(log))


def promised_frames(file: IO[bytes], sound: soundfile.SoundFile) -> int:
    """Return how many frames decoding must yield, or 0 if the file does not say."""
    if sound.format == "MP3":  # without a Xing or Info frame, the length is an estimate
        file.seek(0)
        tag = file.read(10)
        if tag[:3] == b"ID3":
            file.seek(sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1])), os.SEEK_CUR)
        if not re.search(b"Xing|Info", file.read(64)):
            return 0
    return sound.frames if sound.frames < 1 << 62 else 0


def has_unread_audio(file: IO[bytes], sound: soundfile.SoundFile) -> bool:
    """Tell whether a file that was decoded to its supposed end holds more audio after that.

    libsndfile stops after the first of several files joined byte by byte, and where it guesses
    that an MP3 of variable bit rate ends. An MP3 must have been decoded through `file`.
    """
    if sound.format == "MP3":
        rest = file.read(1 << 16)
        return len(rest) > _MP3_SLACK and not re.search(b"APETAGEX|LYRICS", rest[:_MP3_SLACK])
    if sound.format == "OGG":
        file.seek(0)
        return file.read(18)[14:] != _last_ogg_page(file)[14:18]  # the streams' serial numbers
    return False


def is_placeholder(size: int) -> bool:
    """Tell whether a size is near 2 or 4 GiB, as SoX, arecord and FFmpeg write for unknown."""
    return 0x7E00_0000 <= size <= 0x8100_0000 or size >= 0xFF00_0000


def _falls_short(stated: int, present: int) -> bool:
    return stated > present + 1 and not is_placeholder(stated)  # the last byte may be padding


def _last_ogg_page(file: IO[bytes]) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - 2 * _MAX_OGG_PAGE))
    tail = file.read()
    return tail[max(0, tail.rfind(b"OggS\0")) :]


def _ogg_is_cut(file: IO[bytes], name: str) -> bool:
    page = _last_ogg_page(file)
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        return True
    if not page[5] & 4:  # browsers and live encoders leave the mark out, so this is no error
        _log.warning("%s: the Ogg stream has no end mark, so it may have been cut short", name)
    return False
