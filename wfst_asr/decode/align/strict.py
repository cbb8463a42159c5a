"""Giving times to every word, for a transcript that is trusted.

Following the text finds which words lie in which stretch of audio, and may pass some by. Each such
stretch is then searched again, in a graph that passes by none.
"""

import numpy as np

from wfst_asr.core.errors import AsrError
from wfst_asr.decode.align.sound import Sound
from wfst_asr.decode.align.text import Text
from wfst_asr.decode.align.trail import Trail
from wfst_asr.decode.align.window import search_window, speech_spans

_LONGEST_HELD = 60.0  # seconds of audio in which no word was found; any before is extra


class StrictTrail:
    """Takes a recording stretch by stretch, and times each once the next has begun."""

    def __init__(self, text: Text) -> None:
        self._text, self.trail = text, Trail()
        self._found: Sound | None = None  # where the words timed:reached lie
        self._since: Sound | None = None  # what has followed it
        self._timed = self._reached = 0

    def add(self, sound: Sound, reached: int) -> None:
        """Take the next stretch, at whose end the words before `reached` have gone by."""
        since = self._since = self._since.followed_by(sound) if self._since else sound
        if reached > self._reached:
            if self._found and not self._force(self._found, self._reached):
                since = self._found.followed_by(since)
            self._found, self._since, self._reached = since, None, reached
        elif since.seconds > _LONGEST_HELD:
            cut = int(since.times.searchsorted(since.times[-1] - _LONGEST_HELD))
            self.trail.extra += speech_spans(since, np.arange(len(since)) < cut)
            self._since = since.part(cut)

    def finish(self) -> Trail:
        """Time the rest of the text. Raises AsrError if it does not fit."""
        found, since = self._found, self._since
        rest = found.followed_by(since) if found and since else found or since
        if not (rest and self._force(rest, len(self._text))):
            raise self._too_short()
        return self.trail

    def _force(self, sound: Sound, end: int) -> bool:
        """Time the words before `end`, unless the sound is too short to hold them."""
        text = self._text
        if text.least_seconds(self._timed, end) <= sound.seconds:
            window = search_window(sound, text.passage(self._timed, end), last=True, strict=True)
            if window.path.complete:
                self.trail.record(window, window.all_runs, len(sound), text)
                self._timed = end
                return True
        if sound.seconds > 2 * _LONGEST_HELD:
            raise self._too_short()
        return False

    def _too_short(self) -> AsrError:
        start = " ".join(map(self._text.written, range(len(self._text))[self._timed :][:6]))
        problem = f"the audio is too short for its text, from {start[:60]!r} on"
        return AsrError(problem, "remove what is not spoken, or leave out --strict")
