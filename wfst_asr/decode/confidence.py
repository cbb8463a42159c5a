"""How sure the audio itself makes us of each word, and of the sentence.

A grammar always has a best sentence, so the sentence must compete with a garbage path: speech in
general, or silence, whichever fits each frame better. A few figures of that contest go into two
logistic models, one for words and one for the sentence.
"""

from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats
from wfst_asr.core.phones import ANY_SPEECH, phone_of
from wfst_asr.decode.segments import Segments

WORD_WEIGHTS = 0.0, 1.0, 0.0, 0.0, 0.0
SENTENCE_WEIGHTS = 0.0, 1.0, 0.3, 0.0, -0.3, 0.0


class Evidence(NamedTuple):
    """The inputs of the logistic models: (W, 5) for the words and (6,) for the sentence."""

    words: Doubles
    sentence: Doubles


def gather_evidence(segments: Segments, background: Floats) -> Evidence:
    """Compare a path with the (T, 2) log-likelihoods of any speech and of silence."""
    frames, first, end = segments.frames, segments.first, segments.end
    lengths = np.diff(frames)
    rival = np.diff(np.append(0, np.cumsum(background.max(axis=1), dtype=float))[frames])
    margin = (segments.loglike - rival) / np.maximum(lengths, 1)
    margin[phone_of(segments.labels) == ANY_SPEECH] = 2.0
    words = np.ones((len(first), 5))
    for row, a, b in zip(words, first, end, strict=True):
        row[1:] = margin[a:b].mean(), margin[a:b].min(), np.log(b - a), 0
    unexplained = np.zeros(len(background))
    for pause in segments.pauses:
        span = slice(frames[pause], frames[pause + 1])
        unexplained[span] = background[span, 0] - background[span, 1]
    running = np.append(0, np.cumsum(unexplained))
    extra = (running - np.minimum.accumulate(running)).max()
    mean, worst = (words[:, 1].mean(), words[:, 1].min()) if len(words) else (0, 0)
    return Evidence(words, np.array([1, mean, worst, 0, np.log1p(extra / 20), 0]))


def probabilities(evidence: Evidence, weights: tuple[float, ...]) -> tuple[Doubles, float]:
    """Return the probability of each word and of the sentence; `weights` may be empty."""
    weights = weights or WORD_WEIGHTS + SENTENCE_WEIGHTS
    split = evidence.words.shape[1]
    words, sentence = evidence.words @ weights[:split], evidence.sentence @ weights[split:]
    return _logistic(words), float(_logistic(sentence))


def _logistic(logit: Doubles) -> Doubles:
    return 0.5 + 0.5 * np.tanh(logit / 2)
