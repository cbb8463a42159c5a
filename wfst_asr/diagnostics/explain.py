"""Why one clip was recognised as it was."""

from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wfst_asr.audio.find import RAW_SUFFIXES
from wfst_asr.audio.health import AudioHealth, examine
from wfst_asr.audio.read import AudioSource, describe_audio, read_audio, read_blocks
from wfst_asr.compiler.build import build_graph
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import serial_blas
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.core.result import Phone, Result, Span, Word
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.results import result_of
from wfst_asr.decode.verification import verdict_of
from wfst_asr.diagnostics.calibrate import means_the_same
from wfst_asr.diagnostics.check import check
from wfst_asr.grammar.load import grammar_from_phrases

if TYPE_CHECKING:
    from wfst_asr.api.recognizer import Recognizer

MAX_SECONDS = 40.0
POOR_FIT = 0.5
"""A word whose probability is lower than this has failed."""

_WIDER_GRAMMAR, _WIDER_NGRAM = (10, 50), (1.5, 8)  # factors for the beam and for max_active
_LONGEST_LULL, _SHORTEST_SPEECH = 0.25, 0.12  # seconds, within and of unexplained speech


@dataclass(frozen=True)
class Fit:
    """One sentence laid over the clip.

    Attributes:
        words: As spoken, with their phones. Each confidence judges that word's sound alone.
        complete: False if the clip ended before the sentence did.
        unexplained: Speech that lies outside the words.
        cost: Of the sound alone, after acoustic scaling. Lower is better.
    """

    words: list[Word]
    complete: bool
    unexplained: list[Span]
    cost: float | None

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def failed(self) -> Word | None:
        """The word that fits worst, if it fits poorly."""
        poor = (word for word in self.words if word.confidence < POOR_FIT)
        return min(poor, key=lambda word: word.confidence, default=None)

    def to_dict(self) -> dict[str, Any]:
        plain = Result("match", words=self.words, extra=self.unexplained).to_dict()
        return {
            "text": self.text, "complete": self.complete, "cost": self.cost,
            "failed": self.failed and self.failed.text, "words": plain["words"],
            "unexplained": plain["extra"],
        }  # fmt: skip


class Expected(NamedTuple):
    """What the user says was spoken.

    Attributes:
        outside: Where it leaves the grammar, or the n-gram's words; None if it does not.
        recognised: Whether it, or its meaning, is the nearest sentence.
    """

    text: str
    fit: Fit
    outside: str | None
    recognised: bool


@dataclass(frozen=True, eq=False)
class Explanation:
    """A clip's result and its causes.

    Attributes:
        nearest: The best path at either beam, accepted or not.
        lost: The result at a much wider beam; None if the usual beam lost nothing.
        samples: The clip, at `audio.sample_rate`.
    """

    result: Result
    nearest: Fit
    lost: Result | None
    expected: Expected | None
    audio: AudioHealth
    samples: Floats

    @property
    def findings(self) -> list[str]:
        """What went wrong, in words, with the most basic cause first."""
        found = list(self.audio.faults.values())
        if self.expected and self.expected.outside:
            found.insert(0, self.expected.outside)
        if self.lost and self.lost.status == "match":
            found.append(f'The beam lost "{self.lost.text}". Raise --beam and --max-active.')
        elif self.lost:
            found.append(f'The beam lost "{self.lost.nearest}", which would be rejected anyway.')
        if self.nearest.words and not self.nearest.complete:
            found.append(f'The sentence is unfinished: it stops at "{self.nearest.text}".')
        found += _misfits(self.nearest, "the nearest sentence")
        if self.expected and not self.expected.recognised and not self.expected.outside:
            found += _defeat(self.expected.fit, self.nearest)
        if self.result.status == "no_match" and not found:
            found.append(
                "No single word fails. Rival sentences may share the probability: see them with "
                "`transcribe --no-reject --nbest 5`, or set the threshold with `calibrate`."
            )
        return found

    def plot(self, path: PathArg) -> None:
        """Draw the spectrogram and the alignment as a PNG, SVG or PDF file."""
        from wfst_asr.diagnostics.pictures import draw_explanation

        draw_explanation(self, path)

    def to_dict(self) -> dict[str, Any]:
        expected = self.expected and self.expected._asdict() | {"fit": self.expected.fit.to_dict()}
        return {
            "result": self.result.to_dict(), "findings": self.findings,
            "nearest": self.nearest.to_dict(), "lost": self.lost and self.lost.to_dict(),
            "expected": expected, "audio": asdict(self.audio),
        }  # fmt: skip


