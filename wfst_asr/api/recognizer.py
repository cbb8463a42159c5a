"""The recogniser that users hold."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from wfst_asr.api.graphs import compile_graph
from wfst_asr.api.second_pass import decoder_for
from wfst_asr.audio.read import AudioSource, read_blocks
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.request import GrammarArg, GraphRequest, Lists, ListsArg
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import in_order, serial_blas
from wfst_asr.core.result import Result
from wfst_asr.decode.decoder import Decoder, Heard, Options
from wfst_asr.decode.recording import hear_recording, result_of
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.model.model import Model

if TYPE_CHECKING:
    from wfst_asr.api.stream import Stream


class Recognizer:
    """A model and a compiled graph. It never changes, so threads may share it.

    Give exactly one of `grammar`, `lm` and `graph`.

    Args:
        grammar: A file, a bundled grammar's name, a `Grammar`, or a word acceptor as a pynini.Fst.
        lm: An ARPA n-gram file.
        graph: A file from `compile`, or Kaldi's HCLG.fst with words.txt beside it.
        model: A file or a bundled name.
        lexicon: Files whose pronunciations go over the model's own.
        rules: A file of context rules.
        g2p: A file from `train-g2p`, to guess unknown words with.
        lists: Phrases, or a file of them, for rules of the grammar, by name.
        language: A tag such as "de", where a grammar's header does not give one.
        options: The fields of `decode.decoder.Options`, such as `beam`, `reject` and `nbest`.
    """

    def __init__(
        self,
        grammar: GrammarArg | None = None,
        *,
        lm: PathArg | None = None,
        graph: PathArg | CompiledGraph | None = None,
        model: ModelArg = DEFAULT_MODEL,
        lexicon: PathArg | Sequence[PathArg] = (),
        rules: PathArg | None = None,
        g2p: PathArg | None = None,
        lists: ListsArg | None = None,
        language: str | None = None,
        **options: Any,
    ) -> None:
        if sum(source is not None for source in (grammar, lm, graph)) != 1:
            raise AsrError("say what to listen for", "give one of a grammar (-g), --lm and --graph")
        chosen = Options(**options)
        self._request = GraphRequest.of(grammar, lm, graph, lexicon, rules, g2p, lists, language)
        model = load_model(model)
        self._decoder = decoder_for(model, compile_graph(self._request, model), chosen)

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
    def graph(self) -> CompiledGraph:
        """The compiled graph: `graph.save(path)` keeps it, and `graph.guessed` lists guesses."""
        return self._decoder.compiled

    def with_lists(self, lists: Lists | None = None, /, **named: Sequence[str]) -> "Recognizer":
        """Return a recogniser in which each named rule is any one of the phrases given for it."""
        if self.graph.grammar is None:
            raise AsrError("only a grammar has lists", "build the recogniser from a grammar")
        grammar = self.graph.grammar.with_lists({**(lists or {}), **named})
        request = replace(self._request, grammar=grammar, graph=None, lists={})
        changed = self._with(self.model, compile_graph(request, self.model), self._decoder.options)
        changed._request = request
        return changed

    def with_options(self, **options: Any) -> "Recognizer":
        """Return a recogniser that shares this one's graph and decodes with other options."""
        return self._with(self.model, self.graph, replace(self._decoder.options, **options))

    def with_model(self, model: ModelArg) -> "Recognizer":
        """Return a recogniser that shares this one's graph and has an adapted copy of its model."""
        return self._with(load_model(model), self.graph, self._decoder.options)

    def _with(self, model: Model, graph: CompiledGraph, options: Options) -> "Recognizer":
        changed = copy.copy(self)
        changed._decoder = decoder_for(model, graph, options)
        return changed

    def transcribe(
        self,
        audio: AudioSource,
        sample_rate: int | None = None,
        *,
        span: tuple[float, float] | None = None,
    ) -> Result:
        """Recognise a file, a binary file object, or samples at `sample_rate`.

        `span` picks a start and an end in seconds; times then count from that start.
        Raises AsrError if the audio cannot be read.
        """
        with serial_blas():
            result = result_of(self._decoder, self.hear(audio, sample_rate, span=span))
        return replace(result, audio=name_of(audio))

    def transcribe_all(
        self, recordings: Iterable[AudioSource], *, jobs: int | None = None
    ) -> Iterator[Result]:
        """Yield each recording's result in order, using every core unless `jobs` says otherwise.

        A recording that cannot be read has the status `error`, and the rest go on.
        """

        def attempt(audio: AudioSource) -> Result:
            try:
                return self.transcribe(audio)
            except AsrError as error:
                return Result("error", audio=name_of(audio), reason=str(error))

        return in_order(attempt, recordings, jobs)

    def stream(
        self,
        sample_rate: int = 16000,
        *,
        channels: int = 1,
        encoding: str = "PCM_16",
        adapt: bool = True,
        **waits: float,
    ) -> "Stream":
        """Open a stream for live audio at `sample_rate`.

        Args:
            channels, encoding: How to read chunks that are bytes, as in `audio.live.Layout`.
            adapt: Whether to learn the voice from sure matches, for a second look at doubtful ones.
            waits: The fields of `decode.endpoint.Endpointing`: `pause`, `patience` and `longest`.
        """
        from wfst_asr.api.stream import Endpointing, Layout, Stream

        layout = Layout(sample_rate, channels, encoding)
        return Stream(self, layout, Endpointing(**waits), adapt=adapt)

    def hear(
        self,
        audio: AudioSource,
        sample_rate: int | None = None,
        *,
        span: tuple[float, float] | None = None,
    ) -> Iterator[Heard]:
        """Yield the search's own outcome, with its lattice, for each piece of a recording."""
        blocks = read_blocks(
            audio, self.model.frontend.sample_rate, sample_rate=sample_rate, span=span
        )
        return hear_recording(self._decoder, blocks)


def name_of(audio: AudioSource) -> str | None:
    """Return the path of a recording that has one."""
    return str(audio) if isinstance(audio, str | PathLike) else None
