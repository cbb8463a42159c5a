"""Following a text through a recording of any length.

Audio is searched against the words expected next. What lies before the last anchor is settled,
and the rest joins the next piece. If much speech matches nothing there, the whole text is searched
for it, backwards too, so that no mistaken jump is for ever.
"""

import logging
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.decode.align.locate import Locator
from wfst_asr.decode.align.sound import Sound, SoundScorer
from wfst_asr.decode.align.strict import StrictTrail
from wfst_asr.decode.align.text import Text
from wfst_asr.decode.align.trail import Trail
from wfst_asr.decode.align.window import LOST_SECONDS, Run, Window, search_window

_log = logging.getLogger(__name__)
_REPORT_SECONDS = 600
_PHONES_A_SECOND, _SPARE_PHONES = 13, 80  # the text offered to some audio
_KEPT_SECONDS = 6.0  # of audio without an anchor, to be tried again with the next piece
_ADAPTABLE_SECONDS, _ADAPTABLE_MISFIT = 4.0, 20.0
_HELD_WORDS = 6  # the most that are given up in order to settle at a pause


def follow(
    blocks: Iterable[Floats], origin: float, text: Text, scorer: SoundScorer, *, strict: bool
) -> Trail:
    """Align audio that begins at the time `origin`, given as blocks at the model's rate."""
    follower = _Follower(text, scorer, StrictTrail(text) if strict else None)
    pieces = scorer.pieces(blocks, origin)
    sound, seconds = next(pieces)
    for piece, reached in pieces:
        sound = follower.settle(sound, last=False).followed_by(piece)
        if reached // _REPORT_SECONDS > seconds // _REPORT_SECONDS:
            _log.info("%d min: at word %d of %d", reached // 60, follower.cursor, len(text))
        seconds = reached
    follower.settle(sound, last=True)
    trail = follower.strict.finish() if follower.strict else follower.trail
    trail.seconds = seconds
    return trail


class _Follower:
    def __init__(self, text: Text, scorer: SoundScorer, strict: StrictTrail | None) -> None:
        self.text, self.scorer, self.strict = text, scorer, strict
        self.trail, self.cursor = Trail(), 0
        self.adrift = False  # whether much unmatched speech has gone by since the last word

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.text, self.scorer.model)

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
            self._record(sound, window, words, frames)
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
        return search_window(sound, passage, last=last)

    def _is_lost(self, window: Window) -> bool:
        sound, anchors = window.sound, window.anchors
        if self.cursor == 0 and self._reach(sound, 0) == len(self.text):
            return False
        if anchors:
            return _speech_in(window, 0, window.frames[anchors[0].first, 0]) > LOST_SECONDS
        return _speech_in(window, 0, len(sound)) > LOST_SECONDS / 3

    def _relocate(self, window: Window, last: bool) -> Window | None:
        """Return an alignment elsewhere in the text, if one is clearly better."""
        best, needed = None, 1.5 * _anchored_gain(window)
        for place in self.locator.places(window.sound, self.cursor):
            if (gain := _anchored_gain(other := self._search(window.sound, place, last))) > needed:
                best, needed = other, 1.1 * gain
        return best

    def _adapted(self, window: Window, last: bool) -> Window:
        """Search again, with features fitted to the speaker by the words that are certain."""
        if not (self.scorer.adapts and _worth_adapting(window)):
            return window
        frames = np.flatnonzero(window.covered(window.runs))
        sound = self.scorer.adapted(window.sound, frames, window.path.frame_pdfs()[frames])
        return search_window(sound, window.passage, last=last)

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

    def _record(self, sound: Sound, window: Window, words: int, frames: int) -> None:
        """Settle the believable ones of a window's first words, and its first frames."""
        runs = [run._replace(end=min(run.end, words)) for run in window.runs if run.first < words]
        if runs:
            self.cursor, self.adrift = int(window.owners[runs[-1].end - 1]) + 1, False
        else:
            self.adrift |= _speech_in(window, 0, frames) > LOST_SECONDS
        if self.strict:
            self.strict.add(sound.part(0, frames), self.cursor if runs else 0)
        else:
            guessed = np.isin(window.spoken, self.text.script.guessed)
            self.trail.record(window, window.verified(runs, guessed), frames, self.text)


def _worth_adapting(window: Window) -> bool:
    """Tell whether there is speech to adapt to, and a doubt that doing so might settle."""
    if not window.anchors or window.sound.seconds < _ADAPTABLE_SECONDS:
        return False
    return window.differs or window.misfit > _ADAPTABLE_MISFIT


def _stopping_place(window: Window, run: Run) -> int:
    """Return how many words to settle: most of a run, to a pause between written words."""
    resumes = np.append(window.frames[1:, 0], len(window.sound))
    paused = resumes > window.frames[:, 1]
    closes = np.append(window.passage.opens[1:], True)[window.segments.words]
    choices = [word for word in range(run.first, run.end)[::-1] if closes[word]] or [run.end - 1]
    at_pause = (word for word in choices[:_HELD_WORDS] if paused[word])
    return 1 + next(at_pause, choices[:2][-1])


def _speech_in(window: Window, first: int, end: int) -> float:
    return sum(stop - start for start, stop in window.extra_speech(first, end, window.runs))


def _anchored_gain(window: Window) -> float:
    return sum(run.gain for run in window.anchors)
