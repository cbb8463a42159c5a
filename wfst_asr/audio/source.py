"""Opening a file, a pipe or a file object as a sequence of frames."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import soundfile
from numpy.typing import NDArray

from wfst_asr.audio.find import RAW_SUFFIXES
from wfst_asr.audio.samples import checked_rate
from wfst_asr.audio.truncation import has_unread_audio, is_cut_short, promised_frames, wav_data
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, reading

RAW_RATE = 16_000
BLOCK_SAMPLES = 1 << 18
MAX_PIPED_BYTES = 4 << 30
_SPOOLED_IN_MEMORY = 16 << 20
HEADERS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b"NIST", b"caff",
           b".snd", b"ID3\2", b"ID3\3", b"ID3\4")  # fmt: skip
_CONVERT = "convert it to WAV or FLAC, as in: ffmpeg -i INPUT output.wav"
_COPY_AGAIN = "copy or export it again"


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
    """Stops soundfile seeking after each read, which corrupts MP3 and FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


@dataclass(frozen=True)
class Recording:
    """An open recording. `promised` is its number of frames, or 0 where that is not known."""

    file: IO[bytes]
    sound: soundfile.SoundFile
    promised: int

    def frames(self, first: int = 0, end: int = sys.maxsize) -> Iterator[NDArray[Any]]:
        """Yield (N, C) blocks of the frames from `first` up to `end`. Call it once."""
        sound, position = self.sound, 0
        if 0 < first < self.promised and sound.format != "MP3" and sound.subtype[:3] != "GSM":
            position = sound.seek(first)
        dtype: Any = "int16" if sound.subtype == "PCM_16" else "float32"
        asked, end = end, min(end, sound.frames)
        while position < end:
            wanted = min(BLOCK_SAMPLES // sound.channels, end - position)
            block = sound.read(wanted, dtype, always_2d=True)
            if not len(block):
                break
            if position + len(block) > first:
                yield block[max(0, first - position) :]
            position += len(block)
        if position < min(end, self.promised):
            found, stated = position / sound.samplerate, self.promised / sound.samplerate
            problem = f"the file is truncated: it holds {found:.2f} s of the {stated:.2f} s stated"
            raise AsrError(problem, _COPY_AGAIN)
        if position < asked and has_unread_audio(self.file, sound):
            problem = (
                f"only the first {position / sound.samplerate:.2f} s can be decoded: the file "
                "is several joined together, or an MP3 of variable bit rate with no length header"
            )
            raise AsrError(problem, _CONVERT)
        if position == 0:
            raise AsrError("the recording is empty: it holds no samples", "record it again")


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
            yield _open(source, name, raw_rate, stack)
        except soundfile.LibsndfileError as error:
            problem = f"the audio is truncated or damaged ({error.error_string.rstrip('.')})"
            raise SourceError(name, None, problem, _COPY_AGAIN) from error
        except AsrError as error:
            raise SourceError(name, None, error.problem, error.remedy) from error


def _open(
    source: PathArg | IO[bytes], name: str, raw_rate: int | None, stack: ExitStack
) -> Recording:
    file, path = _seekable(source, stack)
    if not (head := file.read(12)):
        raise AsrError("the file is empty", "record or copy it again")
    layout: dict[str, Any] = {}
    if not head.startswith(HEADERS) and (
        name.lower().endswith(RAW_SUFFIXES) or (raw_rate is not None and path is None)
    ):
        rate = checked_rate(RAW_RATE if raw_rate is None else raw_rate)
        layout = {"samplerate": rate, "channels": 1, "subtype": "PCM_16", "endian": "LITTLE"}
        layout["format"] = "RAW"
    elif (data := wav_data(file)) is not None and data.unfinished:
        file, path = _spool(file, stack, rewind=True), None
        file.seek(data.offset - 4)
        file.write(b"\xff" * 4)  # libsndfile takes this size as "to the end of the file"
    elif name.lower().endswith(".raw"):  # soundfile would go by the name, not by the header
        file, path = _spool(file, stack, rewind=True), None
    file.seek(0)
    try:
        sound = stack.enter_context(_Sequential(path or _Steady(file), "r", **layout))
        if path and sound.format == "MP3":  # through `file`, to see how far decoding gets
            sound = stack.enter_context(_Sequential(_Steady(file)))
    except soundfile.LibsndfileError as error:
        raise _unreadable(head, error) from error
    checked_rate(sound.samplerate)
    resume = file.tell()
    if is_cut_short(file, sound, name):
        raise AsrError("the file is truncated: it ends before its audio does", _COPY_AGAIN)
    promised = promised_frames(file, sound)
    file.seek(resume)
    return Recording(file, sound, promised)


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


def _unreadable(head: bytes, error: soundfile.LibsndfileError) -> AsrError:
    if head[4:8] == b"ftyp":
        return AsrError("MP4 and M4A audio cannot be read", _CONVERT)
    if head[:4] == b"\x1a\x45\xdf\xa3":
        return AsrError("WebM and Matroska audio cannot be read", _CONVERT)
    cause = error.error_string.rstrip(".")
    if head.startswith(HEADERS):
        problem = f"the audio is truncated, damaged or in an unsupported encoding ({cause})"
        return AsrError(problem, f"{_COPY_AGAIN}, or {_CONVERT}")
    return AsrError(f"this is not audio in a known format, or it is damaged ({cause})", _CONVERT)
