"""Finding phrases within any speech.

A small graph lets the phrases compete with speech in general, which is cheap and proposes far too
many. Each proposal is then held, phone by phone, against the best sequence of any phones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wfst_asr.core.arrays import Floats, Indices, Ints
from wfst_asr.core.phones import Position, position_of
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.confidence import logistic
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.live import LiveFeatures, joined
from wfst_asr.decode.segments import Segments
from wfst_asr.features.frontend import Features
from wfst_asr.search.search import Search

_STEP = 24  # frames searched at a time
_SETTLED = 10  # frames that must follow a phrase before it is judged
_LONGEST_PAUSE = 50  # frames between the words of one phrase
_RESTART, _REPLAYED = 2000, 500  # frames: the search's history is cut from the one to the other
# Of a constant; the margin over any phones, by frame; that over garbage, by phone, where no one
# phone can count for much; the log of the phones' mean length; and that of their number.
_WEIGHTS = -4.0, 9.0, 10.0, 5.5, 1.5
_USUAL_FRAMES = 8  # of a phone. A false match squeezes its phones into what little fits them


@dataclass(frozen=True)
class Detection:
    """One occurrence of a phrase, as it was given, with its times in seconds."""

    text: str
    start: float
    end: float
    confidence: float


class Phrases:
    """What to look for. It does not change, so threads may share it."""

    def __init__(self, decoder: Decoder, name: Callable[[Sequence[str]], str | None]) -> None:
        """The decoder loops over garbage and phrases; `name` gives the phrase that words make."""
        self.decoder, self.name, self._rival = decoder, name, decoder.free_phones

    def confidence(self, features: Features, pdfs: Ints, spans: Indices) -> float:
        """Return the probability of a phrase, whose P phones cover the (P, 2) `spans` of frames."""
        begin, end = spans[0, 0], spans[-1, 1]
        margins = self._rival.margins(features, begin, pdfs[begin:end])
        margins = margins * self.decoder.model.settings.acoustic_scale
        running = np.pad(margins.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
        totals, lengths = np.diff(running[:, spans - begin])[..., 0], np.diff(spans)[:, 0].clip(1)
        by_frame, by_phone = (
            totals[0].sum() / lengths.sum(),
            np.tanh(3 * totals[1] / lengths).mean(),
        )
        pace = min(np.log(lengths.mean() / _USUAL_FRAMES), np.log(2))
        evidence = 1, by_frame, by_phone, pace, np.log(len(spans))
        return round(float(logistic(np.dot(_WEIGHTS, evidence))), 4)


class Watch:
    """The search of one unbroken signal, in constant memory."""

    def __init__(self, phrases: Phrases, origin: float = 0.0) -> None:
        decoder = phrases.decoder
        self._phrases, self._frontend, self._origin = phrases, decoder.model.frontend, origin
        self._live, self._score = LiveFeatures(self._frontend), decoder.acoustics.open()
        self._search = Search(decoder.compiled.graph, decoder.pruning)
        self._features: list[Features] = []
        self._first = self._judged = 0  # where the search began, and the last proposal ended

    @property
    def seconds(self) -> float:
        """How much audio has arrived."""
        return self._origin + self._live.samples / self._frontend.sample_rate

    def feed(self, samples: Floats) -> list[Detection]:
        """Take mono samples at the model's rate, and return the proposals that are now settled."""
        self._live.add(samples)
        found = []
        while (features := self._live.take(_STEP)) is not None:
            found += self._advance(features, last=False)
            if self._search.frame > _RESTART:
                self._restart()
        return found

    def finish(self) -> list[Detection]:
        """End the signal, and return the remaining proposals."""
        return self._advance(self._live.rest(), last=True)

    def _advance(self, features: Features, *, last: bool) -> list[Detection]:
        self._features.append(features)
        scores, rows, _ = self._score(features, last)
        self._search.advance(scores, rows)
        if (path := self._search.best_path(finished=last)) is None:
            return []
        spelling = self._phrases.decoder.compiled.words
        unjudged = path.word[path.frames[:-1] >= self._judged - self._first]
        if all(spelling[label] in ("", GARBAGE) for label in set(unjudged.tolist())):
            return []
        segments, found = Segments.of(path), []
        words = [spelling[label] for label in segments.words.tolist()]
        spans = (segments.word_frames() + self._first).tolist()
        settled = self._first + self._search.frame - (0 if last else _SETTLED)
        for first, (begin, _) in enumerate(spans):
            if words[first] == GARBAGE or begin < self._judged:
                continue
            if (phrase := self._phrase_at(words, spans, first)) is None:
                continue
            text, end = phrase
            if spans[end - 1][1] > settled:
                break
            self._judged = spans[end - 1][1]
            phones = slice(segments.first[first], segments.end[end - 1] + 1)
            confidence = self._judge(path.frame_pdfs(), segments, phones)
            found.append(Detection(text, self._time(begin), self._time(self._judged), confidence))
        return found

    def _phrase_at(
        self, words: list[str], spans: list[list[int]], first: int
    ) -> tuple[str, int] | None:
        """Return the longest phrase that begins with a word, and the word after it."""
        limit = first + 1
        while limit < len(words) and words[limit] != GARBAGE:
            if spans[limit][0] - spans[limit - 1][1] > _LONGEST_PAUSE:
                break
            limit += 1
        for end in range(limit, first, -1):
            if (text := self._phrases.name(words[first:end])) is not None:
                return text, end
        return None

    def _judge(self, pdfs: Ints, segments: Segments, phones: slice) -> float:
        bounds = segments.frames[phones]
        spoken = position_of(segments.labels[phones][: len(bounds) - 1]) != Position.BETWEEN
        self._features = [joined(self._features)]
        spans = np.column_stack([bounds[:-1], bounds[1:]])[spoken]
        return self._phrases.confidence(self._features[0], pdfs, spans)

    def _restart(self) -> None:
        dropped = self._search.frame - _REPLAYED
        values, loud = joined(self._features)
        self._features = [Features(values[dropped:], loud[dropped:])]
        self._first += dropped
        self._score = self._phrases.decoder.acoustics.open()
        self._search.reset()
        self._search.advance(*self._score(self._features[0], False)[:2])

    def _time(self, frame: int) -> float:
        return round(self._origin + self._frontend.seconds(frame), 3)
