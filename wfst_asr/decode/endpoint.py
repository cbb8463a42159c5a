"""One utterance of a stream, and the decision that it is over.

Speech that resumes after a break may go on with the sentence or begin the real one, as after a
cough. So each break starts another search on the same scores, and
the earliest search that the audio bears out has the say.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import Position, position_of
from wfst_asr.core.result import Result
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.acoustics import Scored
from wfst_asr.decode.confidence import gather_evidence, probabilities
from wfst_asr.decode.decoder import Decoder, Heard, Hearing
from wfst_asr.decode.live import Activity, joined
from wfst_asr.decode.recording import result_of
from wfst_asr.features.frontend import Features
from wfst_asr.search.search import Search

LONG_STEP, SHORT_STEP = 32, 6
"""Frames decoded at a time. Long steps cost far less, and short ones serve when the end is near."""

_AT_ONCE = 8  # frames of silence that end a sentence which nothing can follow
_BREAK = 30  # frames of quiet after which a new sentence may begin
_LEAD_IN = 20  # frames before the speech that such a sentence is searched from
_RECALLED = 150  # frames before a break whose speech may count as extra words
_KEPT_BYTES = 4 << 20  # the largest search of a grammar that is kept between utterances
_MAX_SEARCHES = 3
_GIVEN_UP = 0.8  # of the patience; a path's silence may begin a little after the quiet does
_LEAST_SPEECH = 12  # frames, below which a failure to match is not worth a result


@dataclass(frozen=True)
class Endpointing:
    """How long to wait, in seconds.

    Attributes:
        pause: The silence that ends a sentence which could go on, or speech that fits none.
        patience: The silence that ends a sentence which is still incomplete.
        longest: An utterance is ended at this length, which bounds a stream's memory.
    """

    pause: float = 0.8
    patience: float = 2.5
    longest: float = 30.0

    def __post_init__(self) -> None:
        for name in (item.name for item in fields(self)):
            if not 0.1 <= (value := getattr(self, name)) <= 600:
                raise AsrError(f"{name} cannot be {value}", "give from 0.1 to 600 seconds")


class Ending(NamedTuple):
    """An utterance's result, with the search and the features that it came from."""

    result: Result
    heard: Heard
    features: Features


