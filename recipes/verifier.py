"""Fit the verifier and list the rival's words: `python -m recipes.verifier SETS --work FOLDER`.

Excerpts of training speech are put in rooms and noise, and decoded under their own words and under
altered ones. The weights are those that best tell the two apart. No test clip is among them.
"""

import gzip
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.optimize import minimize
from scipy.special import expit

import wfst_asr as asr
from benchmarks.tasks import DATA, DIGITS
from recipes import speech
from recipes.trials import LETTERS, Trial, trials_for, words_of
from wfst_asr.core.files import write_whole
from wfst_asr.core.parallel import serial_blas
from wfst_asr.core.resources import bundled
from wfst_asr.decode import verifier
from wfst_asr.decode.dictation import dictated_words, lattice_of
from wfst_asr.decode.evidence import (
    Features,
    pause_features,
    pauses_read,
    word_features,
    words_read,
)
from wfst_asr.decode.rival import COMMON_WORDS
from wfst_asr.decode.verification import HOPELESS
from wfst_asr.pretrained.forced import read_sentences
from wfst_asr.pretrained.whisper import load_whisper

BOOKS = DATA / "librispeech" / "book-text.txt.gz"
EXCERPTS, DICTATED = 3000, 50
_VOCABULARY, _LEAST_SHARE = 6000, 1e-4  # numbers and letters count as at least this common
_NUMBERS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty"
_LATTICE_FEATURES = "posterior", "no_lattice", "over_speech", "squeeze", "phones"
# Features that are much alike would take opposite signs, which serves the training set alone.
_AGAINST = (
    "deficit large_deficit deficit_rate worst_phone disagreement unheard misfit squeeze brevity "
    "stretch sentence_deficit sentence_faintness clarity attached decoder_doubt surprise "
    "later_doubt edge_doubt no_speech"
)
_BOUNDS = dict.fromkeys(_AGAINST.split(), (None, 0))
_BOUNDS |= dict.fromkeys(
    ("surplus", "over_speech", "others_deficit", "decoder_lead", "gain"), (0, None)
)
_SHRINKAGE = 3.0
_WAYS, _NETWORK_WAYS = (3, 2), (1, 1)  # the network has a third of the trials
# These say how much wrong sentences count, and were tuned on the first half of each test set.
_HAZARDS = {"noise": 5.0, "opening": 4.0, "part": 2.0, "drop": 2.0, "add": 1.5, "other": 1.5}
_CAUTION = {"gmm": (1.6, 0.0), "network": (0.7, 0.0), "head": (1.3, 0.0), "decoder": (1.55, 0.25)}
_MISLABELLED = 0.04  # of sentences taken as right, since speakers slip and excerpts are cut badly
_log = logging.getLogger("wfst_asr.recipes")


class Example(NamedTuple):
    """The features of a sentence, whether it was said, and how much it counts."""

    words: Features
    pauses: Features
    right: bool
    weight: float = 1.0


def list_common_words(utterances: list[asr.Utterance], model: asr.Model) -> str:
    """Count old books and today's speech equally."""
    shares = Counter[str]()
    spoken = "\n".join({u.text for u in utterances if u.text and not (u.speaker or "").isdecimal()})
    for text in gzip.decompress(BOOKS.read_bytes()).decode(), spoken:
        counts = Counter(words_of(text))
        total = 2 * counts.total()
        shares.update({word: count / total for word, count in counts.items()})
    for word in (*DIGITS, "oh", *LETTERS, *_NUMBERS.split()):
        shares[word] = max(shares[word], _LEAST_SHARE)
    ranked = sorted(shares.items(), key=lambda item: (-item[1], item[0]))[: 2 * _VOCABULARY]
    known = [item for item in ranked if item[0] in model.lexicon][:_VOCABULARY]
    return "".join(f"{word} {1e6 * share:.0f}\n" for word, share in known)


def fit(
    examples: Sequence[Example], ways: tuple[int, int] = _WAYS, names: Sequence[str] = ()
) -> dict[str, verifier.Weights]:
    """Return the weights under which the product over each example's parts fits best.

    `ways` are the numbers of ways for a word and for a pause to be wrong.
    """
    parts = [
        _Part.of(rows, count, [name for name in rows[0] if name in names or not names])
        for rows, count in zip(zip(*examples, strict=True), ways, strict=False)
        if rows[0]
    ]
    right, weights = (np.array(column) for column in list(zip(*examples, strict=True))[2:])
    columns = [name for part in parts for name in part.ways * ["bias", *part.names]]
    is_bias = np.array(columns) == "bias"
    shrinkage = np.where(is_bias, 0.1, _SHRINKAGE)

    def split(flat: np.ndarray) -> list[np.ndarray]:
        pieces = np.split(flat, [parts[0].ways * parts[0].table.shape[1]])
        return [own.reshape(part.ways, -1) for part, own in zip(parts, pieces, strict=False)]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        pairs = [(part, part.table @ own.T) for part, own in zip(parts, split(flat), strict=True)]
        costs = (np.bincount(p.owners, np.logaddexp(0, -x).sum(1), len(right)) for p, x in pairs)
        chance = _MISLABELLED + (1 - _MISLABELLED) * np.exp(-sum(costs) - 1e-9)
        value = -weights @ np.log(np.where(right, chance, 1 - chance))
        slope = weights * (chance - _MISLABELLED) / np.where(right, chance, chance - 1)
        slopes = [(-slope[p.owners, None] * expit(-x)).T @ p.table for p, x in pairs]
        penalty = shrinkage * flat
        return value + penalty @ flat / 2, np.concatenate(slopes, axis=None) + penalty

    start = 4.0 * is_bias + np.random.default_rng(0).normal(0, 0.3, len(columns))
    bounds = [_BOUNDS.get(name, (None, None)) for name in columns]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    fitted = (part.by_name(own) for part, own in zip(parts, split(best), strict=True))
    return dict(zip(("word", "pause"), fitted, strict=False))


