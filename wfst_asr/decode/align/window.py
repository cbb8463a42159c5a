"""One search of a stretch of audio against a stretch of text, and how far to trust each part."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles, Floats, Indices
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.decode.activity import runs_of
from wfst_asr.decode.align.graph import DETOUR, passage_graph, segments_of, with_dearer_detours
from wfst_asr.decode.align.sound import Sound
from wfst_asr.decode.align.text import Passage
from wfst_asr.decode.evidence import word_features
from wfst_asr.decode.segments import Segments
from wfst_asr.decode.verifier import verify
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Path, Pruning, Search

ANCHOR_GAIN = 0.8
"""The gain at which a run of words is too good to be chance: about four words' worth."""

LOST_SECONDS = 2.5
"""After this much speech that matches nothing, the text may go on anywhere."""


class _Costs(NamedTuple):
    """What it takes to leave the text, on one kind of evidence.

    Attributes:
        leaving: Multiplies the graph's costs of beginning a detour and of passing by a word.
        detour: The cost of each second of one, on top of the rival's.
        misfit: The `Window.misfit` at which leaving costs twice as much.
    """

    leaving: float
    detour: float
    misfit: float


_NETWORK = _Costs(1.0, 60.0, 4.0)
_COSTS = dict.fromkeys(("head", "network", "ctc"), _NETWORK) | {"gmm": _Costs(3.0, 45.0, 10.0)}
_PAUSE_COST = 2.0  # of a detour through silence, for each second
_MOST_LENIENT = 5.0
_REJECTED = 0.2  # a word with less confidence is not there
_LOSS_BESIDE = 0.15  # nor is one beside extra speech that falls this many seconds short in gain
_FEW_WORDS = 6  # say little of how well the rest fit; the verifier takes a window for no more
_NEARBY_WORDS = 2, 8  # that may be missing before any run, and before half an anchor
_BEAM, _FEW_STATES = 24.0, 300
_LONGEST_LULL, _SHORTEST_SPEECH = 0.4, 0.1  # seconds, within and of a stretch of extra speech


class Run(NamedTuple):
    """The spoken words first:end, with no detour among them.

    `gain` is by how much they cost less than a detour over the same frames, in seconds of detour.
    For words that fit as well as the rival's, it is their length.
    """

    first: int
    end: int
    gain: float


