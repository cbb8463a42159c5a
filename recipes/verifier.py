"""Fit the verifier and list the rival's words: `python -m recipes.verifier SETS --work FOLDER`.

Excerpts of training speech are put in rooms and noise, and decoded under their own words and under
altered ones. The weights are those that best tell the two apart. No test clip is used.
"""

import gzip
import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy.optimize import minimize
from scipy.special import expit

import wfst_asr as asr
from benchmarks.tasks import DATA, DIGITS, RATE
from recipes import speech
from wfst_asr.compiler.hclg import compile_graph
from wfst_asr.compiler.lg import PhoneGraphs
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.files import write_whole
from wfst_asr.core.parallel import serial_blas
from wfst_asr.core.phones import unstressed
from wfst_asr.core.resources import bundled
from wfst_asr.decode import verifier
from wfst_asr.decode.dictation import dictated_words, lattice_of
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.rival import COMMON_WORDS, common_words
from wfst_asr.decode.segments import Segments
from wfst_asr.decode.verification import HOPELESS, SURE
from wfst_asr.decode.verifier import Features
from wfst_asr.pretrained.forced import margins
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Search
from wfst_asr.training.surroundings import Surroundings

BOOKS = DATA / "librispeech" / "book-text.txt.gz"
EXCERPTS, DICTATED = 1000, 50
_VOCABULARY, _LEAST_SHARE = 6000, 1e-4  # numbers and letters count as at least this common
_SHORT = (*DIGITS, "oh", *"bcdefgjklmnpqrstuvwxz")
_NUMBERS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty"
_LENGTHS = 1, 1, 2, 3, 4, 6, 8, 11, 15  # words
_LATTICE_FEATURES = "posterior", "no_lattice", "over_speech", "squeeze", "phones"
# Features that are much alike would take opposite signs, which serves the training set alone.
_AGAINST = (
    "deficit large_deficit deficit_rate worst_phone disagreement unheard misfit squeeze "
    "stretch sentence_faintness speech decoder_doubt"
)
_BOUNDS = dict.fromkeys(_AGAINST.split(), (None, 0))
_BOUNDS |= dict.fromkeys(("surplus", "over_speech"), (0, None))
_SHRINKAGE = 0.3
_NOISE_ALONE = 0.2  # the share of the excerpts that are replaced by noise
_MISLABELLED = 0.04  # of sentences taken as right, since speakers slip and excerpts are cut badly
_log = logging.getLogger("wfst_asr.recipes")


