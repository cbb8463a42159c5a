"""Fitting a model to one speaker or one room, and showing what that gained."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.adaptation.methods import Method, adapted, fit_of, methods_for
from wfst_asr.adaptation.speaker import Sample, speech_frames
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.audio.read import read_blocks
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.hclg import compile_graph, compile_transcripts
from wfst_asr.compiler.lg import PhoneGraphs
from wfst_asr.compiler.request import PHONE_LOOP, GrammarArg
from wfst_asr.compiler.sources import pronouncer_for, rules_for
from wfst_asr.compiler.transcript import Script, transcript_acceptor, written_words
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError, suggest
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import in_order, serial_blas
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.utterance import Utterance, with_unique_ids
from wfst_asr.decode.forced import ForcedAligner
from wfst_asr.decode.speakers import labelled
from wfst_asr.evaluate.score import score
from wfst_asr.features.frontend import Frontend
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.lexicon.entries import lexicon_sources
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning

Choice = Literal["auto", "fmllr", "mllr", "map"]
MAX_SECONDS = 3600.0
"""Audio beyond this much is not used."""

_LONGEST_CLIP, _PIECE = 600.0, 10.0  # seconds: with a transcript, and without one
_LEAST_FRAMES = 100
_ASIDE = 5  # one clip in this many is kept aside
_ALIGNING = Pruning(acoustic_scale=1.0, beam=150.0)
_log = logging.getLogger(__name__)


class _Clip(NamedTuple):
    name: str
    audio: Floats
    text: str | None


def adapt(
    corpus: PathArg | Sequence[Utterance],
    *,
    model: ModelArg = DEFAULT_MODEL,
    grammar: GrammarArg | None = None,
    lm: PathArg | None = None,
    graph: PathArg | None = None,
    method: Choice = "auto",
    transcripts: bool = True,
    jobs: int | None = None,
    **compiling: Any,
) -> Model:
    """Return the model fitted to all the speech of a corpus. It shares the original's graphs.

    Its `provenance["adaptation"]` reports a trial that kept a fifth of the clips aside.

    Args:
        grammar, lm, graph: What recognises clips that have no text, a phone loop by default; and
            what errors are counted against, by default a loop of the transcripts' words.
        method: "auto" applies fMLLR, MLLR and MAP in turn, as far as the amount of speech allows.
        transcripts: If False, texts serve only to count errors.
        compiling: `lexicon`, `rules`, `g2p` and `lists`, as for `Recognizer`.
    """
    if method not in get_args(Choice):
        remedy = suggest(str(method), get_args(Choice), "give auto, fmllr, mllr or map")
        raise AsrError(f"there is no method {method!r}", remedy)
    original = load_model(model)
    gaussians_of(original)
    if isinstance(corpus, str | PathLike):
        corpus = read_corpus(corpus, need_text=False)
    clips = _read_clips(with_unique_ids(corpus), original.frontend)
    listener = _Listener.of(original, clips, (grammar, lm, graph), compiling, transcripts, jobs)
    with serial_blas():
        samples = listener.samples(original, clips, warn=True)
        frames = speech_frames(original, list(samples.values()))
        if frames < _LEAST_FRAMES:
            problem = f"only {frames / 100:.1f} s of speech could be used, which is too little"
            raise AsrError(problem, "give about a minute, with texts or a grammar that fits it")
        transcribed = all(listener.aligns(clip) for clip in clips)
        methods = methods_for(frames, transcribed=transcribed) if method == "auto" else [method]
        report = {"methods": methods, "clips": len(samples), "speech_seconds": frames / 100}
        report |= _trial(listener, original, clips, samples, methods)
        fitted = _fit(listener, original, clips, samples, methods)
    return replace(fitted, provenance=original.provenance | {"adaptation": report})


def format_adaptation(model: Model) -> str:
    """Return the report of a model from `adapt`, as lines of text."""
    report = model.provenance["adaptation"]
    methods, seconds = ", ".join(report["methods"]), report["speech_seconds"]
    lines = [f"Adapted by {methods} to {seconds:.1f} s of speech in {report['clips']} clips."]
    if "fit" not in report:
        return f"{lines[0]}\nThere were too few clips to keep any aside for a trial.\n"
    lines.append(f"On {report['aside']} clips kept aside".ljust(30) + "   before    after")
    for name, label in ("fit", "log-likelihood a frame"), ("wer", "word errors, %"):
        if name in report:
            lines.append("  {:<28}{:>9.2f}{:>9.2f}".format(label, *report[name]))
    return "\n".join(lines) + "\n"


@dataclass(frozen=True, eq=False)
class _Listener:
    """Gives frames their pdfs: by a clip's transcript, or else by recognising it."""

    recognizer: Recognizer
    script: Script
    graphs: PhoneGraphs | None
    jobs: int | None

    @classmethod
    def of(
        cls,
        model: Model,
        clips: Sequence[_Clip],
        sources: tuple[Any, Any, Any],
        compiling: dict[str, Any],
        transcripts: bool,
        jobs: int | None,
    ) -> "_Listener":
        grammar, lm, graph = sources
        lexicons = lexicon_sources(compiling.get("lexicon"))
        script = Script.of(
            (word for clip in clips for word in written_words(clip.text or "")),
            pronouncer_for(model, lexicons, compiling.get("g2p")),
            rules_for(model, compiling.get("rules")),
        )
        graphs = PhoneGraphs(
            script.words, script.lexicon, model.phones,
            silence_probability=model.settings.silence_probability, rules=script.rules,
        )  # fmt: skip
        if all(source is None for source in sources):
            if transcripts and script.lexicon and all(c.text is not None for c in clips):
                graph, compiling = _word_loop(script, graphs, model), {}
            else:
                grammar = PHONE_LOOP
        # Rejection would drop the very clips that the model has most to learn from.
        compiling = compiling | {"reject": False, "lattice_beam": 0, "adapt": False, "fast": True}
        recognizer = Recognizer(grammar, lm=lm, graph=graph, model=model, **compiling)
        return cls(recognizer, script, graphs if transcripts else None, jobs)

    def aligns(self, clip: _Clip) -> bool:
        return self.graphs is not None and clip.text is not None

    def samples(
        self, model: Model, clips: Sequence[_Clip], *, warn: bool = False
    ) -> dict[str, Sample]:
        """Return, by name, the clips that align or are recognised."""
        decoder = self.recognizer.with_model(model).decoder

        def label(clip: _Clip) -> Sample | None:
            if self.aligns(clip):
                return self._aligned(model, clip)
            return labelled(decoder.decode(clip.audio), clip.audio)

        found = zip(clips, in_order(label, clips, self.jobs), strict=True)
        samples = {clip.name: sample for clip, sample in found if sample is not None}
        for clip in clips if warn else ():
            if clip.name not in samples:
                fault = (
                    "does not align with its text" if self.aligns(clip) else "was not recognised"
                )
                _log.warning("%s %s, so the first estimate leaves it out", clip.name, fault)
        return samples

    def _aligned(self, model: Model, clip: _Clip) -> Sample | None:
        text = clip.text or ""
        if self.graphs is None or not all(map(self.script.readings.get, written_words(text))):
            return None
        phones = self.graphs.compose(transcript_acceptor(text, self.script))
        forcer = ForcedAligner(compile_transcripts(phones, model), model.emissions, _ALIGNING)
        path = forcer.force(model.frontend.features(clip.audio).values)
        if path is None:
            return None
        return Sample(model.frontend.filterbank.power(clip.audio), path.frame_pdfs())

    def error_rate(self, model: Model, clips: Sequence[_Clip]) -> float:
        """Return the word error rate on clips that have texts."""
        recognizer, rate = self.recognizer.with_model(model), model.frontend.sample_rate

        def hear(clip: _Clip) -> str:
            return recognizer.transcribe(clip.audio, rate).text

        heard = in_order(hear, clips, self.jobs)
        said = [clip.text or "" for clip in clips]
        if recognizer.graph.words is self.script.words:  # the loop writes words as they are spoken
            readings = ([self.script.readings[w] for w in written_words(text)] for text in said)
            said = [" ".join(w for ways in each if ways for w in ways[0]) for each in readings]
        names = [clip.name for clip in clips]
        return score(dict(zip(names, said, strict=True)), dict(zip(names, heard, strict=True))).wer


