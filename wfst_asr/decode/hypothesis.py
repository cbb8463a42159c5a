"""What a search made of one utterance."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.decode.activity import runs_of
from wfst_asr.decode.rival import Reference
from wfst_asr.decode.second_pass import Window
from wfst_asr.decode.segments import Segments
from wfst_asr.lattice.states import StateLattice
from wfst_asr.search.search import Path

if TYPE_CHECKING:
    from wfst_asr.decode.decoder import Decoder


class State(NamedTuple):
    """One frame of a path. `word` is None in a pause, and `loglike` is the mean over its state."""

    start: float
    word: str | None
    phone: str
    pdf: int
    loglike: float


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The best path through T frames, and the evidence to verify it with.

    Attributes:
        path: None if there was no speech to search, or every path died.
        lattice: The paths close to it, if they were kept.
        start, end: The utterance's bounds within the recording, in seconds.
        windows: What the second pass encoded; None if the scores are the first pass's.
    """

    decoder: "Decoder"
    path: Path | None
    lattice: StateLattice | None
    reference: Reference
    start: float
    end: float
    windows: list[Window] | None = None

    @cached_property
    def segments(self) -> Segments:
        if self.path is None:
            raise ValueError("there is no path to divide")
        return Segments.of(self.path)

    def seconds(self, frame: int) -> float:
        """Return the time, within the recording, at which a frame of the utterance begins."""
        return round(min(self.start + self.decoder.model.frontend.seconds(frame), self.end), 3)

    def speech(self, gap: float) -> list[Doubles]:
        """Return where the rival hears words, as (N, 2) seconds, parted at pauses of `gap`."""
        runs = runs_of(self.reference["phone"] != SILENCE) / self.decoder.model.frontend.frame_rate
        breaks = np.flatnonzero(runs[1:, 0] - runs[:-1, 1] >= gap) + 1
        return np.split(runs, breaks) if len(runs) else []

    def spoken(self, only: Segments | None = None) -> list[str]:
        """Return the best path's words, or `only` those of some of its segments."""
        labels = [] if self.path is None else (only or self.segments).words.tolist()
        return [self.decoder.compiled.words[label] for label in labels]

    def states(self) -> list[State]:
        """Return the best path's state at each frame."""
        if (path := self.path) is None:
            return []
        segments, lengths = self.segments, np.diff(path.frames)
        words = np.full(len(self.reference), None, object)
        for word, (first, end) in zip(self.spoken(), segments.word_frames(), strict=True):
            words[first:end] = word
        names = np.array(self.decoder.model.phones.names)[phone_of(segments.labels)]
        phones = np.repeat(names, np.diff(segments.frames)).tolist()
        loglikes = np.repeat(path.loglike / np.maximum(lengths, 1), lengths).round(3).tolist()
        times = map(self.seconds, range(len(words)))
        return list(map(State, times, words, phones, path.frame_pdfs().tolist(), loglikes))
