"""The recogniser that users hold."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.api.graphs import compile_graph
from wfst_asr.audio.read import AudioSource, name_of, read_blocks
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.request import GrammarArg, GraphArg, GraphRequest, Lists, ListsArg
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, reading
from wfst_asr.core.parallel import serial_blas
from wfst_asr.decode.decoder import Decoder, Options
from wfst_asr.decode.hypothesis import Hypothesis, State
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.lexicon.entries import LexiconsArg
from wfst_asr.model.model import Model

if TYPE_CHECKING:
    from wfst_asr.api.spotter import Spotter
    from wfst_asr.api.stream import Stream
    from wfst_asr.core.result import Result
    from wfst_asr.corpus.utterance import Utterance
    from wfst_asr.g2p.model import G2P
    from wfst_asr.grammar.tree import Grammar
    from wfst_asr.lexicon.rules import RulesArg
    from wfst_asr.lm.arpa import NGramArg


class Recognizer:
    """A model and what to listen for. It never changes, so threads may share it.

    Give one of `grammar`, `lm` and `graph`, or none of them for free text. Wherever a file is
    taken, so is the object that its reader returns.

    Args:
        grammar: A file, a bundled grammar's name, or a word acceptor as a pynini.Fst.
        lm: An ARPA n-gram; or a text file, whose rare words free text then favours.
        graph: A file from `compile`, an HCLG as a pynini.Fst or a file, or `Transducers`.
        model: A file or a bundled name.
        lexicon: Files whose pronunciations go over the model's own.
        rules: A file of context rules.
        g2p: A file from `train-g2p`, to guess unknown words with.
        lists: Phrases, or a file of them, for rules of the grammar, by name.
        language: A tag such as "de", where a grammar's header does not give one.
        options: The fields of `decode.decoder.Options`, such as `fast`, `reject` and `nbest`.
    """

    def __init__(
        self,
        grammar: GrammarArg | None = None,
        *,
        lm: "NGramArg | None" = None,
        graph: GraphArg | None = None,
        model: ModelArg = DEFAULT_MODEL,
        lexicon: LexiconsArg = (),
        rules: "RulesArg | None" = None,
        g2p: "PathArg | G2P | None" = None,
        lists: ListsArg | None = None,
        language: str | None = None,
        **options: Any,
    ) -> None:
        if sum(source is not None for source in (grammar, lm, graph)) > 1:
            raise AsrError("say what to listen for", "give one of a grammar (-g), --lm and --graph")
        chosen = Options(**options)
        request = GraphRequest.of(grammar, lm, graph, lexicon, rules, g2p, lists, language)
        self._request, model = request, load_model(model)
        if grammar is None and graph is None and (lm is None or _is_plain_text(lm)):
            from wfst_asr.decode.free_text import free_text_decoder

            self._decoder = free_text_decoder(model, request, chosen)
        else:
            self._decoder = Decoder(model, compile_graph(request, model), chosen, language=language)

    @property
    def decoder(self) -> Decoder:
        return self._decoder

    @property
    def request(self) -> GraphRequest:
        """What the graph was made from."""
        return self._request

    @property
    def model(self) -> Model:
        return self._decoder.model

    @property
    def grammar(self) -> "Grammar | None":
        return self._decoder.compiled.grammar

    @property
    def language(self) -> str:
        """The tag of the words' language."""
        return self._decoder.language

    @property
    def graph(self) -> CompiledGraph:
        """The compiled graph: `graph.save(path)` keeps it, and `graph.guessed` lists guesses."""
        if self._decoder.writer is not None:
            raise AsrError("free text has no graph", "give a grammar (-g) or an n-gram (--lm)")
        return self._decoder.compiled

    def with_lists(self, lists: Lists | None = None, /, **named: Any) -> "Recognizer":
        """Return a recogniser in which each named rule is any one of the phrases given for it."""
        if self.grammar is None:
            raise AsrError("only a grammar has lists", "build the recogniser from a grammar")
        grammar = self.grammar.with_lists({**(lists or {}), **named})
        request = replace(self._request, grammar=grammar, graph=None, lists={})
        return self.with_graph(compile_graph(request, self.model), request)

    def with_graph(self, graph: CompiledGraph, request: GraphRequest | None = None) -> "Recognizer":
        """Return a recogniser with this one's model and options, and a graph made by `request`."""
        changed = self._with(
            Decoder(self.model, graph, self._decoder.options, language=self.language)
        )
        changed._request = request or replace(
            self._request, grammar=graph.grammar, lm=None, lists={}
        )
        return changed

    def with_options(self, **options: Any) -> "Recognizer":
        """Return a recogniser that shares this one's graph and decodes with other options."""
        return self._with(self._decoder.changed(**options))

    def with_model(self, model: ModelArg) -> "Recognizer":
        """Return a recogniser that shares this one's graph and has an adapted copy of its model."""
        return self._with(self._decoder.changed(load_model(model)))

    def _with(self, decoder: Decoder) -> "Recognizer":
        changed = copy.copy(self)
        changed._decoder = decoder
        return changed

    def transcribe(
        self,
        audio: AudioSource,
        sample_rate: int | None = None,
        *,
        span: tuple[float, float] | None = None,
    ) -> "Result":
        """Recognise a file, a binary file object, or samples at `sample_rate`.

        `span` picks a start and an end in seconds; times then count from that start.
        Raises AsrError if the audio cannot be read.
        """
        from wfst_asr.decode.recording import transcribe_recording

        with serial_blas():
            result = transcribe_recording(self._decoder, self._blocks(audio, sample_rate, span))
        return replace(result, audio=name_of(audio))

    def transcribe_all(
        self, recordings: "Iterable[AudioSource | Utterance]", *, jobs: int | None = None
    ) -> "Iterator[Result]":
        """Yield each recording's result in order, using every core unless `jobs` says otherwise.

        A recording that cannot be read has the status `error`, and the rest go on.
        """
        from wfst_asr.api.batch import transcribe_sources

        return transcribe_sources(self._decoder, recordings, jobs)

    def decode_scores(self, scores: ArrayLike) -> "Result":
        """Recognise (frames, pdfs) log-likelihoods from `Model.scores`, or from another network."""
        from wfst_asr.decode.results import result_of

        matrix, pdfs = np.asarray(scores), self.model.tree.num_pdfs
        if matrix.ndim != 2 or matrix.shape[1] != pdfs or matrix.dtype.kind not in "fiu":
            problem = f"the scores are {matrix.dtype} of shape {matrix.shape}"
            raise AsrError(
                problem, f"give numbers of shape (frames, {pdfs}): a column for each pdf"
            )
        if not (matrix < 1e20).all():
            raise AsrError("the scores hold NaN or infinity", "give log-likelihoods")
        _ = self.graph
        decoder = self._decoder.changed(fast=True) if self.model.head else self._decoder
        with serial_blas():  # minus infinity rules a pdf out, and the search wants numbers
            return result_of(decoder, [decoder.decode_scores(matrix.clip(min=-1e4).astype("f4"))])

    def states(self, audio: AudioSource, sample_rate: int | None = None) -> list[State]:
        """Return the best path frame by frame: its word, phone and tied state, and how they fit."""
        _ = self.graph
        with serial_blas():
            return [state for piece in self.hear(audio, sample_rate) for state in piece.states()]

    def stream(
        self,
        sample_rate: int = 16000,
        *,
        channels: int = 1,
        encoding: str = "PCM_16",
        adapt: bool = True,
        wake: str | Sequence[str] | None = None,
        **waits: float,
    ) -> "Stream":
        """Open a stream for live audio at `sample_rate`.

        Args:
            channels, encoding: How to read chunks that are bytes, as in `audio.live.Layout`.
            adapt: Whether a first pass that decides may learn the voice from sure matches.
            wake: Phrases of which one must come before each command.
            waits: The fields of `decode.endpoint.Endpointing`: `pause`, `patience` and `longest`.
        """
        from wfst_asr.api.stream import Endpointing, Layout, Stream

        layout = Layout(sample_rate, channels, encoding)
        phrases = self.spotter(wake, fast=True).phrases if wake else None
        return Stream(self._decoder, layout, Endpointing(**waits), adapt=adapt, wake=phrases)

    def spotter(self, phrases: str | Iterable[str], **changes: Any) -> "Spotter":
        """Return a `Spotter` with this recogniser's model, pronunciations, language and passes."""
        from wfst_asr.api.spotter import Spotter

        request, options = self._request, self._decoder.options
        shared: dict[str, Any] = {
            "lexicon": request.lexicons,
            "rules": request.rules,
            "g2p": request.g2p,
        }
        shared |= {
            "language": self.language,
            "fast": options.fast,
            "pretrained": options.pretrained,
        }
        return Spotter(phrases, model=self.model, **shared | changes)

    def hear(
        self,
        audio: AudioSource,
        sample_rate: int | None = None,
        *,
        span: tuple[float, float] | None = None,
    ) -> Iterator[Hypothesis]:
        """Yield the search's own outcome, with its lattice, for each piece of a recording."""
        from wfst_asr.decode.recording import decode_recording

        return decode_recording(self._decoder, self._blocks(audio, sample_rate, span))

    def _blocks(self, audio: AudioSource, rate: int | None, span: Any) -> Iterator[np.ndarray]:
        return read_blocks(audio, self.model.frontend.sample_rate, sample_rate=rate, span=span)


def _is_plain_text(lm: Any) -> bool:
    """Tell a document from an n-gram, which some tools also name .txt."""
    if not (isinstance(lm, str | PathLike) and str(lm).lower().endswith((".txt", ".md"))):
        return False
    with reading(lm), Path(lm).open("rb") as file:
        opening = file.read(1 << 20)
    return b"\\data\\" not in opening and b"-grams:" not in opening