def _word_loop(script: Script, graphs: PhoneGraphs, model: Model) -> CompiledGraph:
    labels = [script.labels[word] for word in script.lexicon]
    cost = float(np.log(len(labels) + 1))
    loop = ArrayFst.of([(0, 0, label, label, cost) for label in labels], {0: 0.0})
    return CompiledGraph(compile_graph(graphs.compose(loop), model), script.words, model.tying_id)


def _fit(
    listener: _Listener,
    model: Model,
    clips: Sequence[_Clip],
    samples: dict[str, Sample],
    methods: Sequence[Method],
) -> Model:
    """Adapt, label the clips again with the result, and adapt afresh from the better labels."""
    first = adapted(model, list(samples.values()), methods[:1])
    return adapted(model, list((listener.samples(first, clips) or samples).values()), methods)


def _trial(
    listener: _Listener,
    model: Model,
    clips: Sequence[_Clip],
    samples: dict[str, Sample],
    methods: Sequence[Method],
) -> dict[str, Any]:
    """Adapt to most of the clips, and measure the others before and after."""
    order = np.random.default_rng(0).permutation(len(clips))
    aside, used = ([clips[n] for n in part] for part in np.split(order, [-(-len(clips) // _ASIDE)]))
    learnt, kept = (
        {c.name: samples[c.name] for c in part if c.name in samples} for part in (used, aside)
    )
    if not (learnt and kept):
        return {}
    models = model, _fit(listener, model, used, learnt, methods)
    fits = [round(fit_of(each, list(kept.values()), model), 2) for each in models]
    report: dict[str, Any] = {"aside": len(aside), "fit": fits}
    if all(clip.text is not None for clip in aside) and not listener.recognizer.request.phone_loop:
        report["wer"] = [round(listener.error_rate(each, aside), 2) for each in models]
    return report


def _read_clips(utterances: Sequence[Utterance], frontend: Frontend) -> list[_Clip]:
    """Read utterances whole, or in short pieces if they have no text; warn of any that fail."""
    if len(speakers := {u.speaker for u in utterances if u.speaker}) > 1:
        _log.warning("The corpus has %d speakers; the model is fitted to all.", len(speakers))
    clips: list[_Clip] = []
    seconds, rate, fault = 0.0, frontend.sample_rate, "the corpus is empty"
    for utterance in utterances:
        blocks = read_blocks(utterance.audio, rate, **utterance.part)
        longest = _PIECE if utterance.text is None else _LONGEST_CLIP
        try:
            for start, audio in cut_at_pauses(blocks, rate, longest=longest):
                if start and utterance.text is not None:
                    clips.pop()
                    problem = f"{utterance.audio} is longer than the limit of {longest:.0f} s"
                    raise AsrError(problem, "cut it into sentences with `wfst-asr align --cut`")
                name = utterance.id + (f" from {start / rate:.1f} s" if start else "")
                if frontend.filterbank.count_frames(len(audio)):
                    clips.append(_Clip(name, audio, utterance.text))
                if (seconds := seconds + len(audio) / rate) >= MAX_SECONDS:
                    _log.warning("Only the first %.0f s of the corpus are used.", MAX_SECONDS)
                    return clips
        except AsrError as error:
            _log.warning("left out %s: %s", utterance.id, fault := str(error))
    if not clips:
        raise AsrError(f"no clip can be used: {fault}")
    return clips
