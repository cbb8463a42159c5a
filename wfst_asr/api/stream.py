"""Recognising audio as it arrives."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.audio.live import Chunk, Intake, Layout
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.parallel import serial_blas
from wfst_asr.core.result import Result
from wfst_asr.decode.commands import NO_SPEECH
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.endpoint import Endpointing
from wfst_asr.decode.listener import Listener
from wfst_asr.decode.spotting import Phrases
from wfst_asr.decode.wake import WakeListener

if TYPE_CHECKING:
    from wfst_asr.api.recognizer import Recognizer


class Stream:
    """One live signal, from `Recognizer.stream`. One thread at a time may use it."""

    def __init__(
        self,
        decoder: Decoder,
        layout: Layout,
        endpointing: Endpointing,
        *,
        adapt: bool,
        wake: Phrases | None = None,
    ) -> None:
        def listen(decoder: Decoder, origin: float) -> Listener:
            return Listener(decoder, endpointing, adapt=adapt, origin=origin)

        self._model = decoder.model
        self._intake = Intake(layout, self._model.frontend.sample_rate)
        self._listener: Listener | WakeListener = (
            WakeListener(decoder, wake, listen) if wake else listen(decoder, 0.0)
        )
        self._silent = "no command followed a wake phrase" if wake else NO_SPEECH
        self._outcome: Result | None = None
        with serial_blas():
            decoder.warm_up()

    @property
    def seconds(self) -> float:
        """How much audio has been fed. The times in results are on this clock."""
        return self._listener.seconds

    @property
    def in_utterance(self) -> bool:
        """Whether speech has begun whose final result is still to come."""
        return self._listener.in_utterance

    def feed(self, chunk: Chunk) -> list[Result]:
        """Decode more audio, and return the results that it brings; most often there are none.

        A chunk is bytes, by default 16-bit mono, or an array as `transcribe` takes. Each
        utterance gives `partial` results as its words change, then one `match` or `no_match`.
        """
        return self._hear(self._intake.feed(chunk))

    def flush(self) -> list[Result]:
        """End the audio, and return the results that `feed` has not. The stream can go on."""
        results = self._end()
        self._outcome = None
        return results

    def finish(self) -> Result:
        """End the audio, and return its surest match or, if it had none, a `no_match`.

        This is the answer for audio that holds one command, whether or not `feed` has returned
        it already. To handle each of many utterances once, end with `flush` instead.
        """
        self._end()
        outcome, self._outcome = self._outcome, None
        return outcome or Result("no_match", reason=self._silent, nearest="")

    def results(self, chunks: Iterable[Chunk]) -> Iterator[Result]:
        """Feed every chunk and then flush, yielding each result once, as soon as it is known."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.flush()

    def switch(self, recognizer: "Recognizer") -> None:
        """Listen with another grammar, lists or options from the next utterance on."""
        mine, theirs = self._model.frontend, recognizer.model.frontend
        if mine.filterbank != theirs.filterbank or not np.array_equal(
            mine.transform, theirs.transform
        ):
            raise AsrError("a stream cannot change its model", "open a new stream for that model")
        self._listener.decoder = recognizer.decoder

    def _hear(self, samples: Floats) -> list[Result]:
        with serial_blas():
            return self._noted(self._listener.feed(samples))

    def _end(self) -> list[Result]:
        results = self._hear(self._intake.finish())
        with serial_blas():
            return results + self._noted(self._listener.flush())

    def _noted(self, results: list[Result]) -> list[Result]:
        finals = (r for r in (self._outcome, *results) if r is not None and r.status != "partial")
        self._outcome = max(finals, key=lambda r: (r.status == "match", r.confidence), default=None)
        return results
