"""Utterance after utterance from one unbroken signal, in constant memory."""

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.result import Result
from wfst_asr.decode.acoustics import Acoustics
from wfst_asr.decode.activity import VoiceActivity
from wfst_asr.decode.commands import NO_SPEECH
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.endpoint import Endpointing
from wfst_asr.decode.results import result_of, with_heard
from wfst_asr.decode.scoring import ModelScorer, SampleQueue
from wfst_asr.decode.speakers import SpeakerMemory
from wfst_asr.decode.utterance import LONG_STEP, Outcome, Utterance

_LEAD_IN = 0.96  # seconds up to the moment when speech is noticed, with which an utterance begins


class Listener:
    """Waits for speech, which costs little, and decodes it until it ends.

    Attributes:
        decoder: For the next utterance. Another that has the same model may be put here.
    """

    def __init__(
        self, decoder: Decoder, endpointing: Endpointing, *, adapt: bool, origin: float = 0.0
    ) -> None:
        self.decoder, self._endpointing = decoder, endpointing
        self._frontend = decoder.model.frontend
        self._frontend.stream()  # a model that cannot stream says so now
        self._silence = Acoustics(decoder.model, np.zeros(0, np.int32), stride=2)
        self._memory = SpeakerMemory() if adapt and decoder.second_pass is None else None
        self._queue = SampleQueue(self._frontend, origin)
        self._utterance: Utterance | None = None
        self._shown = ""
        self._wait_for_speech(np.zeros(0, np.float32))

    @property
    def in_utterance(self) -> bool:
        return self._utterance is not None

    @property
    def seconds(self) -> float:
        """The time up to which audio has arrived."""
        return self._queue.arrived

    def feed(self, samples: Floats) -> list[Result]:
        """Take mono samples at the model's rate, and return the results that they bring."""
        self._queue.add(samples)
        results: list[Result] = []
        while (block := self._queue.take(self._step())) is not None:
            if self._utterance is None:
                if not self._holds_speech(block, last=False):
                    continue
                self._utterance, block = self._begin(), self._recent
            if (outcome := self._utterance.advance(block)) is not None:
                results += self._deliver(self._utterance, outcome)
            elif (text := self._utterance.text) and text != self._shown:
                self._shown = text
                results.append(Result("partial", text))
        return results

    def flush(self) -> list[Result]:
        """End the signal and any utterance in it. Later audio is a new signal on the same clock."""
        block, results = self._queue.rest(), []
        if self._utterance is None and self._holds_speech(block, last=True):
            self._utterance, block = self._begin(), self._recent
        if self._utterance is not None:
            results = self._deliver(self._utterance, self._utterance.finish(block))
        self._wait_for_speech(block[:0])
        return results

    def _step(self) -> float:
        return LONG_STEP if self._utterance is None else self._utterance.step

    def _wait_for_speech(self, recent: Floats) -> None:
        self._gate = ModelScorer(self._frontend, self._silence, keep=False)
        self._activity, self._recent = VoiceActivity(self._frontend.frame_rate), recent[:0]
        if len(recent):
            self._holds_speech(recent, last=False)

    def _holds_speech(self, samples: Floats, *, last: bool) -> bool:
        kept = round(_LEAD_IN * self._frontend.sample_rate)
        self._recent = np.concatenate([self._recent, samples])[-kept:]
        self._activity.feed(self._gate.feed(samples, last).voiced)
        return self._activity.speech > 0

    def _begin(self) -> Utterance:
        start = self._queue.taken - len(self._recent) / self._frontend.sample_rate
        return Utterance(self.decoder, self._endpointing, start)

    def _deliver(self, utterance: Utterance, outcome: Outcome) -> list[Result]:
        samples, rate, shown = utterance.samples, self._frontend.sample_rate, self._shown
        self._utterance, self._shown = None, ""
        spoken = outcome.progress.length - min(outcome.progress.trailing_silence, _LEAD_IN) / 2
        self._wait_for_speech(samples[round(spoken * rate) :])
        hypothesis, result, held = outcome.hypothesis, outcome.result, utterance.held
        results = []
        if result.status == "no_match" and held is not None and held.voiced != outcome.voiced:
            # The sentence that was waited for never came, and what followed stands alone.
            cut = held.progress.length
            samples = samples[round(cut * rate) :]
            hypothesis = utterance.decoder.decode(samples, utterance.start + cut)
            results.append(with_heard(held.result, held.hypothesis))
            result = result_of(utterance.decoder, [hypothesis], tell_heard=False)
        if self._memory is not None:
            result = self._memory.review(result, hypothesis, samples)
        if result.status == "match" or shown or result.reason != NO_SPEECH:
            results.append(with_heard(result, hypothesis))
        return results
