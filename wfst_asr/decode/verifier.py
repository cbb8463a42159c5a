"""The verifier: is the audio better explained by other words than those that were recognised?

Each word, and each pause beside one, has some named features. One logistic model turns them into
the probability that it is right, and a sentence is right if all its parts are. The model has a
set of weights for each kind of evidence, from `python -m recipes.verifier`.
"""

import json
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.core.resources import bundled
from wfst_asr.decode.rival import Reference, sound_classes
from wfst_asr.decode.segments import Segments
from wfst_asr.model.model import Model

Evidence = Literal["gmm", "network", "head", "decoder", "lattice"]
"""The rival on the scores of a GMM, of a model's own network or of a head; that last with
Whisper's decoder; or, under an n-gram, the lattice."""

Features = dict[str, Doubles]
"""A value of each named feature for each word, or for each pause."""

WEIGHTS = "verifier.json"
_DOUBT = 0.003
_USUAL_PHONE, _LONG_PHONE = 0.08, 0.25  # seconds
_BRIEF = 0.15  # a rate is taken over at least this many seconds, so that "a" cannot have a wild one
_LARGE_DEFICIT, _CLEAR = 10.0, 2.0


class Verdict(NamedTuple):
    """The probability of each of W words, and that each of the W + 1 pauses holds no word."""

    words: Doubles
    pauses: Doubles

    @property
    def sentence(self) -> float:
        return float(self.words.prod() * self.pauses.prod())


def evidence_of(model: Model, *, second_pass: bool) -> Evidence:
    """Return the kind of evidence that the rival gives on one pass of a model."""
    if second_pass:
        return "head"
    return "network" if model.emissions.family in ("network", "ctc") else "gmm"


def word_features(segments: Segments, reference: Reference, model: Model) -> Features:
    """Describe each word of a path. Log-likelihood ratios are scaled, as costs are.

    deficit, surplus: By how much the word loses to the rival over its frames; or the log of by
        how much it wins.
    deficit_rate: That for each tenth of a second.
    worst_phone: The deficit of its worst phone.
    disagreement: The share of its frames in which the rival has another phone.
    unheard: The share in which it has no word at all.
    misfit: How far it falls below each frame's best pdf, for each tenth of a second.
    over_speech: Its lead over speech in general, likewise.
    squeeze: How much faster than usual its phones go by, if it has a stress and so cannot be
        swallowed as "a" and "the" are.
    stretch: How far its longest phone outlasts any usual one, as one that soaks up a word does.
    phones, words: The logs of its length, and of the sentence's.
    sentence_misfit: The words' mean misfit, which is high for a noisy room or a strong accent.
    sentence_faintness: By how much their lead over silence, which covers noise, falls short of
        that of clear speech.
    """
    first, end, frames = segments.first, segments.end, segments.frames
    scale, step = model.settings.acoustic_scale, 1 / model.frontend.frame_rate
    lengths, phones = np.diff(frames) * step, phone_of(segments.labels)
    seconds = np.maximum(_sums(lengths, first, end), step)

    def lead(rival: str) -> Doubles:
        return scale * (segments.loglike - _sums(reference[rival], frames[:-1], frames[1:]))

    def rate(rival: str) -> Doubles:
        return np.arcsinh(_sums(lead(rival), first, end) / (10 * np.maximum(seconds, _BRIEF)))

    def overall(values: Doubles) -> Doubles:
        return np.full(len(first), values @ seconds / max(seconds.sum(), step))

    def most(values: Doubles) -> Doubles:
        bounds = np.column_stack([first, end]).ravel()
        return np.maximum.reduceat(np.append(values, 0), bounds)[::2] if len(first) else seconds

    own = np.repeat(sound_classes(model.phones.names)[phones], np.diff(frames))
    differs = np.append(np.zeros(frames[0]), own != reference["phone"][frames[0] : frames[-1]])
    ratio, misfit = _sums(lead("rival"), first, end), -rate("best")
    faintness = np.maximum(_CLEAR - rate("silence"), 0)
    squeeze = np.log(np.maximum(_USUAL_PHONE * (end - first) / seconds, 1))
    weak = np.array([name[-1] == "0" for name in model.phones.names])[phones]
    strong = np.array([name[-1] in "12" for name in model.phones.names])[phones]
    stressed = (_sums(strong, first, end) > 0) | (_sums(weak, first, end) == 0)
    return {
        "deficit": np.maximum(-ratio, 0).clip(max=5 * _LARGE_DEFICIT) / _LARGE_DEFICIT,
        "surplus": np.log1p(np.maximum(ratio, 0)),
        "deficit_rate": np.maximum(-rate("rival"), 0),
        "worst_phone": np.log1p(np.maximum(most(-lead("rival")), 0)),
        "disagreement": _sums(differs, frames[first], frames[end]) * step / seconds,
        "unheard": _sums(reference["phone"] == SILENCE, frames[first], frames[end])
        * step
        / seconds,
        "misfit": misfit,
        "over_speech": rate("speech"),
        "squeeze": squeeze * stressed,
        "stretch": np.log(np.maximum(most(lengths) / _LONG_PHONE, 1)),
        "phones": np.log(end - first),
        "words": np.full(len(first), np.log(max(len(first), 1))),
        "sentence_misfit": overall(misfit),
        "sentence_faintness": overall(faintness),
    }


