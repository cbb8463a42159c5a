"""Where a path's phones and words lie. Boundaries come from position marks, not word labels."""

from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices
from wfst_asr.core.phones import Position, position_of
from wfst_asr.search.search import Path


@dataclass(frozen=True, eq=False)
class Segments:
    """A path's P phones, pauses included, and its W spoken words.

    Attributes:
        labels: (P,) phone labels.
        frames: (P + 1,) phone i covers frames[i]:frames[i + 1].
        loglike: (P,) each phone's log-likelihood.
        first, end: (W,) word i is made of phones first[i]:end[i].
        words: (W,) word labels.
    """

    labels: Indices
    frames: Indices
    loglike: Doubles
    first: Indices
    end: Indices
    words: Indices

    @classmethod
    def of(cls, path: Path) -> "Segments":
        """Divide a path through a decoding graph. An unfinished path loses any unfinished word."""
        begins = np.flatnonzero(path.mark)
        labels, bounds = path.mark[begins], np.append(begins, len(path.mark))
        loglike = np.diff(np.append(0, np.cumsum(path.loglike))[bounds])
        position = position_of(labels)
        single = position == Position.SINGLE
        first = np.flatnonzero(single | (position == Position.BEGIN))
        end = np.flatnonzero(single | (position == Position.END)) + 1
        words = path.words
        count = min(len(first), len(end), len(words))
        return cls(labels, path.frames[bounds], loglike, first[:count], end[:count], words[:count])

    def only(self, words: slice | Indices) -> "Segments":
        """Return the same phones, with only some of the words."""
        return replace(self, first=self.first[words], end=self.end[words], words=self.words[words])

    @property
    def pauses(self) -> Indices:
        """The indices of the phones that lie outside any word."""
        return np.flatnonzero(position_of(self.labels) == Position.BETWEEN)

    def word_frames(self) -> Indices:
        """Return (W, 2) the first frame of each word and the frame after its last."""
        return np.column_stack([self.frames[self.first], self.frames[self.end]])
