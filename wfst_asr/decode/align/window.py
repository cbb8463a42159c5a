"""One search of a stretch of audio against a stretch of text, and how far to trust each part."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles, Floats, Indices
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, phone_of
from wfst_asr.decode.acoustics import Acoustics, Scored
from wfst_asr.decode.align.graph import DETOUR, passage_graph, segments_of
from wfst_asr.decode.align.sound import Sound
from wfst_asr.decode.align.text import Passage
from wfst_asr.decode.segments import Segments
from wfst_asr.features.frontend import Features
from wfst_asr.model.model import Model
from wfst_asr.search.search import Path, Pruning, Search

ANCHOR_GAIN = 14.0
"""The gain at which a run of words is too good to be chance: about three words' worth."""

_ISLAND_GAIN = 8.0  # what a run needs if it is out of step with the text on both sides
_BEAM = 24.0
_SPEECH_BONUS, _PAUSE_PENALTY = 0.0, 2.0  # on a detour, in cost for each second
_LONGEST_LULL, _SHORTEST_SPEECH = 0.4, 0.12  # seconds, within and of a stretch of extra speech


class Run(NamedTuple):
    """The spoken words first:end, with no detour among them.

    `gain` is by how much they cost less than a detour over the same frames.
    """

    first: int
    end: int
    gain: float


@dataclass(frozen=True, eq=False)
class Window:
    """The best path of T frames through a passage.

    Attributes:
        background: (T, 2) as in `Scored`.
        gains: (W,) each spoken word's share of a `Run.gain`.
    """

    sound: Sound
    passage: Passage
    path: Path
    segments: Segments
    background: Floats
    gains: Doubles

    @cached_property
    def owners(self) -> Indices:
        """(W,) the written word to which each spoken word belongs."""
        return self.passage.owner[self.segments.words]

    @cached_property
    def frames(self) -> Indices:
        """(W, 2) as in `Segments.word_frames`."""
        return self.segments.word_frames()

    @cached_property
    def runs(self) -> list[Run]:
        """The runs to believe. Any others are words that happen to sound like other speech."""
        detours = np.flatnonzero(self.segments.labels == DETOUR)
        cuts = self.segments.first.searchsorted(detours).tolist()
        bounds = sorted({0, *cuts, len(self.gains)})
        opened = np.cumsum(self.passage.opens[1:] & (np.diff(self.passage.owner) > 0))
        rank = np.append(0, opened - opened[:1])  # counts written words that have a sound
        steps = np.diff(rank[self.segments.words], prepend=-1, append=rank[-1] + 1)
        runs = []
        for first, end in pairwise(bounds):
            gain = float(self.gains[first:end].sum())
            if gain >= _ISLAND_GAIN or min(steps[first], steps[end]) <= 1:
                runs.append(Run(first, end, gain))
        return runs

    @property
    def anchors(self) -> list[Run]:
        return [run for run in self.runs if run.gain >= ANCHOR_GAIN]

    def trusted(self) -> Bools:
        """Return which frames lie within a run."""
        inside = np.zeros(len(self.sound), bool)
        for first, end, _ in self.runs:
            inside[self.frames[first, 0] : self.frames[end - 1, 1]] = True
        return inside

    def extra_speech(self, first: int, end: int) -> list[tuple[float, float]]:
        """Return the start and end, in seconds, of speech outside the runs in frames first:end."""
        spoken = first + np.flatnonzero(self._unexplained[first:end])
        if not len(spoken):
            return []
        starts, ends = self.sound.times[spoken], self.sound.times[spoken + 1]
        explained = np.cumsum(self.trusted())[spoken]
        breaks = (starts[1:] - ends[:-1] > _LONGEST_LULL) | (np.diff(explained) > 0)
        starts, ends = starts[np.append(True, breaks)], ends[np.append(breaks, True)]
        long = ends - starts >= _SHORTEST_SPEECH
        return list(zip(starts[long].tolist(), ends[long].tolist(), strict=True))

    @cached_property
    def _unexplained(self) -> Bools:
        labels, unexplained = self.segments.labels, ~self.trusted()
        unexplained &= np.repeat(phone_of(labels) != SILENCE, np.diff(self.segments.frames))
        return unexplained & self.sound.loud & (self.background[:, 0] > self.background[:, 1])


def search_window(sound: Sound, passage: Passage, model: Model, *, last: bool) -> Window:
    """Align at least one frame. Unless they are the `last`, they may stop anywhere in the text."""
    graph, settings = passage_graph(passage, model), model.settings
    search = Search(graph, Pruning(settings.acoustic_scale, _BEAM))
    scored = score_sound(sound, model, np.append(graph.pdfs[:-1], model.garbage_pdf))
    unit = (model.frontend.seconds(1) - model.frontend.seconds(0)) / settings.acoustic_scale
    offsets = settings.garbage_bonus + _SPEECH_BONUS * unit, -_PAUSE_PENALTY * unit
    detour = np.maximum(*(scored.background + np.float32(offsets)).T)
    scored.scores[scored.rows, len(graph.pdfs) - 1] = detour
    search.advance(scored.scores, scored.rows)
    path = search.best_path(finished=last)
    if path is None:
        raise RuntimeError("every path died, which states with self-loops rule out")
    segments = segments_of(path)
    rival = np.diff(np.append(0, np.cumsum(detour, dtype=float))[segments.frames])
    margin = np.where(phone_of(segments.labels) == ANY_SPEECH, 0, segments.loglike - rival)
    running = np.append(0, np.cumsum(margin)) * settings.acoustic_scale
    gains = running[segments.end] - running[segments.first]
    return Window(sound, passage, path, segments, scored.background, gains)


def score_sound(sound: Sound, model: Model, pdfs: Indices) -> Scored:
    """Score every frame against these pdfs."""
    return Acoustics(model, pdfs).open()(Features(sound.values, sound.loud), True)