@dataclass(frozen=True, eq=False)
class Window:
    """The best path of T frames through a passage.

    Attributes:
        gains: (W,) each spoken word's share of a `Run.gain`.
        leniency: By how many times the cost of leaving the text was raised.
    """

    sound: Sound
    passage: Passage
    path: Path
    segments: Segments
    gains: Doubles
    leniency: float

    @property
    def differs(self) -> bool:
        """Whether the path takes a detour, or has a word that the verifier rejects."""
        return bool((self.segments.labels == DETOUR).any() or self._rejected.any())

    @property
    def is_plausible(self) -> bool:
        """Whether the text has an anchor here, or accounts for most of the speech."""
        speech = _speechlike(self.sound)
        return bool(self.anchors or 2 * speech[self.covered(self.runs)].sum() > speech.sum())

    @property
    def misfit(self) -> float:
        """The cost a second by which the median word loses to the rival; less if words are few."""
        share = float(np.median(1 - self.gains / self._seconds))
        weight = min(len(self.gains) / _FEW_WORDS, 1)
        return weight * share * _detour_cost(self.sound, self.leniency)

    @cached_property
    def _seconds(self) -> Doubles:
        return np.diff(self.sound.times[self.frames])[:, 0]

    @cached_property
    def _rejected(self) -> Bools:
        segments = self.segments
        long = np.diff(self.sound.times[segments.frames]) >= _SHORTEST_SPEECH
        detours = np.append((segments.labels == DETOUR) & long, False)
        beside = detours[segments.first - 1] | detours[segments.end]
        unlikely = self.confidences < _REJECTED**self.leniency
        losing = self._seconds - self.gains > np.maximum(self.gains, _LOSS_BESIDE)
        return unlikely | (beside & losing)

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
        return [run for run in self.all_runs if run.gain >= ANCHOR_GAIN]

    @cached_property
    def runs(self) -> list[Run]:
        """The runs to believe: anchors, and those that keep in step with them or with the edges.

        Any others are words that happen to sound like other speech.
        """
        runs, passage = self.all_runs, self.passage
        if len(runs) == len(self.anchors):
            return runs
        rank = np.unique(passage.owner[1:], return_inverse=True)[1]  # counts words that are heard
        # Both edges stand as runs of no length: (first word, last word, first frame, end frame).
        places = [(-1, -1, 0, 0)]
        for first, end, _ in runs:
            ends = rank[self.segments.words[[first, end - 1]] - 1]
            places.append((*ends, self.frames[first, 0], self.frames[end - 1, 1]))
        places.append((rank[-1] + 1, rank[-1] + 1, len(self.sound), len(self.sound)))
        speech = np.append(0, np.cumsum(_speechlike(self.sound) * np.diff(self.sound.times)))
        skipped = [later[0] - earlier[1] - 1 for earlier, later in pairwise(places)]
        waited = [speech[later[2]] - speech[earlier[3]] for earlier, later in pairwise(places)]
        believed = [True, *(run in self.anchors for run in runs), True]
        for at in (*range(1, len(runs) + 1), *range(len(runs), 0, -1)):
            for gap, neighbour in (at - 1, at - 1), (at, at + 1):
                near = waited[gap] < LOST_SECONDS or max(skipped[at - 1 : at + 1]) <= 0
                allowed = _NEARBY_WORDS[runs[at - 1].gain >= ANCHOR_GAIN / 2]
                believed[at] |= bool(believed[neighbour] and near and skipped[gap] <= allowed)
        return list(compress(runs, believed[1:]))

    @cached_property
    def all_runs(self) -> list[Run]:
        """Every run, believed or not."""
        detours = np.flatnonzero(self.segments.labels == DETOUR)
        bounds = sorted({0, *self.segments.first.searchsorted(detours).tolist(), len(self.gains)})
        return [Run(a, b, float(self.gains[a:b].sum())) for a, b in pairwise(bounds)]

    @cached_property
    def spoken(self) -> list[str]:
        """(W,) the words that are said."""
        return [self.passage.spoken[label] for label in self.segments.words.tolist()]

    @cached_property
    def confidences(self) -> Doubles:
        """(W,) the probability that each is the word in the audio."""
        features = word_features(self.segments, self.sound.reference, self.sound.model, self.spoken)
        features["words"] = np.full(len(self.gains), np.log(min(len(self.gains), _FEW_WORDS) or 1))
        return verify(self.sound.evidence, features).words

    def verified(self, runs: list[Run], exempt: Bools) -> list[Run]:
        """Divide runs at the written words that the verifier rejects, unless they are `exempt`."""
        rejected = self.owners[self._rejected & ~exempt]
        kept = ~np.isin(self.owners, rejected)
        return [
            Run(run.first + first, run.first + end, run.gain)
            for run in runs
            for first, end in runs_of(kept[run.first : run.end]).tolist()
        ]

    def covered(self, runs: list[Run]) -> Bools:
        """Return which frames lie within these runs."""
        inside = np.zeros(len(self.sound), bool)
        for first, end, _ in runs:
            inside[self.frames[first, 0] : self.frames[end - 1, 1]] = True
        return inside

    def extra_speech(self, first: int, end: int, runs: list[Run]) -> list[tuple[float, float]]:
        """Return the start and end, in seconds, of speech outside the runs in frames first:end."""
        paused = np.repeat(phone_of(self.segments.labels) == SILENCE, np.diff(self.segments.frames))
        free = ~self.covered(runs)
        free[:first] = free[end:] = False
        return speech_spans(self.sound, free, ~paused)


