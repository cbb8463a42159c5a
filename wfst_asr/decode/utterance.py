"""One utterance of a stream, from the speech that opens it to its result.

The first pass says when the endpoint rules might be met. The result is then worked out, and the
rules are applied again to that, so a first pass that is misled by noise cuts no sentence short.
"""

from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.phones import SILENCE, Position, position_of
from wfst_asr.core.result import Result
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.activity import VoiceActivity
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.endpoint import Endpointing, Progress
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.results import result_of
from wfst_asr.decode.session import DecodingSession
from wfst_asr.decode.verification import verdict_of

LONG_STEP, SHORT_STEP = 0.32, 0.06
"""Seconds decoded at a time. Long steps cost far less, and short ones serve near the end."""

_RECHECK = 0.25  # amid sound, the result is worked out again once the audio has grown by this share


class Outcome(NamedTuple):
    """A result for the audio up to some moment, and how far the utterance had come by then."""

    result: Result
    hypothesis: Hypothesis
    progress: Progress
    voiced: float  # `VoiceActivity.speech` at that moment


class Utterance:
    """Speech in progress, from `start` seconds into the stream.

    Attributes:
        step: How many seconds to give `advance` next.
        text: The first pass's likeliest words so far, as they are spoken.
        held: The outcome at the latest pause that was waited through, if there was one.
    """

    def __init__(self, decoder: Decoder, endpointing: Endpointing, start: float) -> None:
        self.decoder, self.start, self._endpointing = decoder, start, endpointing
        # Live features are normalised by the past alone, which misleads a first pass's verifier.
        self._replays = decoder.has_rival and decoder.second_pass is None
        self._session = DecodingSession(decoder, start, scout=self._replays)
        self._activity = VoiceActivity(decoder.model.frontend.frame_rate)
        self._samples: list[Floats] = []
        self._words: list[str] = []
        self._latest: Outcome | None = None
        self.held: Outcome | None = None
        self.step, self.text, self._closing = LONG_STEP, "", False

    @property
    def samples(self) -> Floats:
        """All that it has been given."""
        return np.concatenate(self._samples)

    def advance(self, samples: Floats) -> Outcome | None:
        """Decode more samples, and return the outcome if the utterance is now over."""
        self._samples.append(samples)
        self._activity.feed(self._session.feed(samples))
        rules, first, latest = self._endpointing, self._first_progress(), self._latest
        if latest is not None and latest.voiced != self._activity.speech:
            grown = first.length >= min((1 + _RECHECK) * latest.progress.length, rules.longest)
            if not (grown or self._activity.quiet >= rules.gap):
                self.step = min(max(rules.gap - self._activity.quiet, SHORT_STEP), LONG_STEP)
                return None
            latest = self._latest = None
        if latest is None and (wait := rules.wait(first)) == 0:
            latest = self._latest = self._outcome()
        if latest is not None:
            progress = latest.progress
            silence = progress.trailing_silence + first.length - progress.length
            progress = progress._replace(length=first.length, trailing_silence=silence)
            if (wait := rules.wait(progress)) == 0:
                self._session.close()
                return latest._replace(progress=progress)
            self.held = latest if silence >= rules.pause else self.held
        ending = self._closing and latest is None and first.trailing_silence < LONG_STEP
        self.step = SHORT_STEP if ending else min(max(wait, SHORT_STEP), LONG_STEP)
        return None

    def finish(self, samples: Floats) -> Outcome:
        """End the utterance with these samples."""
        self._samples.append(samples)
        self._activity.feed(self._session.feed(samples, last=not self._replays))
        with self._session:
            return self._outcome()

    def _first_progress(self) -> Progress:
        path, length = self._session.first_path(), self._session.seconds
        if path is None or not len(phones := np.flatnonzero(path.mark)):
            return Progress(length, self._activity.quiet)
        words = [self.decoder.compiled.words[label] for label in path.words.tolist()]
        if words != self._words:
            self._words, self._closing = words, self._is_closed(words)
            self.text = " ".join(word for word in words if word != GARBAGE)
        pausing = position_of(int(path.mark[phones[-1]])) == Position.BETWEEN
        rate = self.decoder.model.frontend.frame_rate
        silence = (path.frames[-1] - path.frames[phones[-1]]) / rate if pausing else 0.0
        # Clatter after a command can keep the quiet from coming, but the path stays in silence.
        despite = silence - self._endpointing.pause if words else 0.0
        trailing = max(min(silence, self._activity.quiet), despite)
        if self._activity.quiet >= self._endpointing.gap:
            trailing = max(trailing, self._activity.quiet)
        return Progress(length, trailing, closed=self._closing and path.complete)

    def _is_closed(self, words: list[str]) -> bool:
        if self.decoder.compiled.grammar is None:
            return False
        progress = self.decoder.compiled.parser.progress(words)
        return progress.complete and not progress.following

    def _outcome(self) -> Outcome:
        if not self._replays:
            return self._outcome_of(self._session)
        with DecodingSession(self.decoder, self.start) as session:
            session.feed(self.samples, last=True)
            return self._outcome_of(session)

    def _outcome_of(self, session: DecodingSession) -> Outcome:
        hypothesis = session.hypothesis()
        result = result_of(self.decoder, [hypothesis], tell_heard=False)
        matched = result.status == "match"
        spoken = hypothesis.reference["phone"] != SILENCE
        if hypothesis.path is not None and (matched or not self.decoder.has_rival):
            spoken[: hypothesis.segments.word_frames().max(initial=0)] = True
        rate = self.decoder.model.frontend.frame_rate
        silence = (len(spoken) - 1 - np.flatnonzero(spoken).max(initial=-1)) / rate
        if hypothesis.windows is None:  # a GMM's rival finds words in any noise
            silence = max(silence, self._first_progress().trailing_silence)
        vouched = matched and self.decoder.threshold is not None
        progress = Progress(
            len(spoken) / rate, silence, matched=matched,
            closed=matched and self._is_closed(hypothesis.spoken()),
            unfinished=not vouched and self._begins_a_sentence(session, hypothesis),
        )  # fmt: skip
        return Outcome(result, hypothesis, progress, self._activity.speech)

    def _begins_a_sentence(self, session: DecodingSession, hypothesis: Hypothesis) -> bool:
        if self.decoder.compiled.grammar is None:
            return False
        begun = session.unfinished(hypothesis)
        if not (words := begun.spoken()) or self.decoder.compiled.parser.progress(words).complete:
            return False
        return verdict_of(begun).sentence >= self.decoder.model.settings.threshold / 4
