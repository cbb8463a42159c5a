"""A model, a graph and options, ready to decode utterances."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.decode.acoustics import Acoustics
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.pool import SearchPool
from wfst_asr.decode.rival import Rival
from wfst_asr.decode.second_pass import SecondPass, open_second_pass
from wfst_asr.decode.session import DecodingSession, hypothesis_of, search_scores
from wfst_asr.features.frontend import Frontend
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning

if TYPE_CHECKING:
    from wfst_asr.core.result import Word

MAX_NBEST = 1000
NEEDS_WORDS = (
    "give a grammar (-g), or an n-gram (--lm) that `wfst-asr train-lm` has made from text like "
    "the speech; or let the second pass run, which `wfst-asr download` prepares"
)
_TINY_GRAPH, _TINY_WIDER = 1000, 2.0  # so few states cost little even if all are active
_LATTICE, _VOTED_LATTICE = 6.0, 9.0  # beams; the wider leaves Whisper's decoder more to vote for
_SCOUTING_ACTIVE = 300
_opening = threading.RLock()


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
        adapt: Whether a first pass that has the last word may adapt to the voice.
        fast: Whether to use the first pass alone.
        pretrained: The second pass's checkpoint, by name or folder.
    """

    beam: float | None = None
    max_active: int | None = None
    acoustic_scale: float | None = None
    lattice_beam: float | None = None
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


class Writer(Protocol):
    """Gives free text, where the graph only finds the speech."""

    def write(self, decoder: "Decoder", samples: Floats, start: float) -> "list[Word]":
        """Return the words of one piece of a recording, which begins at `start` seconds."""

    def words(self, hypothesis: Hypothesis) -> "list[Word]":
        """Return the words of one utterance."""


class Decoder:
    """It does not change, so threads may share it.

    Attributes:
        pruning: Of the pass that decides.
        threshold: None if nothing is rejected.
        language: The tag of the words' language.
        writer: What turns speech into free text, if the graph only finds the speech.
        has_rival: Whether the rival is searched. Under an n-gram, the lattice stands for it.
    """

    def __init__(
        self,
        model: Model,
        compiled: CompiledGraph,
        options: Options,
        *,
        language: str | None = None,
        writer: Writer | None = None,
    ) -> None:
        compiled.require_fit(model)
        self.model, self.compiled, self.options, self.writer = model, compiled, options, writer
        self.language = (
            (compiled.grammar and compiled.grammar.language) or language or model.language
        )
        settings, grammar = model.settings, compiled.grammar is not None
        self.has_rival = grammar or writer is not None
        self._origin: Decoder | None = None
        beam = settings.grammar_beam if grammar else settings.beam
        if grammar and compiled.graph.num_states <= _TINY_GRAPH:
            beam *= _TINY_WIDER
        usual = _VOTED_LATTICE if model.head and not (grammar or options.fast) else _LATTICE
        self.pruning = Pruning(
            options.acoustic_scale or settings.acoustic_scale,
            options.beam or beam,
            options.max_active or (settings.grammar_max_active if grammar else settings.max_active),
            (usual if options.lattice_beam is None else options.lattice_beam) or None,
        )
        rejects = grammar if options.reject is None else options.reject
        threshold = settings.threshold if options.threshold is None else options.threshold
        self.threshold = threshold if rejects else None
        self.searches = SearchPool(compiled.graph)
        self._shared: dict[str, Any] = {}  # what is opened on first use, by this and its copies
        if writer is not None and model.head and self.second_pass is None:
            raise AsrError("free text needs the second pass", NEEDS_WORDS)
        if options.pretrained is not None:
            _ = self.second_pass  # a wrong name is an error now, and not for each recording

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.model, self.compiled, self.options, self.language, self.writer)

    def _opened(self, name: str, opening: Any) -> Any:
        if name not in self._shared:
            with _opening:
                if name not in self._shared:
                    self._shared[name] = opening()
        return self._shared[name]

    @property
    def second_pass(self) -> SecondPass | None:
        """None if the first pass decides. The checkpoint is fetched when this is first read."""
        if self.options.fast:
            return None
        return self._opened("second", lambda: open_second_pass(self.model, self.options.pretrained))

    @property
    def rival(self) -> Rival:
        return self._opened("rival", lambda: Rival(self.model))

    @property
    def acoustics(self) -> Acoustics:
        """Scores the graph's pdfs. Only an n-gram that the first pass decides needs every frame."""

        def opening() -> Acoustics:
            coarse = self.compiled.grammar is not None or self.second_pass is not None
            stride = self.model.settings.stride if coarse else 1
            return Acoustics(
                self.model, self.compiled.graph.pdfs, stride=stride, any_silence=coarse
            )

        return self._opened("acoustics", opening)

    @cached_property
    def scouting(self) -> Pruning:
        """The pruning of a first pass that has only to find the speech and its end."""
        active = min(self.pruning.max_active, _SCOUTING_ACTIVE)
        return replace(self.pruning, max_active=active, lattice_beam=None)

    def warm_up(self) -> None:
        """Load now what the first utterance of a stream would otherwise wait for."""
        if self.has_rival:
            _ = self.rival
        if self.second_pass is not None:
            _ = self.second_pass.whisper.tokenizer

    def changed(self, model: Model | None = None, **options: Any) -> "Decoder":
        """Return a decoder of the same graph, with another model or other options."""
        chosen = replace(self.options, **options)
        return _rebuilt(model or self.model, self.compiled, chosen, self.language, self.writer)

    @property
    def origin(self) -> "Decoder":
        """The decoder that this one came from by `with_frontend`, or else itself."""
        return self._origin or self

    def with_frontend(self, frontend: Frontend) -> "Decoder":
        """Return a decoder with another front end, which shares this one's scorers and searches."""
        changed = object.__new__(Decoder)
        vars(changed).update(
            vars(self), model=replace(self.model, frontend=frontend), _origin=self.origin
        )
        return changed

    def decode(self, samples: Floats, start: float = 0.0) -> Hypothesis:
        """Decode a whole clip of mono samples at the model's rate."""
        with DecodingSession(self, start) as session:
            session.feed(samples, last=True)
            return session.hypothesis()

    def decode_scores(self, scores: Floats) -> Hypothesis:
        """Decode (T, every pdf) log-likelihoods."""
        frames, every = np.arange(len(scores)), np.ones(len(scores), bool)
        with self.searches.borrowed(self.pruning) as search:
            reference = search_scores(self, search, scores, frames, every)
            span = 0.0, self.model.frontend.seconds(len(scores))
            return hypothesis_of(self, search if len(scores) else None, reference, span, None)


def _rebuilt(
    model: Model, compiled: CompiledGraph, options: Options, language: str, writer: Writer | None
) -> Decoder:
    return Decoder(model, compiled, options, language=language, writer=writer)
