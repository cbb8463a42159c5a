"""Utterance after utterance from one unbroken signal, in constant memory."""

from collections.abc import Callable

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.result import Result
from wfst_asr.decode.acoustics import Acoustics
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.endpoint import LONG_STEP, Ending, Endpointing, Searches, Utterance
from wfst_asr.decode.live import Activity, LiveFeatures, joined
from wfst_asr.features.frontend import Features

_KEPT_FRAMES = 40  # from before the step in which speech is noticed, for a soft beginning


class Listener:
    """Waits for speech, which costs little, and decodes it until it ends.

    Attributes:
        decoder: For the next utterance. Another that has the same model may be put here.
    """

    def __init__(
        self, decoder: Decoder, waits: Endpointing, review: Callable[[Ending], Result]
    ) -> None:
        """`review` has the last word on each utterance's result."""
        self.decoder, self._waits, self._review = decoder, waits, review
        self._frontend = decoder.model.frontend
        self._gate = Acoustics(decoder.model, np.zeros(0, np.int32), stride=2)
        self._searches = Searches(decoder)
        self._utterance: Utterance | None = None
        self._shown, self._began = "", 0
        self._open(0.0)

    @property
    def in_utterance(self) -> bool:
        return self._utterance is not None

    @property
    def seconds(self) -> float:
        """How much audio has arrived."""
        return self._origin + self._live.samples / self._frontend.sample_rate

    def feed(self, samples: Floats) -> list[Result]:
        """Take mono samples at the model's rate, and return the results that they bring."""
        self._live.add(samples)
        results: list[Result] = []
        while (features := self._live.take(self._step())) is not None:
            if (utterance := self._hear(features, last=False)) is None:
                continue
            if (ending := utterance.ending()) is not None:
                results += self._deliver(utterance, ending)
            elif (text := utterance.text) and text != self._shown:
                self._shown = text
                results.append(Result("partial", text))
        return results

    def flush(self) -> list[Result]:
        """End the signal and any utterance in it. Later audio is a new signal on the same clock."""
        results, end = [], self.seconds
        if (utterance := self._hear(self._live.rest(), last=True)) is not None:
            results = self._deliver(utterance, utterance.conclude(end))
        self._open(end)
        return results

    def _open(self, origin: float) -> None:
        self._live, self._activity, self._origin = LiveFeatures(self._frontend), Activity(), origin
        self._frames = 0
        self._kept = Features(np.zeros((0, self._frontend.dimension), "f4"), np.zeros(0, bool))

    def _step(self) -> int:
        return LONG_STEP if self._utterance is None else self._utterance.step

    def _hear(self, features: Features, *, last: bool) -> Utterance | None:
        recent = joined([self._kept, features])
        self._keep(recent, _KEPT_FRAMES)
        self._frames += len(features.values)
        if self._utterance is not None:
            self._utterance.advance(features, last)
        elif self._holds_speech(features):
            if self._searches.decoder is not self.decoder:
                self._searches = Searches(self.decoder)
            self._began, bank = self._frames - len(recent.values), self._frontend.filterbank
            start = self._origin + self._began * bank.frame_shift / bank.sample_rate
            self._utterance = Utterance(self._searches, self._waits, start)
            self._utterance.advance(recent, last)
        return self._utterance

    def _keep(self, features: Features, count: int) -> None:
        first = max(0, len(features.values) - count)
        self._kept = Features(features.values[first:], features.loud[first:])

    def _holds_speech(self, features: Features) -> bool:
        if features.loud.any():
            background = self._gate.open()(features, True).background
        else:
            background = np.zeros((len(features.loud), 2), np.float32)
        self._activity.hear(features.loud, background, 0)
        return self._activity.speech > 0

    def _deliver(self, utterance: Utterance, ending: Ending) -> list[Result]:
        unsearched = self._frames - self._began - utterance.frames
        self._keep(self._kept, unsearched + min(utterance.quiet, _KEPT_FRAMES))
        shown, self._shown = self._shown, ""
        self._utterance, self._activity = None, Activity()
        if ending.heard.decoder.compiled.grammar is not None:  # dictation goes on in one voice
            self._live.loosen()
        result = self._review(ending)
        return [result] if result.status == "match" or shown or not utterance.slight else []