def explain(
    recognizer: "Recognizer",
    audio: AudioSource,
    sample_rate: int | None = None,
    *,
    text: str | None = None,
    span: tuple[float, float] | None = None,
) -> Explanation:
    """Diagnose a clip of at most MAX_SECONDS, given as for `Recognizer.transcribe`.

    `text` is what was really said, if that is known.
    """
    _ = recognizer.graph  # free text has none to explain
    decoder = recognizer.decoder
    rate = recognizer.model.frontend.sample_rate
    recorded, own_rate = _read(audio, sample_rate, rate, span)
    samples = read_audio(recorded, rate, sample_rate=own_rate)
    with serial_blas():
        hypothesis, wide = decoder.decode(samples), _widened(decoder).decode(samples)
        name = str(audio) if isinstance(audio, str | PathLike) else None
        result = replace(result_of(decoder, [hypothesis]), audio=name)
        wider = result_of(wide.decoder, [wide], tell_heard=False)
        # An unfinished path that is cheaper than any sentence is no loss, and explains more.
        lost = wide.spoken() != hypothesis.spoken() and (
            _cost(wide) < _cost(hypothesis)
            or (wider.status, result.status) == ("match", "no_match")
        )
        best = wide if lost else hypothesis
        expected = None if text is None else _expect(recognizer, text, samples, best)
    health = examine(recorded, own_rate)
    return Explanation(result, _fit(best), wider if lost else None, expected, health, recorded)


def _read(
    audio: AudioSource, sample_rate: int | None, usual_rate: int, span: tuple[float, float] | None
) -> tuple[Floats, int]:
    """Return the samples and their rate: the recording's own, where that can be known first."""
    rate = sample_rate or usual_rate
    if isinstance(audio, str | PathLike):
        path = Path(audio)
        if sample_rate is None and path.suffix.lower() not in RAW_SUFFIXES and path.is_file():
            rate = describe_audio(path).rate
    blocks, count = [np.zeros(0, np.float32)], 0
    for block in read_blocks(audio, rate, sample_rate=sample_rate, span=span):
        blocks.append(block)
        if (count := count + len(block)) > MAX_SECONDS * rate:
            problem = f"the clip is longer than the limit of {MAX_SECONDS:g} s"
            raise AsrError(problem, "pick one utterance with --start and --end, or span=")
    return np.concatenate(blocks), rate


def _widened(decoder: Decoder) -> Decoder:
    beam, active = _WIDER_NGRAM if decoder.compiled.grammar is None else _WIDER_GRAMMAR
    pruning, usual = (
        decoder.pruning,
        decoder.changed(beam=None, max_active=None).pruning,
    )
    return decoder.changed(
        beam=beam * max(pruning.beam, usual.beam),
        max_active=active * max(pruning.max_active, usual.max_active),
    )


def _cost(hypothesis: Hypothesis) -> float:
    return np.inf if hypothesis.path is None else hypothesis.path.cost


def _fit(hypothesis: Hypothesis) -> Fit:
    if hypothesis.path is None:
        return Fit([], False, [], None)
    segments, model = hypothesis.segments, hypothesis.decoder.model
    chances = verdict_of(hypothesis).words.tolist()
    times = [hypothesis.seconds(frame) for frame in segments.frames.tolist()]
    names = [model.phones.names[phone] for phone in phone_of(segments.labels)]
    phones = list(map(Phone, names, times, times[1:]))
    rows = zip(hypothesis.spoken(), segments.first, segments.end, chances, strict=True)
    words = [
        Word(word, times[first], times[end], round(chance, 4), phones=tuple(phones[first:end]))
        for word, first, end, chance in rows
    ]
    cost = -hypothesis.decoder.pruning.acoustic_scale * float(hypothesis.path.loglike.sum())
    return Fit(words, hypothesis.path.complete, _unexplained(hypothesis), round(cost, 2))


