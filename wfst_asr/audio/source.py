"""Opening a file, a pipe or a file object with the decoder for its format."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from wfst_asr.audio.find import RAW_SUFFIXES
from wfst_asr.audio.recording import COPY_AGAIN, Recording, UnknownFormat
from wfst_asr.audio.samples import checked_rate
from wfst_asr.audio.sndfile import SndfileRecording, wav_data
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, reading

RAW_RATE = 16_000
MAX_PIPED_BYTES = 4 << 30
_SPOOLED_IN_MEMORY = 16 << 20
_SNDFILE_HEADERS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b"NIST", b"caff",
                    b".snd")  # fmt: skip
_FFMPEG_HEADERS = re.compile(rb"(?s)ID3[\x02-\x04]|....ftyp|\x1aE\xdf\xa3|#!AMR|0&\xb2u|FLV\x01")


def has_header(head: bytes) -> bool:
    """Tell whether the first 12 bytes of some audio are those of a file, and not raw samples."""
    return head.startswith(_SNDFILE_HEADERS) or _FFMPEG_HEADERS.match(head) is not None


@contextmanager
def open_recording(source: PathArg | IO[bytes], raw_rate: int | None) -> Iterator[Recording]:
    """Open audio for the block, and name the source in any AsrError that comes of reading it.

    With a `raw_rate`, a stream that has no header is 16-bit little-endian mono at that rate.
    """
    if isinstance(source, str) and source == "-":
        source = sys.stdin.buffer
    label = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    name = os.fspath(label) if isinstance(label, str | os.PathLike) else "<stream>"
    with reading(name), ExitStack() as stack:
        try:
            recording = _open(source, name, raw_rate, stack)
            checked_rate(recording.rate)
            yield recording
        except AsrError as error:
            raise SourceError(name, None, error.problem, error.remedy) from error


def read_frames(
    recording: Recording, first: int = 0, end: int = sys.maxsize
) -> Iterator[NDArray[Any]]:
    """Yield (N, C) blocks of just the frames from `first` up to `end`."""
    empty = True
    for position, block in recording.blocks(first, end):
        empty = False
        if len(wanted := block[max(0, first - position) : max(0, end - position)]):
            yield wanted
    if empty and not first:
        raise AsrError("the recording is empty: it holds no samples", "record it again")


def _open(
    source: PathArg | IO[bytes], name: str, raw_rate: int | None, stack: ExitStack
) -> Recording:
    file, path = _seekable(source, stack)
    if not (head := file.read(12)):
        raise AsrError("the file is empty", "record or copy it again")
    named_raw = name.lower().endswith(RAW_SUFFIXES)
    if not has_header(head) and (named_raw or (raw_rate is not None and path is None)):
        rate = checked_rate(RAW_RATE if raw_rate is None else raw_rate)
        return SndfileRecording(file, name, stack, path, rate)
    if (data := wav_data(file)) is not None and data.unfinished:
        file, path = _spool(file, stack, rewind=True), None
        file.seek(data.offset - 4)
        file.write(b"\xff" * 4)  # libsndfile takes this size as "to the end of the file"
    if named_raw or not head.startswith(_SNDFILE_HEADERS):
        path = None  # given a path, libsndfile would go by the name
    # MPEG frames begin with 0xFF. libsndfile would take them, and may stop before their end.
    if not (_FFMPEG_HEADERS.match(head) or head[0] == 0xFF):
        with suppress(UnknownFormat):
            return SndfileRecording(file, name, stack, path)
    from wfst_asr.audio.ffmpeg import FfmpegRecording  # slow to import

    try:
        return FfmpegRecording(file, name, stack)
    except UnknownFormat as error:
        if has_header(head):
            problem = f"the audio is truncated, damaged or in an unsupported encoding ({error})"
            raise AsrError(problem, COPY_AGAIN) from error
        remedy = "give a recording or a video; playlists and links are not followed"
        raise AsrError("this is not audio in a known format, or it is damaged", remedy) from error


def _seekable(source: PathArg | IO[bytes], stack: ExitStack) -> tuple[IO[bytes], Any]:
    """Return the content as a seekable file, and a path that libsndfile can open if it has one."""
    if not isinstance(source, str | os.PathLike):
        return _spool(source, stack), None
    path = Path(source)
    try:
        file = stack.enter_context(path.open("rb"))
    except ValueError as error:
        raise AsrError(f"this is not a file name: {error}", "check the path") from error
    if path.is_file():
        whole = path.absolute()  # libsndfile reads standard input for a file named "-"
        return file, str(whole) if sys.platform == "win32" else os.fsencode(whole)
    if path.is_char_device():
        raise AsrError("this is a device, not a recording", "give an audio file or a pipe")
    return _spool(file, stack), None


def _spool(stream: IO[bytes], stack: ExitStack, *, rewind: bool = False) -> IO[bytes]:
    """Copy the rest of a stream to where it can be read in any order, in bounded memory."""
    from tempfile import SpooledTemporaryFile

    if isinstance(stream, io.TextIOBase):
        raise AsrError("the file is open as text", 'open it with the mode "rb"')
    copy = stack.enter_context(SpooledTemporaryFile(_SPOOLED_IN_MEMORY))  # noqa: SIM115
    if rewind:
        stream.seek(0)
    while block := stream.read(1 << 16):
        copy.write(block)
        if copy.tell() > MAX_PIPED_BYTES:
            problem = f"the stream is longer than the limit of {MAX_PIPED_BYTES >> 30} GB"
            raise AsrError(problem, "save it as a file, or recognise it as a live stream")
    copy.seek(0)
    return copy
