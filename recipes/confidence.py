"""Fit a model's 26 confidence weights: `python -m recipes.confidence MODEL`.

The trials are right sentences, unrelated speech, noise, near misses and extra words, made from
every second clip of the command sets in ../shared/data. A trial's label is whether the result is
what the clip's makers say was spoken; a coffee order's full text and times are model-labelled.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import wfst_asr as asr
from benchmarks.tasks import COFFEE, DIGITS, RATE, SHORT_COMMANDS, Sets, order_is_right
from wfst_asr.core.arrays import Doubles, Floats
from wfst_asr.decode.confidence import (
    FIGURES,
    USUAL_WEIGHTS,
    Evidence,
    gather_evidence,
    logistic,
)
from wfst_asr.decode.recording import result_of
from wfst_asr.decode.scrutiny import HOPELESS, is_short, scrutinise

# Real near misses are far rarer than these trials make them; true orders and noise are commoner.
_COUNTS = {
    "order": 3.0,
    "near miss": 0.1,
    "padded": 0.3,
    "phrase": 0.5,
    "noise": 5.0,
    "unrelated": 2.0,
}
_FOR_NETWORKS = {"order": 10.0, "near miss": 0.03}  # they also notice slips that change no slot
_SIFTING = 0.15  # what a short sentence counts for in the first look, which only sifts it
_STAND_INS = "green", "lemon", "tea", "window", "seven", "honey", "paper", "stop", "little", "under"
_LITTLE_WORDS = "all", "am", "do", "is", "my", "not", "now", "off", "on", "please", "turn", "you"


class Trial(NamedTuple):
    kind: str
    evidence: Evidence
    figures: Doubles | None  # of a sentence that is short enough for scrutiny
    share: float  # of the lattice's probability
    right: bool
    words_right: list[bool]


def trials(model: asr.Model, sets: Sets) -> Iterator[Trial]:
    rng = np.random.default_rng(0)
    model = model.with_settings(confidence=(50, 0, 0, 0) * 4)  # so that a confidence is a share

    def recognizer(grammar: object) -> asr.Recognizer:
        source = asr.grammar_from_phrases(grammar) if isinstance(grammar, list | tuple) else grammar
        return asr.Recognizer(source, model=model, reject=False)

    def tried(kind: str, listener: asr.Recognizer, samples: Floats, text: str) -> Iterator[Trial]:
        heard = listener.decoder.hear(samples)
        result = result_of(listener.decoder, [heard])
        if result.status == "match":
            evidence = gather_evidence(heard.segments, heard.background)
            figures = scrutinise(heard, evidence) if is_short(heard) else None
            said = text.lower().split()
            words = [word in said for word in heard.spoken()]
            right = result.text.lower().split() == said
            yield Trial(kind, evidence, figures, result.confidence, right, words)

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
                yield from tried("padded", recognizer([padded([text])]), samples, text)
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


def fitted_weights(made: list[Trial], commonness: Mapping[str, float]) -> tuple[float, ...]:
    """Return the weights of greatest likelihood, held lightly to the usual ones or to zero."""
    words = np.vstack([trial.evidence.words for trial in made])
    words_right = np.concatenate([trial.words_right for trial in made]).astype(bool)
    sentences = np.array([trial.evidence.sentence for trial in made])
    shares, right = np.array([t.share for t in made]), np.array([t.right for t in made])
    short = np.array([trial.figures is not None for trial in made])
    counts = np.array([commonness.get(t.kind, 1.0) for t in made])

    def surprise(chance: np.ndarray, happened: np.ndarray) -> np.ndarray:
        return -np.log(np.where(happened, chance, 1 - chance) + 1e-4)

    def fits_under(weights: np.ndarray) -> np.ndarray:
        return logistic((sentences * weights.reshape(-1, FIGURES)[1:]).sum(axis=2)).prod(axis=1)

    def first_loss(weights: np.ndarray) -> float:
        by_word = surprise(logistic(words @ weights[:FIGURES]), words_right).sum()
        by_sentence = surprise(fits_under(weights) * shares, right) * np.where(short, _SIFTING, 1)
        return by_word + by_sentence @ counts + 0.1 * np.square(weights - USUAL_WEIGHTS).sum()

    first = minimize(first_loss, USUAL_WEIGHTS, method="L-BFGS-B").x
    close = np.flatnonzero(short & (fits_under(first) > HOPELESS))
    figures = np.array([made[index].figures for index in close])

    def second_loss(weights: np.ndarray) -> float:
        chances = logistic(figures @ weights) * shares[close]
        return surprise(chances, right[close]) @ counts[close] + 0.01 * weights @ weights

    second = minimize(second_loss, np.zeros(figures.shape[1]), method="L-BFGS-B").x
    return tuple(np.append(first, second).round(3).tolist())


def with_confidence(model: asr.Model) -> asr.Model:
    commonness = _COUNTS | (_FOR_NETWORKS if model.emissions.family == "network" else {})
    return model.with_settings(confidence=fitted_weights(list(trials(model, Sets())), commonness))


if __name__ == "__main__":
    with_confidence(asr.load_model(sys.argv[1])).save(sys.argv[1])
