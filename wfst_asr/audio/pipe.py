"""Reading a pipe, which may hold a whole file or audio that is still being recorded."""

import io
import sys
from itertools import chain
from typing import IO, cast

from wfst_asr.audio.live import Layout, Live, read_wav_header
from wfst_asr.audio.source import has_header

_CHUNK_BYTES = 1 << 16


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
    if sample_rate is not None and head and not has_header(head):
        return Live(Layout(sample_rate), chain([head], chunks))
    return cast("IO[bytes]", _Rejoined(head, pipe))
