"""A stream in which only what follows a wake phrase is a command."""

from collections.abc import Callable

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.result import Result
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.listener import Listener
from wfst_asr.decode.scoring import SampleQueue
from wfst_asr.decode.spotting import STEP, Phrases, Watch

THRESHOLD = 0.2
"""A wake phrase needs less confidence than a keyword, since a command has still to be verified."""

ATTENTION = 5.0
"""Seconds after a wake phrase within which a command must begin."""

_KEPT = 8.0  # seconds of audio, from which a command can still be decoded


class WakeListener:
    """Spots wake phrases with the first pass, and gives the utterance after each to a `Listener`.

    Attributes:
        decoder: As for `Listener`.
    """

    def __init__(
        self, decoder: Decoder, phrases: Phrases, listen: Callable[[Decoder, float], Listener]
    ) -> None:
        """`listen` opens a listener whose audio begins at a given time."""
        self.decoder, self._phrases, self._listen = decoder, phrases, listen
        self._rate = decoder.model.frontend.sample_rate
        self._queue = SampleQueue(decoder.model.frontend)
        self._begin()

    def _begin(self) -> None:
        self._watch, self._recent = Watch(self._phrases, self._queue.taken), list[Floats]()
        self._listener: Listener | None = None
        self._woken = 0.0
        self._again: float | None = None  # the end of a wake phrase that came within an utterance

    @property
    def in_utterance(self) -> bool:
        return self._listener is not None and self._listener.in_utterance

    @property
    def seconds(self) -> float:
        return self._queue.arrived

    def feed(self, samples: Floats) -> list[Result]:
        """As `Listener.feed`."""
        self._queue.add(samples)
        results = []
        while (block := self._queue.take(STEP)) is not None:
            results += self._advance(block, last=False)
        return results

    def flush(self) -> list[Result]:
        """As `Listener.flush`."""
        results = self._advance(self._queue.rest(), last=True)
        self._begin()
        return results

    def _advance(self, samples: Floats, *, last: bool) -> list[Result]:
        self._recent = [*self._recent[-round(_KEPT / STEP) :], samples]
        for found in self._watch.feed(samples) + (self._watch.finish() if last else []):
            self._again = found.end if found.confidence >= THRESHOLD else self._again
        results = self._command(samples, last) if self._listener else []
        # A command may hold the wake phrase, so that wakes again only if the command fails.
        if self._again is not None and not self.in_utterance:
            self._woken, self._again = self._again, None
            recent = np.concatenate(self._recent)
            count = min(round((self._queue.taken - self._woken) * self._rate), len(recent))
            self._listener = self._listen(self.decoder, self._queue.taken - count / self._rate)
            results += self._command(recent[len(recent) - count :], last)
        return results

    def _command(self, samples: Floats, last: bool) -> list[Result]:
        if (listener := self._listener) is None:
            return []
        listener.decoder = self.decoder
        results = listener.feed(samples) + (listener.flush() if last else [])
        for count, result in enumerate(results, 1):
            if result.status == "match" or (result.status == "no_match" and result.heard != ""):
                self._listener = None
                self._again = None if result.status == "match" else self._again
                return results[:count]
        if not listener.in_utterance and listener.seconds - self._woken > ATTENTION:
            self._listener = None
        return results
