"""A model and a graph, ready to hear utterances."""

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.decode.acoustics import Acoustics, Scored
from wfst_asr.decode.free_phones import FreePhones, free_phones
from wfst_asr.decode.segments import Segments
from wfst_asr.features.frontend import Features, Frontend
from wfst_asr.lattice.states import StateLattice
from wfst_asr.model.model import Model
from wfst_asr.search.search import Path, Pruning, Search

MAX_NBEST = 1000
_TINY_GRAPH = 1000  # states; so few cost little even if all are active
_WIDER = 2.0
_BLOCK_FRAMES = 1024  # bounds the memory that scores take


@dataclass(frozen=True)
class Options:
    """How to decode. None stands for the model's own setting.

    Attributes:
        beam, max_active, acoustic_scale: As in `search.Pruning`.
        lattice_beam: Paths this close to the best feed confidence and n-best lists. With 0 only
            the best path is kept, which is fastest.
        reject: Whether a doubtful sentence gives `no_match`; None means only for a grammar.
        threshold: The confidence below which a sentence is doubtful.
        nbest: How many different sentences to list; 0 lists none.
        adapt: Whether a recording may be heard twice, the second time adapted to its voice.
    """

    beam: float | None = None
    max_active: int | None = None
    acoustic_scale: float | None = None
    lattice_beam: float = 6.0
    reject: bool | None = None
    threshold: float | None = None
    nbest: int = 0
    adapt: bool = True
    fast: bool = False
    pretrained: PathArg | None = None

    def __post_init__(self) -> None:
        limits = {
            "beam": (1e-3, np.inf), "max_active": (1, np.inf), "acoustic_scale": (1e-6, 1e3),
            "lattice_beam": (0, 1e3), "threshold": (0, 1), "nbest": (0, MAX_NBEST),
        }  # fmt: skip
        for name, (low, high) in limits.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise AsrError(f"{name} cannot be {value}", f"give a value from {low} to {high}")


@dataclass(frozen=True, eq=False)
class Heard:
    """What the search made of one utterance.

    Attributes:
        path: The best path; None if every path died.
        lattice: Its rivals, if they were kept.
        background: (T, 2) as in `Scored`.
        start, end: The utterance's bounds within the recording, in seconds.
        features: What was searched, if it is a sentence of a grammar that came in one piece.
        earlier: The background of frames just before the search began, which count as a pause.
    """

    decoder: "Decoder"
    path: Path | None
    lattice: StateLattice | None
    background: Floats
    start: float
    end: float
    features: Features | None = None
    earlier: Floats | None = None

    @cached_property
    def segments(self) -> Segments:
        if self.path is None:
            raise ValueError("there is no path to divide")
        return Segments.of(self.path)

    def seconds(self, frame: int) -> float:
        """Return the time, within the recording, at which a frame of the utterance begins."""
        return round(min(self.start + self.decoder.model.frontend.seconds(frame), self.end), 3)

    def spoken(self) -> list[str]:
        """Return the best path's words."""
        words = self.decoder.compiled.words
        return [] if self.path is None else [words[label] for label in self.segments.words.tolist()]


class Decoder:
    """It does not change, so threads may share it."""

    def __init__(self, model: Model, compiled: CompiledGraph, options: Options) -> None:
        compiled.require_fit(model)
        self.model, self.compiled, self.options = model, compiled, options
        settings, grammar = model.settings, compiled.grammar is not None
        beam = settings.grammar_beam if grammar else settings.beam
        if grammar and compiled.graph.num_states <= _TINY_GRAPH:
            beam *= _WIDER
        self.pruning = Pruning(
            options.acoustic_scale or settings.acoustic_scale,
            options.beam or beam,
            options.max_active or (settings.grammar_max_active if grammar else settings.max_active),
            options.lattice_beam or None,
        )
        rejects = grammar if options.reject is None else options.reject
        threshold = settings.threshold if options.threshold is None else options.threshold
        self.threshold = threshold if rejects else None
        self.acoustics = Acoustics(
            model,
            compiled.graph.pdfs,
            stride=settings.stride if grammar else 1,
            any_silence=grammar,
        )
        self._local, self._shared_model = threading.local(), model

    @property
    def free_phones(self) -> FreePhones:
        """The rival that a doubtful sentence must face."""
        return free_phones(self._shared_model)

    def with_frontend(self, frontend: Frontend) -> "Decoder":
        """Return a decoder that hears through another frontend, and shares scorer and searches."""
        changed = copy.copy(self)
        changed.model = replace(self.model, frontend=frontend)
        return changed

    def hearing(self, start: float = 0.0) -> "Hearing":
        """Begin an utterance on this thread's own search, which ends any that it was hearing."""
        if not hasattr(self._local, "search"):
            self._local.search = Search(self.compiled.graph, self.pruning)
        return Hearing(self, self._local.search, start)

    def hear(self, samples: Floats, start: float = 0.0) -> Heard:
        """Search a whole clip of mono samples at the model's rate."""
        hearing = self.hearing(start)
        hearing.feed(self.model.frontend.features(samples))
        return hearing.heard(start + len(samples) / self.model.frontend.sample_rate)


class Hearing:
    """One utterance in progress."""

    def __init__(self, decoder: Decoder, search: Search, start: float) -> None:
        self.decoder, self.search, self.start = decoder, search, start
        self._background = [np.empty((0, 2), np.float32)]
        self._features: Features | None = None
        search.reset()

    def feed(self, features: Features) -> None:
        """Score and search the features of a whole clip, or of one piece of a long one."""
        wanted = self.decoder.compiled.grammar is not None and not self.search.frame
        self._features = features if wanted else None
        score: Callable[[Features, bool], Scored] = self.decoder.acoustics.open()
        for begin in range(0, len(features.values), _BLOCK_FRAMES):
            block = slice(begin, begin + _BLOCK_FRAMES)
            last = block.stop >= len(features.values)
            self.advance(score(Features(features.values[block], features.loud[block]), last))

    def advance(self, scored: Scored) -> None:
        """Search frames that have been scored already."""
        self.search.advance(scored.scores, scored.rows)
        self._background.append(scored.background)

    def heard(self, end: float, *, finished: bool = True) -> Heard:
        """Return the outcome so far. One that is not `finished` has no lattice."""
        search = self.search
        wanted = finished and search.pruning.lattice_beam is not None
        path, lattice = search.best_path(finished=finished), search.lattice() if wanted else None
        self._background = [np.concatenate(self._background)]
        return Heard(
            self.decoder, path, lattice, self._background[0], self.start, end, self._features
        )