def speech_spans(
    sound: Sound, free: Bools, heard: Bools | bool = True
) -> list[tuple[float, float]]:
    """Return the start and end, in seconds, of the speech within each stretch of `free` frames."""
    spoken = np.flatnonzero(_speechlike(sound) & free & heard)
    if not len(spoken):
        return []
    starts, ends = sound.times[spoken], sound.times[spoken + 1]
    breaks = (starts[1:] - ends[:-1] > _LONGEST_LULL) | (np.diff(np.cumsum(~free)[spoken]) > 0)
    starts, ends = starts[np.append(True, breaks)], ends[np.append(breaks, True)]
    long = ends - starts >= _SHORTEST_SPEECH
    return list(zip(starts[long].tolist(), ends[long].tolist(), strict=True))


def _speechlike(sound: Sound) -> Bools:
    return sound.reference["phone"] != SILENCE


def search_window(sound: Sound, passage: Passage, *, last: bool, strict: bool = False) -> Window:
    """Align at least one frame. Unless they are the `last`, they may stop anywhere in the text.

    A narrow search serves where the speech follows the text. Any other is made again in full.
    In noise, or in another language, every word loses to the rival, and that much more is then
    asked of each difference. A `strict` search passes by no word, and has no beam.
    """
    graph = passage_graph(passage, sound.model, skips=not strict)
    pruning = Pruning(sound.model.settings.acoustic_scale, np.inf if strict else _BEAM)
    window = _search(sound, passage, graph, replace(pruning, max_active=_FEW_STATES), last, 1.0)
    if not window.differs and (window.path.complete or not last):
        return window
    misfit = max(window.misfit, 0) if window.is_plausible else 0
    leniency = min(1 + misfit / _COSTS[sound.evidence].misfit, _MOST_LENIENT)
    return _search(sound, passage, graph, pruning, last, leniency)


def _detour_cost(sound: Sound, leniency: float) -> float:
    costs = _COSTS[sound.evidence]
    return costs.detour + (leniency - 1) * costs.misfit


def _search(
    sound: Sound, passage: Passage, graph: Graph, pruning: Pruning, last: bool, leniency: float
) -> Window:
    model, reference, costs = sound.model, sound.reference, _COSTS[sound.evidence]
    scale, cost = model.settings.acoustic_scale, _detour_cost(sound, leniency)
    unit = 1 / (model.frontend.frame_rate * scale)  # from a cost a second to a frame's score
    paused = reference["silence"] - (_PAUSE_COST + cost - costs.detour) * unit
    detour = np.maximum(reference["rival"] - cost * unit, paused)
    scores = sound.scores.take(graph.pdfs, axis=1, mode="clip")[sound.rows]
    scores[:, -1] = detour
    # A word with no pronunciation matches any speech, at half a detour's cost.
    scores[:, graph.pdfs == model.garbage_pdf] = reference["rival"][:, None] - cost * unit / 2
    scores[:, np.isin(graph.pdfs, model.pdfs_of_phone(SILENCE))] = reference["silence"][:, None]
    search = Search(with_dearer_detours(graph, costs.leaving * leniency), pruning)
    search.advance(scores)
    if (path := search.best_path(finished=last)) is None:
        raise RuntimeError("every path died, which states with self-loops rule out")
    segments = segments_of(path)
    gains = _leads(segments, detour) * scale / cost
    return Window(sound, passage, path, segments, gains, leniency)


def _leads(segments: Segments, rival: Floats) -> Doubles:
    """Return by how much each word's log-likelihood beats the rival's."""
    theirs = np.append(0, np.cumsum(rival, dtype=float))[segments.frames]
    running = np.append(0, np.cumsum(segments.loglike)) - theirs
    return running[segments.end] - running[segments.first]
