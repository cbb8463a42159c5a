"""One search of a stretch of audio against a stretch of text, and how far to trust each part."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise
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

ANCHOR_GAIN = 40.0
"""The gain at which a run of words is too good to be chance: about four words' worth."""

LOST_SECONDS = 2.5
"""After this much speech that matches nothing, the text may go on anywhere."""

_ANCHOR_PHONES = 14
_NEARBY_WORDS = 8  # that may be missing between an anchor and a run half as good
_BEAM = 24.0
_SPEECH_PENALTY, _PAUSE_PENALTY = 7.0, 2.0  # a detour's cost for each second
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
        cost_rate: Turns a log-likelihood for each frame into a cost for each second.
    """

    sound: Sound
    passage: Passage
    path: Path
    segments: Segments
    background: Floats
    gains: Doubles
    cost_rate: float

    @cached_property
    def owners(self) -> Indices:
        """(W,) the written word to which each spoken word belongs."""
        return self.passage.owner[self.segments.words]

    @cached_property
    def frames(self) -> Indices:
        """(W, 2) as in `Segments.word_frames`."""
        return self.segments.word_frames()

    @cached_property
    def anchors(self) -> list[Run]:
        """The runs that are to be believed wherever they fall."""
        phones = self.segments.end - self.segments.first
        return [
            run
            for run in self._all_runs
            if run.gain >= ANCHOR_GAIN and phones[run.first : run.end].sum() >= _ANCHOR_PHONES
        ]

    @cached_property
    def runs(self) -> list[Run]:
        """The runs to believe: anchors, and those that keep in step with them or with the edges.

        Any others are words that happen to sound like other speech.
        """
        runs, passage = self._all_runs, self.passage
        if len(runs) == len(self.anchors):
            return runs
        rank = np.unique(passage.owner[1:], return_inverse=True)[1]  # counts words that are heard
        # Both edges stand as runs of no length: (first word, last word, first frame, end frame).
        places = [(-1, -1, 0, 0)]
        for first, end, _ in runs:
            ends = rank[self.segments.words[[first, end - 1]] - 1]
            places.append((*ends, self.frames[first, 0], self.frames[end - 1, 1]))
        places.append((rank[-1] + 1, rank[-1] + 1, len(self.sound), len(self.sound)))
        speech = np.append(0, np.cumsum(self._speechlike * np.diff(self.sound.times)))
        skipped = [later[0] - earlier[1] - 1 for earlier, later in pairwise(places)]
        waited = [speech[later[2]] - speech[earlier[3]] for earlier, later in pairwise(places)]
        believed = [True, *(run in self.anchors for run in runs), True]
        for at in (*range(1, len(runs) + 1), *range(len(runs), 0, -1)):
            for gap, neighbour in (at - 1, at - 1), (at, at + 1):
                near = waited[gap] < LOST_SECONDS or max(skipped[at - 1 : at + 1]) <= 0
                allowed = _NEARBY_WORDS if runs[at - 1].gain >= ANCHOR_GAIN / 2 else 0
                believed[at] |= bool(believed[neighbour] and near and skipped[gap] <= allowed)
        return list(compress(runs, believed[1:]))

    @cached_property
    def _all_runs(self) -> list[Run]:
        detours = np.flatnonzero(self.segments.labels == DETOUR)
        bounds = sorted({0, *self.segments.first.searchsorted(detours).tolist(), len(self.gains)})
        return [Run(a, b, float(self.gains[a:b].sum())) for a, b in pairwise(bounds)]

    def leads(self) -> Doubles:
        """Return (W,) the cost a second by which each word's mean phone beats any other sound."""
        segments = self.segments
        margins = _margins(segments, np.maximum(*self.background.T))
        rates = self.cost_rate * margins / np.maximum(np.diff(segments.frames), 1)
        return _by_word(segments, rates) / (segments.end - segments.first)

    def covered(self, runs: list[Run]) -> Bools:
        """Return which frames lie within these runs."""
        inside = np.zeros(len(self.sound), bool)
        for first, end, _ in runs:
            inside[self.frames[first, 0] : self.frames[end - 1, 1]] = True
        return inside

    def extra_speech(self, first: int, end: int, runs: list[Run]) -> list[tuple[float, float]]:
        """Return the start and end, in seconds, of speech outside the runs in frames first:end."""
        covered = self.covered(runs)
        spoken = first + np.flatnonzero((self._speechlike & ~covered)[first:end])
        if not len(spoken):
            return []
        starts, ends = self.sound.times[spoken], self.sound.times[spoken + 1]
        explained = np.cumsum(covered)[spoken]
        breaks = (starts[1:] - ends[:-1] > _LONGEST_LULL) | (np.diff(explained) > 0)
        starts, ends = starts[np.append(True, breaks)], ends[np.append(breaks, True)]
        long = ends - starts >= _SHORTEST_SPEECH
        return list(zip(starts[long].tolist(), ends[long].tolist(), strict=True))

    @cached_property
    def _speechlike(self) -> Bools:
        sounds = np.repeat(phone_of(self.segments.labels) != SILENCE, np.diff(self.segments.frames))
        return sounds & self.sound.loud & (self.background[:, 0] > self.background[:, 1])


def search_window(sound: Sound, passage: Passage, model: Model, *, last: bool) -> Window:
    """Align at least one frame. Unless they are the `last`, they may stop anywhere in the text."""
    graph, scale = passage_graph(passage, model), model.settings.acoustic_scale
    scored = score_sound(sound, model, np.append(graph.pdfs[:-1], model.garbage_pdf))
    unit = (model.frontend.seconds(1) - model.frontend.seconds(0)) / scale
    speech, pause = scored.background.T
    detour = np.maximum(speech - _SPEECH_PENALTY * unit, pause - _PAUSE_PENALTY * unit)
    scored.scores[scored.rows, len(graph.pdfs) - 1] = detour
    search = Search(graph, Pruning(scale, _BEAM))
    search.advance(scored.scores, scored.rows)
    if (path := search.best_path(finished=last)) is None:
        raise RuntimeError("every path died, which states with self-loops rule out")
    segments = segments_of(path)
    gains = scale * _by_word(segments, _margins(segments, detour))
    return Window(sound, passage, path, segments, scored.background, gains, 1 / unit)


def _margins(segments: Segments, rival: Floats) -> Doubles:
    """Return by how much each phone's log-likelihood beats the rival's; 0 for a wildcard."""
    theirs = np.diff(np.append(0, np.cumsum(rival, dtype=float))[segments.frames])
    return np.where(phone_of(segments.labels) == ANY_SPEECH, 0, segments.loglike - theirs)


def _by_word(segments: Segments, values: Doubles) -> Doubles:
    running = np.append(0, np.cumsum(values))
    return running[segments.end] - running[segments.first]


def score_sound(sound: Sound, model: Model, pdfs: Indices) -> Scored:
    """Score every frame against these pdfs."""
    return Acoustics(model, pdfs).open()(Features(sound.values, sound.loud), True)
