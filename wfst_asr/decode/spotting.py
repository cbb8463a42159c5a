"""Finding phrases within any speech.

A small graph lets the phrases compete with speech in general, which is cheap and proposes far too
many. The audio around each proposal is then decoded and verified as a command's would be.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.phones import SILENCE
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.scoring import ModelScorer, SampleQueue
from wfst_asr.decode.segments import Segments
from wfst_asr.decode.verification import phrase_probability
from wfst_asr.grammar.parse import Parser

STEP = 0.24
"""Seconds searched at a time."""

_SETTLED = 0.1  # seconds that must follow a phrase before it is judged
_LONGEST_PAUSE = 0.5  # between the words of one phrase
_BEFORE, _AFTER = 0.5, 0.2  # the context in which a proposal is verified
_RESTART, _REPLAYED = 20.0, 5.0  # the search's history is cut from the one to the other
_HEAD_START = 8.0  # the first pass charges this for a second of other speech, to miss no phrase
_HOPELESS = 0.002  # a proposal that the first pass gives less is not worth a second
_AMID_TALK = 0.15  # the odds of a phrase within other speech, where every syllable is a chance
_PAUSE = 0.25, 0.05  # it is not within speech if these seconds before it are quiet


@dataclass(frozen=True)
class Detection:
    """One occurrence of a phrase, as it was given, with its times in seconds."""

    text: str
    start: float
    end: float
    confidence: float


class Phrases:
    """What to look for. It does not change, so threads may share it."""

    def __init__(self, decoder: Decoder, parser: Parser) -> None:
        """The decoder loops over garbage and phrases; the parser knows the phrases alone."""
        model, self._final, self._parser = decoder.model, decoder, parser
        lead = _HEAD_START / model.frontend.frame_rate / model.settings.acoustic_scale
        eager = model.with_settings(garbage_bonus=model.settings.garbage_bonus - lead)
        self.first = decoder.changed(eager, fast=True)

    def _name(self, words: Sequence[str]) -> str | None:
        parse = self._parser.parse(words)
        return None if parse is None else " ".join(token[0] for token in parse.tokens)

    def found_in(self, segments: Segments) -> Iterator[tuple[str, Segments]]:
        """Yield each longest phrase along a path, with the segments of its words alone."""
        words = [self.first.compiled.words[label] for label in segments.words.tolist()]
        frames, first = segments.word_frames(), 0
        longest = _LONGEST_PAUSE * self.first.model.frontend.frame_rate
        joins = np.append(frames[1:, 0] - frames[:-1, 1] <= longest, False).tolist()
        while first < len(words):
            limit = first + (words[first] != GARBAGE)
            while limit > first and joins[limit - 1] and words[limit] != GARBAGE:
                limit += 1
            named = ((self._name(words[first:end]), end) for end in range(limit, first, -1))
            text, end = next(((t, end) for t, end in named if t is not None), (None, first + 1))
            if text is not None:
                yield text, segments.only(slice(first, end))
            first = end

    def verified(self, proposal: Detection, samples: Floats, start: float) -> Detection:
        """Return a proposal as the audio around it, which begins at `start`, bears it out."""
        found = self._best(self.first, proposal, samples, start)
        if found.confidence >= _HOPELESS and self._final.second_pass is not None:
            found = self._best(self._final, proposal, samples, start)
        return replace(found, confidence=round(found.confidence, 4))

    def _best(
        self, decoder: Decoder, proposal: Detection, samples: Floats, start: float
    ) -> Detection:
        hypothesis, best = decoder.decode(samples, start), proposal
        for text, own in self.found_in(hypothesis.segments) if hypothesis.path else ():
            begin, end = map(hypothesis.seconds, own.word_frames().ravel()[[0, -1]].tolist())
            if proposal.start < (begin + end) / 2 < proposal.end:
                chance = phrase_probability(hypothesis, own, samples)
                odds = chance * _prior_odds(hypothesis, own.word_frames()[0, 0])
                found = Detection(text, begin, end, odds / (odds + 1 - chance))
                best = max(best, found, key=lambda each: each.confidence)
        return best


def _prior_odds(hypothesis: Hypothesis, frame: int) -> float:
    rate = hypothesis.decoder.model.frontend.frame_rate
    first, end = (max(frame - round(seconds * rate), 0) for seconds in _PAUSE)
    return _AMID_TALK if (hypothesis.reference["phone"][first:end] != SILENCE).any() else 1.0


class Watch:
    """The search of one unbroken signal, in constant memory."""

    def __init__(self, phrases: Phrases, origin: float = 0.0) -> None:
        decoder = phrases.first
        self._phrases, self._frontend = phrases, decoder.model.frontend
        self._queue = SampleQueue(self._frontend, origin)
        self._search = decoder.searches.take(decoder.pruning)
        self._judged = origin  # where the last proposal ended
        self._restart(origin, np.zeros(0, np.float32))

    @property
    def seconds(self) -> float:
        """The time up to which audio has arrived."""
        return self._queue.arrived

    def feed(self, samples: Floats) -> list[Detection]:
        """Take mono samples at the model's rate, and return the proposals that are now settled."""
        self._queue.add(samples)
        found = []
        while (block := self._queue.take(STEP)) is not None:
            found += self._advance(block, last=False)
            if self._queue.taken - self._start > _RESTART:
                start = self._queue.taken - _REPLAYED
                self._restart(start, self._samples_from(start))
        return found

    def finish(self) -> list[Detection]:
        """End the signal, and return the remaining proposals."""
        return self._advance(self._queue.rest(), last=True)

    def _restart(self, start: float, replayed: Floats) -> None:
        self._scorer = ModelScorer(self._frontend, self._phrases.first.acoustics, keep=False)
        self._start, self._samples = start, [replayed.copy()]
        self._search.reset()
        self._search.advance(*self._scorer.feed(replayed, False)[:2])

    def _samples_from(self, start: float) -> Floats:
        self._samples = [np.concatenate(self._samples)]
        return self._samples[0][round((start - self._start) * self._frontend.sample_rate) :]

    def _advance(self, samples: Floats, *, last: bool) -> list[Detection]:
        self._samples.append(samples)
        self._search.advance(*self._scorer.feed(samples, last)[:2])
        if (path := self._search.best_path(finished=last)) is None:
            return []
        frontend, spelling = self._frontend, self._phrases.first.compiled.words
        fresh = path.frames[:-1] >= (self._judged - self._start) * frontend.frame_rate - 1
        if all(spelling[label] in ("", GARBAGE) for label in set(path.word[fresh].tolist())):
            return []
        settled = self._start + frontend.seconds(self._search.frame) - (0 if last else _SETTLED)
        found = []
        for text, own in self._phrases.found_in(Segments.of(path)):
            ends = own.word_frames().ravel()[[0, -1]].tolist()
            begin, end = (round(self._start + frontend.seconds(frame), 3) for frame in ends)
            if (begin + end) / 2 > self._judged and end <= settled + 1e-3:
                start, self._judged = max(begin - _BEFORE, self._start), end
                length = round((end + _AFTER - start) * frontend.sample_rate)
                around = self._samples_from(start)[:length]
                found.append(self._phrases.verified(Detection(text, begin, end, 0), around, start))
        return found
