"""Trials for the verifier: training speech in rooms and noise, under its own words and others."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

import wfst_asr as asr
from benchmarks.tasks import DIGITS, RATE
from recipes import speech
from wfst_asr.compiler.hclg import compile_graph
from wfst_asr.compiler.lg import PhoneGraphs
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.phones import unstressed
from wfst_asr.decode import verifier
from wfst_asr.decode.evidence import weak_words
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.rival import Reference, common_words
from wfst_asr.decode.segments import Segments
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Search
from wfst_asr.training.surroundings import Surroundings, loudest

LETTERS = tuple("bcdefgjklmnpqrstuvwxz")
_SHORT = (*DIGITS, "oh", *LETTERS)
_LENGTHS = 1, 1, 1, 2, 2, 3, 4, 6, 8, 11, 15  # words
_NOISE_ALONE = 0.25  # the share of the excerpts that are replaced by noise
_AMID_NOISE, _ASIDE = 0.3, 0.08  # those with seconds of strange noise around, or with a remark
_WEAK = 0.05  # the chance that "the" or "of" is altered, against any other word
_LARGE_GRAMMARS, _LARGE = 12, 200  # how many there are, and the words that each place offers

Places = Sequence[Sequence[str]]
"""A grammar, as the words that may stand in each place."""


@dataclass(eq=False)
class Trial:
    """A sentence that was found under some kind of grammar, and whether it was said.

    Attributes:
        output: The encoder's, after a second pass.
    """

    kind: str
    right: bool
    spoken: Sequence[str]
    segments: Segments
    reference: Reference
    output: np.ndarray | None


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z]+(?:'[a-z]+)?", text.lower().replace("’", "'"))


class Trials:
    """Makes trials from clips whose every word is in the model's lexicon."""

    def __init__(
        self,
        model: asr.Model,
        clips: list[asr.Utterance],
        place: Surroundings,
        strange: Surroundings,
    ) -> None:
        """Speech is put in a `place`, or in a `strange` one whose noises the head never heard."""
        self.model, self._clips, self._place, self._strange = model, clips, place, strange
        self._common = list(common_words())
        self._words = ("", *dict.fromkeys(self._common + words_of(" ".join(u.text for u in clips))))
        self._labels = {word: label for label, word in enumerate(self._words)}
        lexicon = {word: model.lexicon[word] for word in self._words[1:]}
        self._sounds = {
            word: [tuple(map(unstressed, way.phones)) for way in ways]
            for word, ways in lexicon.items()
        }
        self._common_sounds = [self._sounds[word][0] for word in self._common]
        self._by_sound = dict(zip(self._common_sounds, self._common, strict=True))
        silence = model.settings.silence_probability
        self._graphs = PhoneGraphs(self._words, lexicon, model.phones, silence_probability=silence)
        self._decoder = asr.Recognizer("digits", model=model, lattice_beam=0).decoder
        self._fast = self._decoder.changed(fast=True)

    def __call__(self, seed: int) -> Iterator[tuple[verifier.Evidence, Trial]]:
        """Yield the trials of one excerpt, for each of the model's passes."""
        rng = np.random.default_rng(seed)
        large = self._large[seed % _LARGE_GRAMMARS]
        if rng.random() < _NOISE_ALONE:
            samples, said = self._strange.background(int(RATE * rng.uniform(1, 4)), rng) / 30, []
            graphs = [("noise", large), ("noise", self._graph([self._some_words(rng)]))]
        elif excerpt := self._excerpt(rng, rng.choice(_LENGTHS)):
            samples, said = excerpt
            graphs = [(kind, self._graph(places)) for kind, places in self._grammars(said, rng)]
            graphs += [("all", large)] * (len(said) <= 3)
            if rng.random() < _ASIDE and (remark := self._excerpt(rng, rng.integers(1, 4))):
                gap, order = np.zeros(rng.integers(RATE // 2), np.float32), rng.choice([1, -1])
                remarked = remark[0] * (loudest(samples) / loudest(remark[0])) ** 0.5
                samples = np.concatenate([remarked, gap, samples][::order])
                graphs, said = [("aside", graphs[0][1])], []
            amid = rng.random() < _AMID_NOISE
            margins = (RATE * (2 * rng.random(2) if amid else rng.random(2) ** 2 / 2)).astype(int)
            samples = (self._strange if amid else self._place)(np.pad(samples, margins), rng)
        else:
            return
        for base, scores, rows, output in self._passes(samples):
            evidence = verifier.evidence_of(self.model, second_pass=output is not None)
            for kind, graph in graphs:
                if (segments := self._search(graph, base, scores, rows)) is not None:
                    spoken = [self._words[label] for label in segments.words]
                    right = len(spoken) == len(said) and all(map(self._alike, spoken, said))
                    yield evidence, Trial(kind, right, spoken, segments, base.reference, output)

    def _passes(self, samples: np.ndarray) -> Iterator[tuple]:
        """Yield each pass's hypothesis, its scores of every pdf, their rows, and any encoding."""
        first = self._fast.decode(samples)
        every = self._fast.rival.acoustics.score_some(self.model.frontend.features(samples), None)
        yield first, every.scores, every.rows, None
        if self.model.head and (second := self._decoder.decode(samples)).windows:
            window = second.windows[0]
            rows = np.pad(window.rows, (window.first, len(second.reference) - window.end))
            yield second, window.scores, rows, window.output

    def _alike(self, word: str, other: str) -> bool:
        return not set(self._sounds[word]).isdisjoint(self._sounds[other])

    @cached_property
    def _large(self) -> list[Graph]:
        """Grammars with so many short sentences that one of them is a little like any sound."""
        rng, pool = np.random.default_rng(0), self._common[30:3000]
        return [
            self._graph([rng.choice(pool, _LARGE // count, replace=False) for _ in range(count)])
            for count in np.resize([1, 1, 2], _LARGE_GRAMMARS)
        ]

    def _graph(self, places: Places) -> Graph:
        labels = ((at, self._labels[word]) for at, words in enumerate(places) for word in words)
        g = ArrayFst.of([(at, at + 1, n, n, 0.0) for at, n in labels], {len(places): 0.0})
        return compile_graph(self._graphs.compose(g), self.model)

    def _search(self, graph, base: Hypothesis, scores, rows) -> Segments | None:
        search = Search(graph, replace(base.decoder.pruning, beam=60.0))
        search.advance(scores.take(graph.pdfs, axis=1), rows)
        path = search.best_path()
        return Segments.of(path) if path is not None and path.complete else None

    def _excerpt(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, list[str]] | None:
        clip = self._clips[rng.integers(len(self._clips))]
        samples, said = asr.read_audio(clip.audio, RATE), words_of(clip.text)
        if count < len(said) - 1:
            graph = self._graph([[word] for word in said])
            search = Search(graph, replace(self._fast.pruning, beam=60.0))
            search.advance(
                self.model.emissions.scorer(graph.pdfs)(self.model.features(samples, RATE))
            )
            if len(frames := Segments.of(search.best_path()).word_frames()) < len(said):
                return None
            # Words beside a pause are cut out most cleanly, and long ones are most like commands.
            gaps = np.diff(np.concatenate([[-99], frames.ravel(), [10**6]]))[::2].clip(max=25)
            spans = frames[count - 1 :, 1] - frames[: len(said) - count + 1, 0]
            appeal = (1.0 + gaps[:-count]) * (1 + gaps[count:]) * (spans > 24) + 1e-9
            appeal *= (gaps[:-count] + gaps[count:] > 0) | (count > 2)
            if not appeal.any():
                return None
            at = rng.choice(len(appeal), p=appeal / appeal.sum())
            first = max(frames[at, 0] - gaps[at], 0)
            samples = samples[
                160 * first + 120 : 160 * (frames[at + count - 1, 1] + gaps[at + count]) + 120
            ]
            said = said[at : at + count]
        return samples, said

    def _grammars(self, said: list[str], rng: np.random.Generator) -> Iterator[tuple[str, Places]]:
        """Yield a grammar that has what was said, and some that lack it."""
        own = [[word] for word in said]
        weights = np.array([_WEAK if word in weak_words() else 1 for word in said])

        def some_place() -> int:
            return rng.choice(len(said), p=weights / weights.sum())

        def replaced(at: int, others: Sequence[str]) -> Places:
            unlike = [word for word in others if not self._alike(word, said[at])]
            return [*own[:at], unlike or ["the"], *own[at + 1 :]]

        if set(said) <= {*_SHORT, *"aioyh"}:  # dictated, so any of them may be in any place
            pool = sorted({*said, *((*DIGITS, "oh") if len(said[0]) > 1 else LETTERS)})
            yield "own", [pool] * len(said)
            yield "add", [pool] * (len(said) + 1)
        else:
            more = [self._some_words(rng) if rng.random() < 0.3 else [] for _ in said]
            yield "own", [sorted({word, *others}) for word, others in zip(said, more, strict=True)]
        yield "other", replaced(some_place(), self._some_words(rng))
        if rng.random() < 0.5:
            sound = self._sounds[said[at := some_place()]][0]
            near = process.extract(
                sound, self._common_sounds, scorer=Levenshtein.distance, limit=40
            )
            yield "near", replaced(at, [self._common[near[n][2]] for n in rng.integers(40, size=2)])
        for at in 0, some_place():  # as "lock" is a part of "unlock"
            sound = self._sounds[said[at]][0]
            cuts = range(1, min(len(sound) // 2, len(sound) - 2) + 1)
            parts = [part for cut in cuts for part in (sound[cut:], sound[:-cut])[: 1 + bool(at)]]
            if others := [self._by_sound[part] for part in parts if part in self._by_sound]:
                yield "part", replaced(at, others[-1:])
                break
        kind, at = rng.choice(["opening", "drop", "add", "all"]), some_place()
        if kind in ("opening", "drop") and len(said) > 1:
            yield str(kind), own[1:] if kind == "opening" else own[:at] + own[at + 1 :]
        elif kind == "add":
            yield "add", [*own[:at], self._some_words(rng), *own[at:]]
        else:
            yield "all", [self._some_words(rng) for _ in range(rng.integers(1, 5))]

    def _some_words(self, rng: np.random.Generator) -> list[str]:
        pool = _SHORT if rng.random() < 0.3 else self._common[30:1500]
        return sorted({pool[n] for n in rng.integers(len(pool), size=rng.choice([1, 3, 6, 15]))})


def trials_for(sets: Path, model: asr.Model, listed: list[asr.Utterance]) -> Trials:
    """Draw on Common Voice, AN4 and single words, and most on speakers that the head never heard.

    Learners are left out, since they often do say another word than the one that is written.
    """
    clips = []
    for clip in listed:
        plain = clip.text and not re.search(r"\d", clip.text)
        shares = clip.id.startswith("common_voice") or "an4" in clip.audio.parts
        copies = shares + 2 * clip.id.startswith("word-")
        copies += speech.is_held_out(clip) * (not clip.id.isdecimal()) * 5
        if copies and plain and all(word in model.lexicon for word in words_of(clip.text)):
            clips += [clip] * copies
    rooms, noises = (
        [asr.read_audio(file, RATE)[: 30 * RATE] for file in kind(sets, held_out=False)[::step]]
        for kind, step in ((speech.rooms, 8), (speech.noises, 7))
    )  # fmt: skip
    mild = Surroundings(rooms, noises, reverberation=0.4, noise=0.55, decibels=(6, 30))
    effects = sorted((sets / "sparklinlabs/superpowers-asset-packs").glob("*/sounds/*.*"))
    strange = []
    for file in (file for file in effects if file.parent.parent.name not in speech.KEPT_MUSIC):
        with suppress(asr.AsrError):
            strange.append(np.pad(asr.read_audio(file, RATE)[: 10 * RATE], (0, RATE // 2)))
    voices = [asr.read_audio(clip.audio, RATE) for clip in clips[:: len(clips) // 30]]
    return Trials(
        model, clips, mild, Surroundings(rooms, strange, voices, noise=1, decibels=(8, 28))
    )