def pause_features(segments: Segments, reference: Reference, model: Model) -> Features:
    """Describe what lies before, between and after the words, which is often nothing.

    deficit, large_deficit: By how much silence loses to the rival, where it loses most.
    speech: The log of how long the rival hears words.
    inside: Whether it lies between two words, where a breath is likelier than more words.
    """
    bounds = np.concatenate([[0], segments.word_frames().ravel(), [len(reference)]])
    first, end = bounds[::2], bounds[1::2]
    losses = model.settings.acoustic_scale * (reference["rival"] - reference["silence"])
    running = np.append(0, np.cumsum(losses, dtype=float))
    deficit = np.zeros(len(first))
    for index in np.flatnonzero(end > first).tolist():
        own = running[first[index] : end[index] + 1]
        deficit[index] = (own - np.minimum.accumulate(own)).max()
    worded = _sums(reference["phone"] != SILENCE, first, end) / model.frontend.frame_rate
    inside = np.ones(len(first))
    inside[[0, -1]] = 0
    large = deficit.clip(max=5 * _LARGE_DEFICIT) / _LARGE_DEFICIT
    speech = np.log1p(10 * worded)
    return {
        "deficit": np.log1p(deficit),
        "large_deficit": large,
        "speech": speech,
        "inside": inside,
    }


def with_decoder(words: Features, pauses: Features, margins: Doubles) -> tuple[Features, Features]:
    """Add what Whisper's decoder made of each word and of the end, as (W + 1,) `forced.margins`.

    decoder_doubt: By how much it prefers another word or, for a pause that holds speech, the log
        of that for the word after it.
    others_doubt: Its mean log doubt of the other words, which is high where it hears poorly.
    """
    doubt = np.log1p(np.maximum(-margins, 0))
    added = {"decoder_doubt": np.maximum(-margins[:-1], 0) / _LARGE_DEFICIT}
    added["others_doubt"] = (doubt[:-1].sum() - doubt[:-1]) / len(doubt)
    return words | added, pauses | {"decoder_doubt": doubt * np.minimum(pauses["speech"], 1)}


def with_posteriors(words: Features, posteriors: Doubles | None) -> Features:
    """Add each word's share of an n-gram's lattice, if one was kept.

    posterior: Its log odds, which stop short of certainty as the right word may be absent.
    no_lattice: 1 without one.
    """
    count = len(words["phones"])
    shares = np.full(count, 0.5) if posteriors is None else posteriors.clip(0, 1)
    odds = np.log((shares + _DOUBT) / (1 - shares + _DOUBT))
    return words | {"posterior": odds, "no_lattice": np.full(count, float(posteriors is None))}


def verify(evidence: Evidence, words: Features, pauses: Features | None = None) -> Verdict:
    """Weigh the features. Without those of `pauses`, anything may be said beside the words."""
    weights = _weights()[evidence]
    sure = np.ones(len(words["phones"]) + 1)
    quiet = sure if pauses is None else probability(weights["pause"], pauses)
    return Verdict(probability(weights["word"], words), quiet)


def probability(weights: dict[str, float], features: Features) -> Doubles:
    named = (weight * features[name] for name, weight in weights.items() if name != "bias")
    return 0.5 + 0.5 * np.tanh(sum(named, np.full(1, weights["bias"])) / 2)


@cache
def _weights() -> dict[str, dict[str, dict[str, float]]]:
    return json.loads((bundled("models") / WEIGHTS).read_bytes())


def _sums(values: np.ndarray, first: Indices, end: Indices) -> Doubles:
    running = np.append(0, np.cumsum(values, dtype=float))
    return running[end] - running[first]