@dataclass(eq=False)
class Trial:
    """A sentence that was found, whether it was said, and what the decoder needs to read it."""

    right: bool
    words: Features
    pauses: Features
    spoken: Sequence[str] = ()
    output: np.ndarray | None = None


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z]+(?:'[a-z]+)?", text.lower().replace("’", "'"))


def list_common_words(utterances: list[asr.Utterance], model: asr.Model) -> str:
    """Count old books and today's speech equally."""
    shares = Counter[str]()
    spoken = "\n".join({u.text for u in utterances if u.text and not (u.speaker or "").isdecimal()})
    for text in gzip.decompress(BOOKS.read_bytes()).decode(), spoken:
        counts = Counter(words_of(text))
        total = 2 * counts.total()
        shares.update({word: count / total for word, count in counts.items()})
    for word in (*_SHORT, *_NUMBERS.split()):
        shares[word] = max(shares[word], _LEAST_SHARE)
    ranked = sorted(shares.items(), key=lambda item: (-item[1], item[0]))[: 2 * _VOCABULARY]
    known = [item for item in ranked if item[0] in model.lexicon][:_VOCABULARY]
    return "".join(f"{word} {1e6 * share:.0f}\n" for word, share in known)


class Trials:
    """Makes trials from clips whose every word is in the model's lexicon."""

    def __init__(
        self,
        model: asr.Model,
        clips: list[asr.Utterance],
        place: Surroundings,
        strange: Surroundings,
    ) -> None:
        """Speech is put in a `place`. Noise alone is `strange`: the head has never heard it."""
        self._strange = strange
        self.model, self._clips, self._place = model, clips, place
        self._common = list(common_words())
        self._words = ("", *dict.fromkeys(self._common + words_of(" ".join(u.text for u in clips))))
        self._labels = {word: label for label, word in enumerate(self._words)}
        lexicon = {word: model.lexicon[word] for word in self._words[1:]}
        self._sounds = {
            word: [tuple(map(unstressed, way.phones)) for way in ways]
            for word, ways in lexicon.items()
        }
        self._common_sounds = [self._sounds[word][0] for word in self._common]
        silence = model.settings.silence_probability
        self._graphs = PhoneGraphs(self._words, lexicon, model.phones, silence_probability=silence)
        self._decoder = asr.Recognizer("digits", model=model, lattice_beam=0).decoder
        self._fast = self._decoder.changed(fast=True)

    def __call__(self, seed: int) -> Iterator[tuple[str, Trial]]:
        """Yield the trials of one excerpt, for each of the model's passes."""
        rng = np.random.default_rng(seed)
        samples, said = self._excerpt(rng)
        if noise_alone := rng.random() < _NOISE_ALONE:
            samples = self._strange.background(len(samples) + RATE, rng) / 30
        first = self._fast.decode(samples)
        every = self._fast.rival.acoustics.score_some(self.model.frontend.features(samples), None)
        passes = [(first, every.scores, every.rows, None)] if said else []
        if said and self.model.head and (second := self._decoder.decode(samples)).windows:
            window = second.windows[0]
            rows = np.pad(window.rows, (window.first, len(second.reference) - window.end))
            passes.append((second, window.scores, rows, window.output))
        grammars = [self._offering(said, rng), *self._altered(said, rng)] if said else []
        if noise_alone:
            grammars = [[self._some_words(rng)] * count for count in (1, 1, 2)]
        for index, graph in enumerate(map(self._graph, grammars)):
            for base, scores, rows, output in passes:
                if (segments := self._search(graph, base, scores, rows)) is not None:
                    parts = segments, base.reference, self.model
                    features = verifier.word_features(*parts), verifier.pause_features(*parts)
                    spoken = [self._words[label] for label in segments.words]
                    right = (
                        index == 0
                        and not noise_alone
                        and all(
                            not set(self._sounds[a]).isdisjoint(self._sounds[b])
                            for a, b in zip(spoken, said, strict=False)
                        )
                    )
                    name = verifier.evidence_of(self.model, second_pass=output is not None)
                    yield name, Trial(right, *features, spoken, output)

    def _graph(self, places: Sequence[Sequence[str]]) -> Graph:
        labels = ((at, self._labels[word]) for at, words in enumerate(places) for word in words)
        g = ArrayFst.of([(at, at + 1, n, n, 0.0) for at, n in labels], {len(places): 0.0})
        return compile_graph(self._graphs.compose(g), self.model)

    def _search(self, graph, base: Hypothesis, scores, rows) -> Segments | None:
        search = Search(graph, replace(base.decoder.pruning, beam=60.0))
        search.advance(scores.take(graph.pdfs, axis=1), rows)
        path = search.best_path()
        return Segments.of(path) if path is not None and path.complete else None

    def _excerpt(self, rng: np.random.Generator) -> tuple[np.ndarray, list[str]]:
        clip = self._clips[rng.integers(len(self._clips))]
        samples, said = asr.read_audio(clip.audio, RATE), words_of(clip.text)
        if (count := rng.choice(_LENGTHS)) < len(said) - 1:
            graph = self._graph([[word] for word in said])
            search = Search(graph, replace(self._fast.pruning, beam=60.0))
            search.advance(
                self.model.emissions.scorer(graph.pdfs)(self.model.features(samples, RATE))
            )
            if len(frames := Segments.of(search.best_path()).word_frames()) < len(said):
                return samples, []
            # Words beside a pause are cut out most cleanly, and long ones are most like commands.
            gaps = np.diff(np.concatenate([[-99], frames.ravel(), [10**6]]))[::2].clip(max=25)
            spans = frames[count - 1 :, 1] - frames[: len(said) - count + 1, 0]
            appeal = (1.0 + gaps[:-count]) * (1 + gaps[count:]) * (spans > 24) + 1e-9
            appeal *= (gaps[:-count] + gaps[count:] > 0) | (count > 2)
            if not appeal.any():
                return samples, []
            at = rng.choice(len(appeal), p=appeal / appeal.sum())
            first = max(frames[at, 0] - gaps[at], 0)
            samples = samples[
                160 * first + 120 : 160 * (frames[at + count - 1, 1] + gaps[at + count]) + 120
            ]
            said = said[at : at + count]
        samples = np.pad(samples, int(RATE * 0.5 * rng.random() ** 2))
        return self._place(samples, rng), said

    def _offering(self, said: list[str], rng: np.random.Generator) -> list[list[str]]:
        """Return a grammar that has what was said, and in some places other words to mistake."""
        chosen = rng.random(len(said)) < 0.3
        pairs = zip(said, chosen, strict=True)
        return [sorted({word, *(self._some_words(rng) if more else ())}) for word, more in pairs]

    def _altered(self, said: list[str], rng: np.random.Generator) -> Iterator[list[list[str]]]:
        """Yield grammars that lack what was said, as the words that may stand in each place."""
        places = [[word] for word in said]
        weights = np.array([min(len(self._sounds[word][0]), 4) ** 2 for word in said], float)
        for kind in "others", rng.choice(["others", "near"]), rng.choice(["drop", "add", "all"]):
            at = rng.choice(len(said), p=weights / weights.sum())
            others = self._some_words(rng)
            if kind == "near":
                sound = self._sounds[said[at]][0]
                near = process.extract(
                    sound, self._common_sounds, scorer=Levenshtein.distance, limit=40
                )
                others = [self._common[near[n][2]] for n in rng.integers(40, size=2)]
            own = set(self._sounds[said[at]])
            if not (others := [word for word in others if own.isdisjoint(self._sounds[word])]):
                continue
            if kind == "drop" and len(said) > 1:
                yield places[:at] + places[at + 1 :]
            elif kind == "add":
                yield [*places[:at], others, *places[at:]]
            elif kind == "all":
                yield [others, *(self._some_words(rng) for _ in range(rng.integers(4)))]
            else:
                yield [*places[:at], others, *places[at + 1 :]]

    def _some_words(self, rng: np.random.Generator) -> list[str]:
        pool = _SHORT if rng.random() < 0.3 else self._common[30:1500]
        return sorted({pool[n] for n in rng.integers(len(pool), size=rng.choice([1, 3, 6, 15]))})


def fit(trials: Sequence[Trial], weights: np.ndarray, names: Sequence[str] = ()) -> dict:
    """Return the weights, by name, under which the product over each trial's parts fits best."""
    tables, owners, columns = [], [], []
    for part in "words", "pauses":
        rows = [getattr(trial, part) for trial in trials]
        columns.append([name for name in rows[0] if name in names or not names])
        blocks = [
            np.column_stack([row[name] for name in columns[-1]] or [np.zeros((0, 0))])
            for row in rows
        ]
        owners.append(np.repeat(np.arange(len(trials)), [len(block) for block in blocks]))
        tables.append(np.column_stack([np.ones(len(owners[-1])), np.concatenate(blocks)]))
    right = np.array([trial.right for trial in trials])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = [t @ w for t, w in zip(tables, np.split(flat, [tables[0].shape[1]]), strict=True)]
        pairs = list(zip(logits, owners, strict=True))
        cost = sum(np.bincount(o, np.logaddexp(0, -x), len(trials)) for x, o in pairs) + 1e-9
        chance = _MISLABELLED + (1 - _MISLABELLED) * np.exp(-cost)
        value = -weights @ np.log(np.where(right, chance, 1 - chance))
        slope = weights * (chance - _MISLABELLED) / np.where(right, chance, chance - 1)
        gradient = [t.T @ (-slope[o] * expit(-x)) for t, (x, o) in zip(tables, pairs, strict=True)]
        return value + _SHRINKAGE * flat @ flat / 2, np.concatenate(gradient) + _SHRINKAGE * flat

    start = [3.0 * (np.arange(table.shape[1]) == 0) for table in tables]
    bounds = [_BOUNDS.get(name, (None, None)) for own in columns for name in ("bias", *own)]
    best = (
        minimize(loss, np.concatenate(start), jac=True, method="L-BFGS-B", bounds=bounds)
        .x.round(3)
        .tolist()
    )
    word, pause = best[: len(start[0])], best[len(start[0]) :]
    fitted = {"word": dict(zip(["bias", *columns[0]], word, strict=True))}
    if columns[1]:
        fitted["pause"] = dict(zip(["bias", *columns[1]], pause, strict=True))
    return fitted


def balanced(trials: Sequence[Trial]) -> np.ndarray:
    """Return weights under which right sentences and wrong ones are equally common."""
    right = np.array([trial.right for trial in trials])
    return np.where(right, 1.0, right.sum() / (~right).sum())


def read_by_decoder(
    trials: Sequence[Trial], model: asr.Model, head: dict
) -> tuple[list, np.ndarray]:
    """Return the trials that the head's weights leave open, with the decoder's features."""
    whisper, kept = asr.Recognizer("digits", model=model).decoder.second_pass.whisper, []
    for trial, weight in zip(trials, balanced(trials), strict=True):
        parts = zip((head["word"], head["pause"]), (trial.words, trial.pauses), strict=True)
        if HOPELESS < np.prod([verifier.probability(*part).prod() for part in parts]) < SURE:
            (found,) = margins(whisper, trial.output, [trial.spoken], "en")
            features = verifier.with_decoder(trial.words, trial.pauses, found)
            kept.append((Trial(trial.right, *features), weight))
    return [trial for trial, _ in kept], np.array([weight for _, weight in kept])


def dictated(clips: Sequence[asr.Utterance], model: asr.Model, work: Path) -> Iterator[Trial]:
    """Yield a trial for each word found under a bigram, with a lattice and without."""
    if not (lm := work / "bigram.arpa").exists():
        write_whole(work / "books.txt", gzip.decompress(BOOKS.read_bytes())[: 4 << 20])
        asr.write_arpa(asr.train_lm(work / "books.txt", order=2), lm)
    both = asr.Recognizer(lm=lm, model=model, adapt=False)
    fast = both.with_options(fast=True)
    for index, clip in enumerate(clips):
        for found in (both, fast)[index % 2].hear(clip.audio):
            for each in found, replace(found, lattice=None):
                words, features = dictated_words(each, lattice_of(each))
                for run in Levenshtein.opcodes(
                    [w.text.lower() for w in words], words_of(clip.text)
                ):
                    for at in range(run.src_start, run.src_end):
                        own = {name: values[at : at + 1] for name, values in features.items()}
                        yield Trial(run.tag == "equal", own, {})


def trials_for(sets: Path, model: asr.Model, listed: list[asr.Utterance]) -> Trials:
    """Draw on Common Voice and single words, and most on speakers that the head never heard.

    Learners are left out, since they often do say another word than the one that is written.
    """
    clips = []
    for clip in listed:
        plain = clip.text and not re.search(r"\d", clip.text)
        shares = clip.id.startswith("common_voice") + 2 * clip.id.startswith("word-")
        copies = shares + speech.is_held_out(clip) * (not clip.id.isdecimal()) * 5
        if copies and plain and all(word in model.lexicon for word in words_of(clip.text)):
            clips += [clip] * copies
    rooms, noises = (
        [asr.read_audio(file, RATE)[: 30 * RATE] for file in kind(sets, held_out=False)[::step]]
        for kind, step in ((speech.rooms, 8), (speech.noises, 7))
    )  # fmt: skip
    mild = Surroundings(rooms, noises, reverberation=0.35, noise=0.45, decibels=(6, 30))
    effects = sorted((sets / "sparklinlabs/superpowers-asset-packs").glob("*/sounds/*.*"))
    strange = []
    for file in (file for file in effects if file.parent.parent.name not in speech.KEPT_MUSIC):
        with suppress(asr.AsrError):
            strange.append(np.pad(asr.read_audio(file, RATE)[: 10 * RATE], (0, RATE // 2)))
    return Trials(model, clips, mild, Surroundings(noises=strange))


def main() -> None:
    options, model = speech.arguments(__doc__), asr.load_model("en-us")
    listed = speech.listed(options.sets)
    write_whole(bundled("lexicons") / COMMON_WORDS, list_common_words(listed, model))
    made: dict[str, list[Trial]] = {"gmm": [], "network": [], "head": []}
    with serial_blas():
        for each, count in (model, EXCERPTS), (asr.load_model("en-us-hybrid"), EXCERPTS // 2):
            for name, trial in chain.from_iterable(
                map(trials_for(options.sets, each, listed), range(count))
            ):
                made[name].append(trial)
        weights = {name: fit(own, balanced(own)) for name, own in made.items()}
        weights["decoder"] = fit(*read_by_decoder(made["head"], model, weights["head"]))
        read = [u for u in listed if u.text and "dev-other" in u.audio.parts]
        words = list(dictated(read[:: len(read) // DICTATED], model, options.work))
        weights["lattice"] = fit(words, np.ones(len(words)), _LATTICE_FEATURES)
    _log.info("Fitted to %d sentences and %d dictated words", len(made["head"]), len(words))
    write_whole(bundled("models") / verifier.WEIGHTS, json.dumps(weights, indent=1) + "\n")


if __name__ == "__main__":
    main()
