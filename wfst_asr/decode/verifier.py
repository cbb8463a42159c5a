"""The verifier: is the audio better explained by other words than those that were recognised?

Each word, and each pause beside one, has some named features. There are a few ways for it to be
wrong, each a logistic model of those features, and it is right if it escapes them all. A sentence
is right if all its parts are. `python -m recipes.verifier` fits weights for each kind of evidence.
"""

import json
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles
from wfst_asr.core.resources import bundled
from wfst_asr.decode.evidence import Features
from wfst_asr.model.model import Model

Evidence = Literal["gmm", "network", "ctc", "head", "decoder", "lattice"]
"""The rival on the scores of a GMM, a model's own network, a CTC model or a head; that last with
Whisper's decoder; or, under an n-gram, the lattice."""

Weights = list[dict[str, float]]
"""A bias and a weight for each feature, for each way to be wrong."""

WEIGHTS = "verifier.json"
_BY_FAMILY: dict[str, Evidence] = {"network": "network", "ctc": "ctc"}


class Verdict(NamedTuple):
    """The probability of each word, and that each pause holds no word."""

    words: Doubles
    pauses: Doubles

    @property
    def sentence(self) -> float:
        return float(self.words.prod() * self.pauses.prod())


def evidence_of(model: Model, *, second_pass: bool) -> Evidence:
    """Return the kind of evidence that the rival gives on one pass of a model."""
    if second_pass:
        return "head"
    return _BY_FAMILY.get(model.emissions.family, "gmm")


def verify(evidence: Evidence, words: Features, pauses: Features | None = None) -> Verdict:
    """Weigh the features. Without those of `pauses`, anything may be said beside the words."""
    weights = _weights()[evidence]
    sure = np.ones(len(words["phones"]) + 1)
    quiet = sure if pauses is None else probability(weights["pause"], pauses)
    return Verdict(probability(weights["word"], words), quiet)


def probability(weights: Weights, features: Features) -> Doubles:
    """Return the probability that each word or pause escapes every way to be wrong."""
    names = [name for name in weights[0] if name != "bias"]
    table = np.array([[way[name] for name in (*names, "bias")] for way in weights])
    logits = table[:, :-1] @ np.array([features[name] for name in names]) + table[:, -1:]
    return (0.5 + 0.5 * np.tanh(logits / 2)).prod(axis=0)


@cache
def _weights() -> dict[str, dict[str, Weights]]:
    fitted = json.loads((bundled("models") / WEIGHTS).read_bytes())
    return fitted | {"ctc": fitted["head"]}  # both are scores from a pretrained encoder
