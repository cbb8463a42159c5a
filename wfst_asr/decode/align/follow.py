"""Following a text through a recording of any length.

Audio is searched against the words expected next. What lies before the last anchor is settled,
and the rest joins the next piece. If much speech matches nothing there, the whole text is searched
for it, backwards too, so that no mistaken jump is for ever.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats, Indices
from wfst_asr.core.phones import phone_of
from wfst_asr.core.result import Phone, Word
from wfst_asr.decode.align.graph import DETOUR
from wfst_asr.decode.align.locate import Locator
from wfst_asr.decode.align.sound import Sound, pieces_of
from wfst_asr.decode.align.text import Text
from wfst_asr.decode.align.window import LOST_SECONDS, Run, Window, search_window
from wfst_asr.decode.rival import background_reference
from wfst_asr.decode.verifier import verify, with_posteriors, word_features
from wfst_asr.model.model import Model

Adapter = Callable[[Floats, Indices, Indices], tuple[Model, Floats]]
"""Takes features, and frames of them with their pdfs; returns a model and features that fit the
speaker better."""

_log = logging.getLogger(__name__)
_REPORT_SECONDS = 600
_PHONES_A_SECOND, _SPARE_PHONES = 13, 80  # the text offered to some audio
_SLOW_PHONES_A_SECOND = 8  # at which a reader is presumed to go on unheard
_KEPT_SECONDS = 6.0  # of audio without an anchor, to be tried again with the next piece
_ADAPTABLE_SECONDS, _GOOD_LEAD = 4.0, 25.0
_LEAD_LIMITS = -30, 15
_CLEAR_PAUSE = 0.08  # seconds
_HELD_WORDS = 6  # the most that are given up in order to settle at a pause


class Placed(NamedTuple):
    """A written word, by its index, as it was heard."""

    at: int
    word: Word


@dataclass
class Trail:
    """What was heard, in order of time. Words may repeat, or be out of the text's order.

    Attributes:
        extra: The start and end of each stretch of speech that matched no text.
        best_gain: The highest `Run.gain`.
        support: The words' `Window.leads` summed, within limits so that no one word decides.
    """

    placed: list[Placed] = field(default_factory=list)
    extra: list[tuple[float, float]] = field(default_factory=list)
    best_gain: float = 0.0
    support: float = 0.0
    seconds: float = 0.0


def follow(blocks: Iterable[Floats], text: Text, model: Model, adapter: Adapter | None) -> Trail:
    """Align a recording, given as blocks of samples at the model's rate."""
    follower = _Follower(text, model, adapter)
    pieces = pieces_of(blocks, model.frontend)
    sound, follower.trail.seconds = next(pieces)
    for piece, reached in pieces:
        sound = follower.settle(sound, last=False).followed_by(piece)
        if reached // _REPORT_SECONDS > follower.trail.seconds // _REPORT_SECONDS:
            _log.info("%d min: at word %d of %d", reached // 60, follower.cursor, len(text))
        follower.trail.seconds = reached
    follower.settle(sound, last=True)
    return follower.trail


class _Follower:
    def __init__(self, text: Text, model: Model, adapter: Adapter | None) -> None:
        self.text, self.model, self.adapter = text, model, adapter
        self.trail, self.cursor = Trail(), 0
        self.adrift = False  # whether much unmatched speech has gone by since the last word

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.text, self.model)

    def settle(self, sound: Sound, *, last: bool) -> Sound:
        """Record all that is certain, and return the audio that is left; none if it is `last`."""
        while len(sound):
            window = self._search(sound, self.cursor, last)
            if self._is_lost(window) and (found := self._relocate(window, last)):
                window, head = found, int(found.frames[found.anchors[0].first, 0])
                if _speech_in(window, 0, head) > 0:  # it may belong where the text was left
                    cursor = int(window.owners[window.anchors[0].first])
                    self.settle(sound.part(0, head), last=True)
                    sound, self.cursor = sound.part(head), cursor
                    window = self._search(sound, cursor, last)
            window = self._adapted(window, last)
            words, frames, again = self._certain_part(window, last)
            self._record(window, words, frames)
            sound = sound.part(frames)
            if not again:
                break
        return sound

    def _reach(self, sound: Sound, first: int) -> int:
        """Return the end of the words that the sound might hold."""
        phones = _PHONES_A_SECOND * sound.seconds + _SPARE_PHONES
        return self.text.word_at(self.text.offsets[first] + phones)

    def _search(self, sound: Sound, first: int, last: bool) -> Window:
        passage = self.text.passage(first, self._reach(sound, first))
        return search_window(sound, passage, self.model, last=last)

    def _is_lost(self, window: Window) -> bool:
        sound, anchors = window.sound, window.anchors
        if self.cursor == 0 and self._reach(sound, 0) == len(self.text):
            return False
        if anchors:
            return _speech_in(window, 0, window.frames[anchors[0].first, 0]) > LOST_SECONDS
        return _speech_in(window, 0, len(sound)) > LOST_SECONDS / 3

    def _relocate(self, window: Window, last: bool) -> Window | None:
        """Return an alignment elsewhere in the text, if one is clearly better."""
        places = self.locator.places(window.sound, self.cursor)
        if self.adrift and self.trail.placed:  # in noise, the reader may simply have gone on
            waited = window.sound.times[0] - (self.trail.placed[-1].word.end or 0)
            phones = self.text.offsets[self.cursor] + _SLOW_PHONES_A_SECOND * waited
            places += [self.text.word_at(phones)] * bool(phones < self.text.offsets[-1])
        best, needed = None, 1.5 * _anchored_gain(window)
        for place in places:
            if (gain := _anchored_gain(other := self._search(window.sound, place, last))) > needed:
                best, needed = other, 1.1 * gain
        return best

    def _adapted(self, window: Window, last: bool) -> Window:
        """Search again, with features fitted to the speaker by the words that are certain."""
        if self.adapter is None or not _worth_adapting(window):
            return window
        frames = np.flatnonzero(window.covered(window.runs))
        fitted = self.adapter(window.sound.values, frames, window.path.frame_pdfs()[frames])
        passage, sound = window.passage, replace(window.sound, values=fitted[1])
        if not last:
            reached = int(window.owners[window.runs[-1].end - 1])
            end = self._reach(sound.part(int(frames[-1])), reached)
            passage = self.text.passage(int(passage.owner[0]), min(end, int(passage.owner[-1]) + 1))
        return search_window(sound, passage, fitted[0], last=last)

    def _certain_part(self, window: Window, last: bool) -> tuple[int, int, bool]:
        """Return how many spoken words and frames to settle, and whether to search the rest now."""
        sound, anchors, frames = window.sound, window.anchors, window.frames
        if not anchors:
            due = int(sound.times.searchsorted(sound.times[-1] - (0 if last else _KEPT_SECONDS)))
            runs = [run for run in window.runs if frames[run.first, 0] < due]
            if not runs or (self.adrift and not self._ends_text(window.owners[runs[-1].end - 1])):
                return 0, due, False
            if last:
                return len(frames), due, False
            words = _stopping_place(window, runs[0])
            return words, int(frames[words - 1, 1]), True
        stops = [*(frames[run.first, 0] for run in anchors[1:]), len(sound)]
        for anchor, stop in zip(anchors, stops, strict=True):
            left = _speech_in(window, frames[anchor.end - 1, 1], stop)
            ran_out = last and stop == len(sound) and not self._ends_text(window.passage.owner[-1])
            if again := left > (0 if ran_out else LOST_SECONDS):
                break
        if last and not again:
            return len(frames), len(sound), False
        words = _stopping_place(window, anchor)
        return words, int(frames[words - 1, 1]), again

    def _ends_text(self, word: int) -> bool:
        return self.text.offsets[word + 1] == self.text.offsets[-1]

    def _record(self, window: Window, words: int, frames: int) -> None:
        """Add the believable ones of a window's first words, and the other speech in `frames`."""
        segments, trail, names = window.segments, self.trail, self.model.phones.names
        runs = [run for run in window.runs if run.first < words]
        trail.extra += window.extra_speech(0, frames, runs)
        if not runs:
            self.adrift |= _speech_in(window, 0, frames) > LOST_SECONDS
            return
        self.adrift = False
        trail.best_gain = max(trail.best_gain, *(run.gain for run in runs))
        leads = window.leads().clip(*_LEAD_LIMITS)
        trail.support += sum(leads[run.first : min(run.end, words)].sum() for run in runs)
        features = word_features(segments, background_reference(window.background), self.model)
        sure = verify("lattice", with_posteriors(features, None)).words.round(4).tolist()
        times = window.sound.times[segments.frames].round(3).tolist()
        phones = [
            Phone(names[phone], *span)
            for phone, span in zip(phone_of(segments.labels).tolist(), pairwise(times), strict=True)
        ]
        first, end, labels = segments.first.tolist(), segments.end.tolist(), segments.words.tolist()
        kept = (word for run in runs for word in range(run.first, min(run.end, words)))
        for at, group in groupby(kept, window.owners.tolist().__getitem__):
            parts = list(group)
            inside = tuple(phone for part in parts for phone in phones[first[part] : end[part]])
            left, right = self.text.spans[at].tolist()
            word = Word(
                self.text.written(at), inside[0].start, inside[-1].end,
                min(sure[part] for part in parts), "aligned", left, right,
                " ".join(window.passage.spoken[labels[part]] for part in parts), inside,
            )  # fmt: skip
            trail.placed.append(Placed(at, word))
            self.cursor = at + 1


def _worth_adapting(window: Window) -> bool:
    """Tell whether there is speech to adapt to, and a doubt that doing so might settle."""
    if not window.anchors or window.sound.seconds < _ADAPTABLE_SECONDS:
        return False
    detoured = (window.segments.labels == DETOUR).any()
    return bool(detoured or window.leads().mean() < _GOOD_LEAD)


def _stopping_place(window: Window, run: Run) -> int:
    """Return how many words to settle: most of a run, to a pause between written words."""
    times = window.sound.times
    resumes = np.append(window.frames[1:, 0], len(window.sound))
    paused = times[resumes] - times[window.frames[:, 1]] >= _CLEAR_PAUSE
    closes = np.append(window.passage.opens[1:], True)[window.segments.words]
    choices = [word for word in range(run.first, run.end)[::-1] if closes[word]] or [run.end - 1]
    at_pause = (word for word in choices[:_HELD_WORDS] if paused[word])
    return 1 + next(at_pause, choices[:2][-1])


def _speech_in(window: Window, first: int, end: int) -> float:
    return sum(stop - start for start, stop in window.extra_speech(first, end, window.runs))


def _anchored_gain(window: Window) -> float:
    return sum(run.gain for run in window.anchors)
