"""Fit a model's 16 confidence weights: `python -m recipes.confidence MODEL`.

The trials are right sentences, unrelated speech, noise, near misses and extra words, made from
every second clip of the command sets in ../shared/data. A trial's label is whether the result is
what the clip's makers say was spoken; the full text of a coffee order is model-labelled.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import wfst_asr as asr
from benchmarks.tasks import COFFEE, DIGITS, RATE, SHORT_COMMANDS, Sets, order_is_right
from wfst_asr.core.arrays import Floats
from wfst_asr.decode.confidence import (
    FIGURES,
    USUAL_WEIGHTS,
    Evidence,
    gather_evidence,
    logistic,
    probabilities,
)
from wfst_asr.decode.recording import result_of

# Real near misses are far rarer than these trials make them, and noise is commoner.
_COUNTS = {"near miss": 0.2, "noise": 5.0}
_STAND_INS = "green", "lemon", "tea", "window", "seven", "honey", "paper", "stop", "little", "under"
_LITTLE_WORDS = "all", "am", "do", "is", "my", "not", "now", "off", "on", "please", "turn", "you"


class Trial(NamedTuple):
    kind: str
    evidence: Evidence
    share: float  # of the lattice's probability
    right: bool
    words_right: list[bool]


def trials(model: asr.Model, sets: Sets) -> Iterator[Trial]:
    rng = np.random.default_rng(0)

    def recognizer(grammar: object) -> asr.Recognizer:
        source = asr.grammar_from_phrases(grammar) if isinstance(grammar, list | tuple) else grammar
        return asr.Recognizer(source, model=model, reject=False)

    def tried(kind: str, listener: asr.Recognizer, samples: Floats, text: str) -> Iterator[Trial]:
        heard = listener.decoder.hear(samples)
        result = result_of(listener.decoder, [heard])
        if result.status == "match":
            evidence = gather_evidence(heard.segments, heard.background)
            fit = probabilities(evidence, model.settings.confidence)[1]
            said = text.lower().split()
            share = min(1.0, result.confidence / fit) if fit > 0.01 else 1.0
            words = [word in said for word in heard.spoken()]
            yield Trial(kind, evidence, share, result.text.lower().split() == said, words)

    def padded(words: list[str]) -> str:
        at = rng.integers(len(words) + 1)
        return " ".join([*words[:at], rng.choice(_LITTLE_WORDS), *words[at:]])

    def phrases(samples: Floats, words: Sequence[asr.Word]) -> Iterator[Trial]:
        """Try the last few words of an order as a short command, and two that it is not."""
        words = words[-rng.integers(2, 5) :]
        samples = samples[round(words[0].start * RATE) : round((words[-1].end + 0.4) * RATE)]
        said = [word.text for word in words]
        changed = list(said)
        changed[rng.integers(len(said))] = rng.choice(_STAND_INS)
        for sentence in " ".join(said), " ".join(changed), padded(said):
            yield from tried("phrase", recognizer([sentence]), samples, " ".join(said))

    coffee = recognizer(COFFEE)
    for (clean, slots), (noisy, _) in zip(sets.clean[::2], sets.noisy[::2], strict=True):
        if not order_is_right(order := coffee.transcribe(clean, RATE), slots):
            continue
        for samples in clean, noisy:
            right = order_is_right(coffee.transcribe(samples, RATE), slots)
            yield from (
                t._replace(right=right) for t in tried("order", coffee, samples, order.text)
            )
        words, samples = order.text.split(), (clean, noisy)[rng.random() < 0.3]
        shortened = words[2:] if rng.random() < 0.6 else words[:-1]
        yield from tried("extra words", recognizer([" ".join(shortened)]), samples, order.text)
        yield from phrases(samples, order.words)
        words[rng.choice([i for i, word in enumerate(words) if len(word) > 3])] = rng.choice(
            _STAND_INS
        )
        yield from tried("near miss", recognizer([" ".join(words)]), samples, order.text)

    for clips, words in (sets.short[::2], SHORT_COMMANDS), (sets.digits[::2], DIGITS):
        whole, halves = recognizer(words), [recognizer(words[side::2]) for side in (0, 1)]
        for index, (samples, text) in enumerate(clips):
            for listener in whole, halves[rng.integers(2)]:
                yield from tried("word", listener, samples, text)
            if index % 6 == 0:
                other, other_text = clips[rng.integers(len(clips))]
                both = np.concatenate(
                    [other * np.abs(samples).max() / np.abs(other).max(), samples]
                )
                yield from tried("extra words", whole, both, f"{other_text} {text}")
            if index % 6 == 1:
                yield from tried("near miss", recognizer([padded([text])]), samples, text)
            if index % 6 == 3:
                noise = sets.noise[rng.integers(len(sets.noise))][: RATE // 2]
                noise = (
                    noise
                    * rng.uniform(0.2, 1)
                    * np.abs(samples).max()
                    / (np.abs(noise).max() + 1e-6)
                )
                yield from tried("noise first", whole, np.concatenate([noise, samples]), text)

    for samples in sets.noise[::2]:
        yield from tried("noise", coffee, samples, "")
    home, short = recognizer("home"), recognizer(SHORT_COMMANDS)
    for samples in [samples for samples, _ in sets.sentences[::4]] + sets.noise[::4]:
        yield from tried("unrelated", coffee, samples[: 6 * RATE], "")
        yield from tried("unrelated", home, samples[: 2 * RATE], "")
        yield from tried("unrelated to words", short, samples[:RATE], "")


def fitted_weights(made: list[Trial]) -> tuple[float, ...]:
    """Return the weights of greatest likelihood, held lightly to the usual ones."""
    words = np.vstack([trial.evidence.words for trial in made])
    words_right = np.concatenate([trial.words_right for trial in made]).astype(bool)
    sentences = np.array([trial.evidence.sentence for trial in made])
    shares, right = np.array([t.share for t in made]), np.array([t.right for t in made])

    counts = np.array([_COUNTS.get(t.kind, 1.0) for t in made])

    def surprise(chance: np.ndarray, happened: np.ndarray) -> np.ndarray:
        return -np.log(np.where(happened, chance, 1 - chance) + 1e-4)

    def loss(weights: np.ndarray) -> float:
        table = weights.reshape(-1, FIGURES)
        fits = logistic((sentences * table[1:]).sum(axis=2)).prod(axis=1)
        drift = 0.1 * np.square(weights - USUAL_WEIGHTS).sum()
        by_word = surprise(logistic(words @ table[0]), words_right).sum()
        return by_word + surprise(fits * shares, right) @ counts + drift

    return tuple(minimize(loss, USUAL_WEIGHTS, method="L-BFGS-B").x.round(3).tolist())


def with_confidence(model: asr.Model) -> asr.Model:
    return model.with_settings(confidence=fitted_weights(list(trials(model, Sets()))))


if __name__ == "__main__":
    with_confidence(asr.load_model(sys.argv[1])).save(sys.argv[1])