def _unexplained(hypothesis: Hypothesis) -> list[Span]:
    """Return the stretches between words in which there is speech."""
    reference = hypothesis.reference
    speech, worded = reference["speech"] > reference["silence"], np.zeros(len(reference))
    if hypothesis.decoder.has_rival:
        speech &= reference["phone"] != SILENCE
    for first, end in hypothesis.segments.word_frames():
        speech[first:end], worded[first] = False, 1
    frames = np.flatnonzero(speech)
    lull = _LONGEST_LULL * hypothesis.decoder.model.frontend.frame_rate
    breaks = (np.diff(frames) > lull) | (np.diff(worded.cumsum()[frames]) > 0)
    runs = np.split(frames, np.flatnonzero(breaks) + 1) if len(frames) else []
    spans = (
        Span(hypothesis.seconds(int(run[0])), hypothesis.seconds(int(run[-1]) + 1)) for run in runs
    )
    return [span for span in spans if span.end - span.start >= _SHORTEST_SPEECH]


def _expect(
    recognizer: "Recognizer", text: str, samples: Floats, hypothesis: Hypothesis
) -> Expected:
    """Force `text` over the clip, and find whether the recogniser could have returned it."""
    if not text.strip():
        raise AsrError("the expected text is empty", "give the words that were said")
    compiled, decoder, model = recognizer.graph, hypothesis.decoder, recognizer.model
    sentence = grammar_from_phrases([text])
    request = replace(recognizer.request, grammar=sentence, lm=None, graph=None, lists={})
    if compiled.grammar is None and decoder.second_pass is None:  # which scores every frame
        model = model.with_settings(stride=1)
    graph = build_graph(replace(request, language=recognizer.language), model)
    forcing = Decoder(model, graph, decoder.options, language=recognizer.language)
    fit = _fit(_widened(forcing).decode(samples))
    if compiled.grammar is None:
        known = set(map(fold, compiled.words))
        lacking = ", ".join(word.text for word in fit.words if fold(word.text) not in known)
        outside = f"The language model lacks these words: {lacking}." if lacking else None
        return Expected(text, fit, outside, fold(fit.text) == fold(" ".join(hypothesis.spoken())))
    said = check(compiled.grammar, text)
    if said.status == "no_match":
        could = f" It could go on with: {', '.join(said.expected)}." if said.expected else ""
        outside = f"The grammar lacks the expected sentence: {said.reason}.{could}"
        return Expected(text, fit, outside, False)
    lenient = decoder.changed(reject=False)
    nearest = result_of(lenient, [replace(hypothesis, decoder=lenient)])
    same = means_the_same(nearest, said, wildcards=GARBAGE in compiled.words)
    return Expected(text, fit, None, same)


def _misfits(fit: Fit, name: str) -> list[str]:
    found = []
    if (word := fit.failed) is not None:
        found.append(
            f'In {name}, "{word.text}" at {word.start:.2f}-{word.end:.2f} s does not sound like '
            f"{' '.join(phone.text for phone in word.phones or ())} ({word.confidence:.2f})."
        )
    if fit.unexplained:
        spans = ", ".join(f"{span.start:.2f}-{span.end:.2f} s" for span in fit.unexplained)
        found.append(f"Speech at {spans} is no part of {name}.")
    return found


def _defeat(expected: Fit, nearest: Fit) -> list[str]:
    """Say why a sentence that could have won did not."""
    if not expected.complete or expected.cost is None or nearest.cost is None:
        return ["The clip is too short to hold the expected sentence."]
    if (gap := expected.cost - nearest.cost) > 0:
        verdict = (
            f"The expected sentence sounds worse than the nearest, by a cost of {gap:.1f}. "
            "Check its pronunciations with `pronounce`, or fit the voice with `adapt`."
        )
    else:
        verdict = (
            f"The expected sentence sounds better than the nearest, by a cost of {-gap:.1f}, "
            "but the weights of the words favour the other."
        )
    return [verdict, *_misfits(expected, "the expected sentence")]
