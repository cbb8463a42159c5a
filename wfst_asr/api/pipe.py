"""Reading a pipe, which may hold a whole file or audio that is still being recorded."""

import io
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from wfst_asr.audio.live import Layout, read_wav_header
from wfst_asr.audio.source import HEADERS
from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result

if TYPE_CHECKING:
    from wfst_asr.api.recognizer import Recognizer

_CHUNK_BYTES = 1 << 16


class Live(NamedTuple):
    """Audio that comes with no stated length."""

    layout: Layout
    chunks: Iterator[bytes]


class _Rejoined:
    """A pipe, with what has been read from it put back."""

    def __init__(self, head: bytes, pipe: IO[bytes]) -> None:
        self._head, self._pipe, self.name = io.BytesIO(head), pipe, getattr(pipe, "name", None)

    def read(self, size: int) -> bytes:
        return self._head.read(size) or self._pipe.read(size)


def open_pipe(pipe: IO[bytes] | None = None, sample_rate: int | None = None) -> Live | IO[bytes]:
    """Return a pipe, by default standard input, as live audio or else as a file to read whole.

    It is live if it is a WAV that states no length, or if it has no header and `sample_rate`
    says that it is raw 16-bit mono.
    """
    pipe = pipe or sys.stdin.buffer
    head, layout, endless = read_wav_header(pipe)
    read = getattr(pipe, "read1", pipe.read)
    chunks = iter(lambda: read(_CHUNK_BYTES), b"")
    if layout is not None and endless:
        return Live(layout, chunks)
    if sample_rate is not None and head and not head.startswith(HEADERS):
        return Live(Layout(sample_rate), chain([head], chunks))
    return cast("IO[bytes]", _Rejoined(head, pipe))


def transcribe_pipe(
    recognizer: "Recognizer", pipe: IO[bytes] | None = None, *, sample_rate: int | None = None
) -> Iterator[Result]:
    """Yield one result for a piped file, or one for each utterance of live audio as it ends.

    There is always at least one. Audio that cannot be read gives one with the status `error`.
    """
    try:
        source = open_pipe(pipe, sample_rate)
        if not isinstance(source, Live):
            yield replace(recognizer.transcribe(source), audio="-")
            return
        layout, count = source.layout, 0
        stream = recognizer.stream(layout.rate, channels=layout.channels, encoding=layout.encoding)
        for result in stream.results(source.chunks):
            if result.status != "partial":
                count += 1
                yield replace(result, audio="-")
        if not stream.seconds:
            raise AsrError("the pipe ended before any samples came", "check the recorder")
        if not count:
            yield replace(stream.finish(), audio="-")
    except AsrError as error:
        yield Result("error", audio="-", reason=str(error))
