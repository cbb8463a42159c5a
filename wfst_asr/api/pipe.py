"""Recognising what comes down a pipe."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING

from wfst_asr.audio.live import Live
from wfst_asr.audio.pipe import open_pipe
from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result

if TYPE_CHECKING:
    from wfst_asr.api.recognizer import Recognizer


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
