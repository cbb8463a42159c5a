"""Free text with no language model: Whisper proposes the words, and the search bears them out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.hclg import compile_graph
from wfst_asr.compiler.lg import PhoneGraphs
from wfst_asr.compiler.request import GraphRequest
from wfst_asr.compiler.sources import pronouncer_for, rules_for
from wfst_asr.compiler.transcript import Script
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import read_text
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, Position, label_of
from wfst_asr.core.result import Word
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.acoustics import Acoustics
from wfst_asr.decode.decoder import NEEDS_WORDS, Decoder, Options, Writer
from wfst_asr.decode.evidence import word_features
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.letters import LetterWriter
from wfst_asr.decode.proposals import proposed_words
from wfst_asr.decode.second_pass import Window
from wfst_asr.decode.segments import Segments
from wfst_asr.decode.terms import Terms
from wfst_asr.decode.verifier import verify
from wfst_asr.emissions.ctc import Ctc
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning, Search

_SKIP_COST, _GARBAGE_COST = 8.0, 4.0  # of dropping a proposed word, and of speech that none covers
_TERM_BONUS = 3.0
_BEAM = 40.0
_LEAST_MEAN_CONFIDENCE = 0.3  # below this, what Whisper read into a window was not there


class _Choice(NamedTuple):
    """A written word that may stand for the proposed words first:end."""

    text: str
    first: int
    end: int
    cost: float


def speech_loop(model: Model) -> CompiledGraph:
    """Return the graph that tells speech from silence, and nothing more."""
    pause, speech = label_of(SILENCE, Position.BETWEEN), label_of(ANY_SPEECH, Position.SINGLE)
    loop = ArrayFst.of([(0, 0, pause, 0, 0.0), (0, 0, speech, 1, _GARBAGE_COST)], {0: 0.0})
    return CompiledGraph(compile_graph(loop, model), ("", GARBAGE), model.tying_id)


def free_text_decoder(model: Model, request: GraphRequest, options: Options) -> Decoder:
    """Return the decoder for a request with no grammar, n-gram or graph."""
    if request.lists or options.nbest:
        raise AsrError("free text has no lists and no n-best list", "give a grammar or an n-gram")
    writer: Writer
    if isinstance(model.emissions, Ctc) and request.lm is None:
        writer = LetterWriter(model.emissions)
    elif options.fast or not model.head:
        raise AsrError("without the second pass, say what to listen for", NEEDS_WORDS)
    else:
        terms = Terms(read_text(request.lm)) if isinstance(request.lm, str | PathLike) else None
        writer = WhisperWriter(model, request, terms)
    options = replace(options, lattice_beam=0)
    decoder = Decoder(model, speech_loop(model), options, language=request.language, writer=writer)
    if isinstance(writer, WhisperWriter) and decoder.second_pass is not None:
        # Each refuses now a language that it cannot write or say.
        decoder.second_pass.writer.opening(decoder.language)
        writer.pronouncer.pronounce(["a"])
    return decoder


class WhisperWriter:
    """Turns what a second pass encoded into timed words. Threads may share it."""

    def __init__(self, model: Model, request: GraphRequest, terms: Terms | None = None) -> None:
        self._model, self._request, self._terms = model, request, terms
        self._rules = rules_for(model, request.rules)
        self.pronouncer = pronouncer_for(model, request.lexicons, request.g2p, request.language)

    def __reduce__(self) -> tuple[Any, ...]:
        return WhisperWriter, (self._model, self._request, self._terms)

    def write(self, decoder: Decoder, samples: Floats, start: float) -> list[Word]:
        return self.words(decoder.decode(samples, start))

    def words(self, hypothesis: Hypothesis) -> list[Word]:
        return [word for each in hypothesis.windows or () for word in self._words(hypothesis, each)]

    def _words(self, hypothesis: Hypothesis, window: Window) -> list[Word]:
        if not (proposed := proposed_words(hypothesis, window)):
            return []
        choices = [_Choice(word, at, at + 1, 0.0) for at, word in enumerate(proposed)]
        if self._terms is not None:
            choices += [_Choice(*each, -_TERM_BONUS) for each in self._terms.offers(proposed)]
        script = Script.of((choice.text for choice in choices), self.pronouncer, self._rules)
        g, owners = _acceptor(choices, len(proposed), script)
        model = hypothesis.decoder.model
        silence = model.settings.silence_probability
        phones = PhoneGraphs(
            script.words,
            script.lexicon,
            model.phones,
            silence_probability=silence,
            rules=self._rules,
        ).compose(g)
        graph = compile_graph(phones, model)
        search = Search(graph, Pruning(model.settings.acoustic_scale, _BEAM))
        search.advance(*Acoustics(model, graph.pdfs).select(window.scores, window.rows)[:2])
        if (path := search.best_path()) is None:
            return []
        segments = Segments.of(path)
        owner = owners[segments.words]
        reference = hypothesis.reference[window.first : window.end]
        heard = reference["phone"] != SILENCE  # a word that lies wholly in a pause was made up
        kept = (owner >= 0) & np.array([heard[a:b].any() for a, b in segments.word_frames()], bool)
        segments, owner = segments.only(kept), owner[kept]
        spoken = [choices[each].text for each in owner]
        chances = verify("head", word_features(segments, reference, model, spoken)).words
        if not len(owner) or chances.mean() < _LEAST_MEAN_CONFIDENCE:
            return []
        frames, words = segments.word_frames() + window.first, []
        for own in np.split(np.arange(len(owner)), np.flatnonzero(np.diff(owner)) + 1):
            start, end = map(hypothesis.seconds, frames[own].ravel()[[0, -1]].tolist())
            confidence = round(math.prod(chances[own].tolist()), 4)
            words.append(Word(choices[owner[own[0]]].text, start, end, confidence))
        return words


def _acceptor(
    choices: Sequence[_Choice], count: int, script: Script
) -> tuple[ArrayFst, np.ndarray]:
    """Return G, which writes a label of its own on each arc, and each label's choice or -1.

    A word that cannot be pronounced stands for any speech, and keeps its text.
    """
    arcs: list[tuple[int, int, int, int, float]] = []
    owners, states, garbage = [-1, -1], count + 1, script.labels[GARBAGE]
    for at in range(count + 1):
        arcs.append((at, at, garbage, 1, _GARBAGE_COST))
    for index, (text, first, end, cost) in enumerate(choices):
        ways = script.readings[text] or [(GARBAGE,)]
        if index < count:
            arcs.append((first, end, 0, 0, 0.0 if () in ways else _SKIP_COST))
        for way in filter(None, ways):
            stops = [first, *range(states, states + len(way) - 1), end]
            states += len(way) - 1
            for place, word in enumerate(way):
                own = cost if place == 0 else 0.0
                arcs.append((stops[place], stops[place + 1], script.labels[word], len(owners), own))
                owners.append(index)
    return ArrayFst.of(arcs, {count: 0.0}), np.array(owners)
