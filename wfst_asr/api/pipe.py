"""Recognising a pipe, or a file that is to be heard as live audio."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

from wfst_asr.audio.live import Chunk, Layout, Live
from wfst_asr.audio.pipe import open_pipe
from wfst_asr.audio.read import read_blocks
from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result
from wfst_asr.corpus.recordings import Recording

if TYPE_CHECKING:
    from wfst_asr.api.recognizer import Recognizer
    from wfst_asr.api.stream import Stream


def transcribe_pipe(
    recognizer: "Recognizer", pipe: IO[bytes] | None = None, *, sample_rate: int | None = None
) -> Iterator[Result]:
    """Yield one result for a piped file, or one for each utterance of live audio as it ends.

    There is always at least one. Audio that cannot be read gives one with the status `error`.
    """
    return transcribe_live(recognizer, pipe, sample_rate, always=False)


def transcribe_live(
    recognizer: "Recognizer",
    source: Recording | IO[bytes] | None,
    sample_rate: int | None,
    *,
    always: bool,
    **options: Any,
) -> Iterator[Result]:
    """As `transcribe_pipe`. With `always`, a file too is live. `options` are those of `stream`."""
    name, part = "-", {}
    if isinstance(source, Recording):
        name, part, source = source.source, source.utterance.part, None
    rate = recognizer.model.frontend.sample_rate
    stream = recognizer.stream(rate, **options) if always else None  # bad options stop everything
    try:
        audio = open_pipe(source, sample_rate) if name == "-" else name
        if isinstance(audio, Live):
            results = _finals(_opened(recognizer, audio.layout, options), audio.chunks)
        elif stream is not None:
            results = _finals(stream, read_blocks(audio, rate, sample_rate=sample_rate, **part))
        else:
            results = iter([recognizer.transcribe(audio)])
        yield from (replace(result, audio=name) for result in results)
    except AsrError as error:
        yield Result("error", audio=name, reason=str(error))


def _opened(recognizer: "Recognizer", layout: Layout, options: dict[str, Any]) -> "Stream":
    return recognizer.stream(
        layout.rate, channels=layout.channels, encoding=layout.encoding, **options
    )


def _finals(stream: "Stream", chunks: Iterable[Chunk]) -> Iterator[Result]:
    count = 0
    for result in stream.results(chunks):
        if result.status != "partial":
            count += 1
            yield result
    if not stream.seconds:
        raise AsrError("the audio ended before any samples came", "check the recorder")
    if not count:
        yield stream.finish()