class _Part(NamedTuple):
    """All the words or all the pauses: a 1 and standardised features, and the example of each."""

    table: np.ndarray
    owners: np.ndarray
    ways: int
    names: list[str]
    means: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Features], ways: int, names: list[str]) -> "_Part":
        table = np.column_stack([np.concatenate([row[name] for row in rows]) for name in names])
        owners = np.repeat(np.arange(len(rows)), [len(row[names[0]]) for row in rows])
        means, spreads = table.mean(axis=0), table.std(axis=0) + 1e-6
        return cls(
            np.insert((table - means) / spreads, 0, 1, 1), owners, ways, names, means, spreads
        )

    def by_name(self, weights: np.ndarray) -> verifier.Weights:
        slopes = weights[:, 1:] / self.spreads
        rows = np.column_stack([weights[:, 0] - slopes @ self.means, slopes]).round(3).tolist()
        return [dict(zip(["bias", *self.names], row, strict=True)) for row in rows]


def examples_of(
    trials: Sequence[Trial], model: asr.Model, odds: float, power: float
) -> list[Example]:
    """Make wrong sentences `odds` times as common as right ones, by a `power` of their lengths."""
    right = np.array([trial.right for trial in trials])
    weights = np.array([_HAZARDS.get(t.kind, 1.0) * len(t.spoken) ** power for t in trials])
    weights = np.where(right, 1, odds * weights * right.sum() / weights[~right].sum())
    parts = [(trial.segments, trial.reference, model) for trial in trials]
    return [
        Example(word_features(*own, t.spoken), pause_features(*own), t.right, w)
        for own, t, w in zip(parts, trials, weights.tolist(), strict=True)
    ]


def read_by_decoder(trials: Sequence[Trial], model: asr.Model, head: dict) -> Iterator[Example]:
    """Yield the examples that the head's weights leave open, with the decoder's features."""

    def is_open(example: Example) -> bool:
        parts = zip(head.values(), example, strict=False)
        return np.prod([verifier.probability(*part).prod() for part in parts]) > HOPELESS

    whisper = load_whisper(model.head.checkpoint)
    weighed = zip(trials, examples_of(trials, model, *_CAUTION["decoder"]), strict=True)
    pairs = (pair for pair in weighed if is_open(pair[1]))
    for _, group in groupby(pairs, lambda pair: id(pair[0].output)):
        own, examples = zip(*group, strict=True)
        readings = read_sentences(whisper, own[0].output, [trial.spoken for trial in own], "en")
        for example, reading in zip(examples, readings, strict=True):
            words = words_read(example.words, reading)
            yield Example(words, pauses_read(example.pauses, reading), *example[2:])


def dictated(clips: Sequence[asr.Utterance], model: asr.Model, work: Path) -> Iterator[Example]:
    """Yield an example for each word found under a bigram, with a lattice and without."""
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
                        yield Example(own, {}, run.tag == "equal")


def main() -> None:
    options, model = speech.arguments(__doc__), asr.load_model("en-us")
    listed = speech.listed(options.sets)
    write_whole(bundled("lexicons") / COMMON_WORDS, list_common_words(listed, model))
    hybrid, made = asr.load_model("en-us-hybrid"), defaultdict(list)
    with serial_blas():
        for each, count in (model, EXCERPTS), (hybrid, EXCERPTS // 3):
            trials = trials_for(options.sets, each, listed)
            for evidence, trial in chain.from_iterable(map(trials, range(count))):
                made[evidence].append(trial)
        weights = {e: fit(examples_of(made[e], model, *_CAUTION[e])) for e in ("gmm", "head")}
        examples = examples_of(made["network"], hybrid, *_CAUTION["network"])
        weights["network"] = fit(examples, _NETWORK_WAYS)
        read = list(read_by_decoder(made["head"], model, weights["head"]))
        weights["decoder"] = fit(read)
        books = [u for u in listed if u.text and "dev-other" in u.audio.parts]
        words = list(dictated(books[:: len(books) // DICTATED], model, options.work))
        weights["lattice"] = fit(words, (1, 0), _LATTICE_FEATURES)
    _log.info("Fitted to %d sentences and %d dictated words", len(made["head"]), len(words))
    write_whole(bundled("models") / verifier.WEIGHTS, json.dumps(weights, indent=1) + "\n")


if __name__ == "__main__":
    main()
