"""Recognising what a microphone hears."""

from collections.abc import Generator
from typing import Any

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.microphone import record
from wfst_asr.core.result import Result


def listen(
    recognizer: Recognizer,
    *,
    device: int | str | None = None,
    seconds: float | None = None,
    **options: Any,
) -> Generator[Result, None, None]:
    """Yield partial and final results from a microphone, for `seconds` or until closed.

    `options` are those of `Recognizer.stream`. Raises AsrError if the device cannot record.
    """
    with record(recognizer.model.frontend.sample_rate, device=device, seconds=seconds) as live:
        stream = recognizer.stream(live.layout.rate, channels=live.layout.channels, **options)
        yield from stream.results(live.chunks)
