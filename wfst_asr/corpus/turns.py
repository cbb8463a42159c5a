"""A transcript as speakers' turns, and the labels that name speakers in a script."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from wfst_asr.lexicon.spoken import split_written

_NAME = r"(?i:(?:mrs?|ms|dr|prof)\. )?[^\W\d_][\w'’-]{0,30}(?: [\w#][\w'’-]{0,30}){0,2}"
_LABEL = re.compile(
    rf"(?:(?P<line>^)[ \t]*+(?:(?:[-–—]|>>)[ \t]*+)?|(?<=[.!?…] ))"
    rf"\[?(?P<name>{_NAME})\]?(?: \([^()\n]{{1,40}}\))?:(?!\S)",
    re.M,
)


class Turn(NamedTuple):
    """The characters first:end of a transcript, and who says them if that is known."""

    first: int
    end: int
    speaker: str | None = None


class Cue(NamedTuple):
    """A subtitle: the index of its line of times, and the characters first:end that it shows."""

    line: int
    first: int
    end: int


class Subtitles(NamedTuple):
    """The file that a transcript came from: `srt` or `vtt`, its lines with their ends, its cues."""

    format: str
    lines: list[str]
    cues: list[Cue]


@dataclass(frozen=True)
class Transcript:
    """What is said in a recording, or in the `span` of one, in seconds.

    Attributes:
        turns: In order. Any text outside them is a label, and is not spoken.
        tier: The speaker's place among a TextGrid's speakers, and their number.
    """

    text: str
    turns: tuple[Turn, ...]
    span: tuple[float, float] | None = None
    tier: tuple[int, int] = (0, 1)
    subtitles: Subtitles | None = None

    @classmethod
    def of(
        cls, text: str, speaker: str | None = None, span: tuple[float, float] | None = None
    ) -> "Transcript":
        """Divide a text at its speaker labels. What comes before the first is `speaker`'s."""
        turns, first = [], 0
        for label in _labels(text):
            turns.append(Turn(first, label.start(), speaker))
            first, speaker = label.end(), label["name"]
        turns.append(Turn(first, len(text), speaker))
        return cls(text, tuple(turn for turn in turns if turn.first < turn.end), span)

    def words(self) -> Iterator[tuple[str, int, int, str | None]]:
        """Yield each written word that is meant to be spoken, with its characters and speaker."""
        for first, end, speaker in self.turns:
            for word, left, right in split_written(self.text[first:end]):
                yield word, first + left, first + right, speaker

    def channel(self, channels: int) -> int | None:
        """Return the speaker's channel, from 1: the tiers are shared out among them in order."""
        place, speakers = self.tier
        return 1 + place * channels // speakers if speakers >= channels > 1 else None


def _labels(text: str) -> list[re.Match[str]]:
    """Find the names that stand with a colon at the start of a line or a sentence.

    One in capitals is a label, unless it is a phrase in a text of capitals. Another is a label if
    it recurs, or opens a line of a script; otherwise it is spoken, as in "Note: the door is open".
    """
    found = [
        label
        for label in (_LABEL.finditer(text) if ":" in text else ())
        if not any(word[0].islower() for word in label["name"].split())
    ]
    counts = Counter(label["name"] for label in found)
    opening = sum(label["line"] is not None for label in found)
    lines = sum(bool(line.strip()) for line in text.split("\n"))
    shouts = text.isupper()
    is_script = len(counts) < len(found) or opening >= max(2, lines / 2)
    return [
        label
        for label in found
        if (label["name"].isupper() and not (shouts and " " in label["name"]))
        or counts[label["name"]] > 1
        or (is_script and label["line"] is not None)
    ]