class Searches:
    """Lends out searches of one decoder's graph, so that utterances reuse their memory."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self._spare: Search | None = None
        self._closing: dict[int, bool] = {}

    def hearing(self, start: float) -> Hearing:
        decoder, search, self._spare = self.decoder, self._spare, None
        return Hearing(decoder, search or Search(decoder.compiled.graph, decoder.pruning), start)

    def release(self, hearing: Hearing) -> None:
        """Keep a search for reuse, unless noise, which every path fits alike, has swollen it."""
        if hearing.search.nbytes <= _KEPT_BYTES or not self.decoder.compiled.grammar:
            self._spare = hearing.search

    def closing(self, state: int) -> bool:
        """Tell whether no path from a state writes another word."""
        if state not in self._closing:
            graph = self.decoder.compiled.graph
            first, seen, stack = graph.states["first"], {state}, [state]
            while stack:
                source = stack.pop()
                bounds = first[source : source + 2]
                before, after = graph.word_arcs.searchsorted(bounds).tolist()
                if before < after or self._closing.get(source) is False:
                    self._closing[state] = False
                    return False
                onward = set(graph.arcs["target"][bounds[0] : bounds[1]].tolist()) - seen
                seen |= onward
                stack += onward
            self._closing |= dict.fromkeys(seen, True)
        return self._closing[state]


class _Attempt:
    """One search, from frame `first` of the utterance, and what its best path now says."""

    def __init__(self, hearing: Hearing, first: int, earlier: Floats | None = None) -> None:
        self.hearing, self.first, self.earlier = hearing, first, earlier
        self.words: list[str] = []
        self.silence, self.state = 0, hearing.search.graph.start
        self._fit: float | None = None

    def advance(self, scored: Scored) -> None:
        self.hearing.advance(scored)
        path, self._fit = self.hearing.search.best_path(finished=False), None
        if path is None or not len(phones := np.flatnonzero(path.mark)):
            return
        pausing = position_of(int(path.mark[phones[-1]])) == Position.BETWEEN
        self.silence = int(path.frames[-1] - path.frames[phones[-1]]) if pausing else 0
        spelling = self.hearing.decoder.compiled.words
        self.words, self.state = [spelling[label] for label in path.words.tolist()], path.state

    def fit(self) -> float:
        """Return the probability that the words so far were said."""
        if self._fit is None:
            heard, self._fit = self.hearing.heard(np.inf, finished=False), 0.0
            if self.words and heard.path is not None:
                evidence = gather_evidence(heard.segments, heard.background)
                self._fit = probabilities(evidence, heard.decoder.model.settings.confidence)[1]
        return self._fit

    def plausible(self) -> bool:
        threshold = self.hearing.decoder.threshold
        return bool(self.words) and (threshold is None or self.fit() >= threshold / 4)


class Utterance:
    """Speech in progress, from `start` seconds into the stream.

    Attributes:
        step: How many frames to give `advance` next.
        frames: How many have been searched, which may be fewer than it was given.
    """

    def __init__(self, searches: Searches, waits: Endpointing, start: float) -> None:
        decoder = searches.decoder
        self._decoder, self._searches, self._start = decoder, searches, start
        self._has_grammar = decoder.compiled.grammar is not None
        self._rejects = self._has_grammar and decoder.threshold is not None
        bank = decoder.model.frontend.filterbank
        self._rate = bank.sample_rate / bank.frame_shift
        self._pause, self._longest = waits.pause * self._rate, waits.longest * self._rate
        self._patience = max(waits.patience * self._rate, self._pause)
        self._score, self._activity = decoder.acoustics.open(), Activity()
        self._features: list[Features] = []
        self._loud = np.zeros(0, bool)
        self._recent: list[Scored] = []
        self._background = np.zeros((0, 2), np.float32)
        self.step, self.frames, self._given = LONG_STEP, 0, 0
        self._attempts = [self._attempt(0)]
        self._leader = self._attempts[0]

    @property
    def text(self) -> str:
        """The likeliest words so far, as they are spoken."""
        return " ".join(word for word in self._leader.words if word != GARBAGE)

    @property
    def quiet(self) -> int:
        """The frames at the end that hold neither speech nor a word."""
        return min(self._activity.quiet, self._leader.silence)

    @property
    def slight(self) -> bool:
        """Whether there was too little speech for a failure to be news."""
        return self._activity.speech < _LEAST_SPEECH

    def advance(self, features: Features, last: bool = False) -> None:
        """Search the next frames; `last` says that the signal ends with them."""
        self._features.append(features)
        self._given += len(features.values)
        scored = self._score(features, last)
        loud, count = np.concatenate([self._loud, features.loud]), len(scored.rows)
        self._loud = loud[count:]
        if not count:
            return
        resumed = self._activity.hear(loud[:count], scored.background, _BREAK)
        if resumed is not None and self._rejects:
            self._begin_again(max(0, _LEAD_IN - resumed), brief=self._activity.gap < self._pause)
        for attempt in self._attempts:
            attempt.advance(scored)
        self.frames += count
        self._background = np.concatenate([self._background, scored.background])[-_RECALLED:]
        self._recent = [*self._recent[-(_LEAD_IN // SHORT_STEP) :], scored]
        if len(self._attempts) > 1 and (resumed is not None or self._activity.quiet >= _AT_ONCE):
            plausible = (attempt for attempt in self._attempts[:-1] if attempt.plausible())
            self._leader = next(plausible, self._attempts[-1])

    def ending(self) -> Ending | None:
        """Return the outcome if the utterance is over; otherwise set `step`."""
        leader, quiet, silence = self._leader, self._activity.quiet, self.quiet
        overdue = self.frames - self._attempts[0].first - self._longest
        if overdue >= 0 and len(self._attempts) > 1 and leader is not self._attempts[0]:
            self._drop(self._attempts[0])
        elif overdue >= 0 or (overdue >= -self._longest / 4 and silence >= _BREAK):
            return self.conclude()
        if quiet >= self._patience or (quiet >= self._pause and not leader.plausible()):
            return self.conclude()
        closing = self._has_grammar and self._searches.closing(leader.state)
        # Clatter after a command can keep the quiet from coming, but the path stays in silence.
        waited = max(silence, leader.silence - self._pause)
        if waited >= (_AT_ONCE if closing else self._pause):
            if not self._has_grammar:
                return self.conclude()
            _, following, complete = self._decoder.compiled.parser.progress(leader.words)
            if complete and silence >= self._pause:
                return self.conclude()
            if complete and (waited >= self._pause or not following) and leader.plausible():
                ending = self._ending_of(leader, np.inf)
                if ending.result.status == "match" and ending.heard.spoken() == leader.words:
                    return self._over(ending)
        if closing and leader.silence < _BREAK:
            self.step = SHORT_STEP
        elif self._pause - LONG_STEP < silence < self._pause:
            self.step = max(SHORT_STEP, math.ceil(self._pause - silence))
        else:
            self.step = LONG_STEP
        return None

    def conclude(self, end: float = np.inf) -> Ending:
        """End the utterance now, `end` seconds into the stream at the latest."""
        endings = []
        for attempt in self._attempts:
            endings.append(self._ending_of(attempt, end))
            if endings[-1].result.status == "match":
                return self._over(endings[-1])
        return self._over(max(endings, key=lambda ending: ending.result.confidence))

    def _attempt(self, first: int, earlier: Floats | None = None) -> _Attempt:
        return _Attempt(self._searches.hearing(self._start + first / self._rate), first, earlier)

    def _begin_again(self, before: int, *, brief: bool) -> None:
        """Start another search, up to `before` frames back.

        Words before a `brief` break still count against it, since they may be "do not".
        """
        if len(self._attempts) == _MAX_SEARCHES:
            others = (attempt for attempt in self._attempts if attempt is not self._leader)
            self._drop(min(others, key=_Attempt.fit))
        replayed: list[Scored] = []
        for scores, rows, background in reversed(self._recent):
            if (wanted := before - sum(len(block.rows) for block in replayed)) > 0:
                replayed.insert(0, Scored(scores, rows[-wanted:], background[-wanted:]))
        count = sum(len(block.rows) for block in replayed)
        earlier = self._background[: len(self._background) - count]
        attempt = self._attempt(self.frames - count, earlier if brief else None)
        for block in replayed:
            attempt.hearing.advance(block)
        self._attempts.append(attempt)

    def _drop(self, attempt: _Attempt) -> None:
        self._attempts.remove(attempt)
        self._searches.release(attempt.hearing)
        self._features = [self._features_from(self._attempts[0].first)]

    def _features_from(self, first: int) -> Features:
        """Return the frames from `first` on, with any that have not been searched yet."""
        values, loud = joined(self._features)
        begin = len(values) - (self._given - first)
        return Features(values[begin:], loud[begin:])

    def _ending_of(self, attempt: _Attempt, end: float) -> Ending:
        values, loud = self._features_from(attempt.first)
        count = self.frames - attempt.first
        features = Features(values[:count], loud[:count])
        heard = replace(attempt.hearing.heard(end), features=features, earlier=attempt.earlier)
        result = result_of(self._decoder, [heard])
        if result.status == "match" and self._abandoned(attempt):
            nearest = " ".join(word for word in attempt.words if word != GARBAGE)
            result = Result("no_match", reason="the sentence was not finished", nearest=nearest)
        return Ending(result, heard, features)

    def _abandoned(self, attempt: _Attempt) -> bool:
        """Tell whether the best path has long been waiting in the middle of a sentence.

        A path that squeezes an ending into the last word can still look good enough to match.
        """
        if not self._rejects or attempt.silence < _GIVEN_UP * self._patience:
            return False
        return not self._decoder.compiled.parser.progress(attempt.words).complete

    def _over(self, ending: Ending) -> Ending:
        self._searches.release(self._attempts[0].hearing)
        return ending
