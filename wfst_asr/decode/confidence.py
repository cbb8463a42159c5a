"""How sure the audio itself makes us of each word, and of the sentence.

A grammar always has a best sentence, so the sentence must compete with a garbage path: speech in
general, or silence, whichever fits each frame better. A phone's margin is by how much it beats
that path, for each frame. Three logistic tests can each veto a sentence: whether it fits as a
whole, whether some stretch of it does not (a near miss), and whether speech is left over in its
pauses (extra words). A fourth judges single words.
"""

from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats
from wfst_asr.core.phones import ANY_SPEECH, phone_of
from wfst_asr.decode.segments import Segments

FIGURES = 4
"""Each test weighs this many figures, the first of which is 1."""

USUAL_WEIGHTS = (
    *(0.6, 0.6, 0.05, -0.3),
    *(0.0, 1.3, 1.5, 0.5),
    *(10.0, -5.0, -0.2, 1.2),
    *(6.0, -5.0, 0.2, 0.4),
)
"""For a model without its own: of a word, of the whole, of the worst stretch, of the pauses."""

_MARGINS = -8.0, 12.0  # one wild phone should not decide a mean
_WILDCARD_MARGIN = 2.0  # a wildcard is the garbage path, and fits by definition
_CLEARLY_SPEECH = 4.0  # a mean margin over silence that noise does not reach
_FAIR_SHARE = 0.5  # of the sentence's mean margin, which each stretch should reach
_NATS = 20.0  # a loss of log-likelihood that is within the usual scatter


class Evidence(NamedTuple):
    """The figures (W, FIGURES) of each word, and (3, FIGURES) of the sentence's three tests."""

    words: Doubles
    sentence: Doubles


def gather_evidence(
    segments: Segments, background: Floats, earlier: Floats | None = None
) -> Evidence:
    """Compare a path with the (T, 2) log-likelihoods of any speech and of silence.

    `earlier` holds more of those, from just before the path, and counts as a pause.
    """
    frames, first, end = segments.frames, segments.first, segments.end
    lengths, spoken = np.diff(frames), np.ones(len(segments.labels), bool)
    spoken[segments.pauses] = False
    wildcards = phone_of(segments.labels) == ANY_SPEECH

    def margins_over(rival: Floats) -> Doubles:
        lead = (segments.loglike - np.diff(running(rival)[frames])) / np.maximum(lengths, 1)
        return np.where(wildcards, _WILDCARD_MARGIN, lead.clip(*_MARGINS)) * spoken

    # A stop's closure may lose to silence, so a stretch answers to speech in general alone.
    margins, over_speech = margins_over(background.max(axis=1)), margins_over(background[:, 0])
    lengths = lengths * spoken

    by_phone, by_frame, elapsed = map(running, (margins, margins * lengths, lengths))
    words = np.ones((len(first), FIGURES))
    words[:, 1] = (by_phone[end] - by_phone[first]) / np.maximum(end - first, 1)
    words[:, 3] = np.maximum(elapsed[end] - elapsed[first], 1)
    words[:, 2] = (by_frame[end] - by_frame[first]) / words[:, 3]
    words[:, 3] = np.log(words[:, 3] / 40)

    paused = background[frames[0] : frames[-1]] * np.repeat(~spoken, np.diff(frames))[:, None]
    paused = paused if earlier is None else np.concatenate([earlier, paused])
    extra = _worst_run(running(np.minimum(paused[:, 0] - paused[:, 1], 6)))
    duration = max(elapsed[-1], 1)
    mean, length = by_frame[-1] / duration, np.log(min(duration, 600) / 100)
    # Words count equally, so that one long, clear word cannot carry a short sentence.
    overall = words[:, 2].mean() if len(first) else _WILDCARD_MARGIN
    over_silence = min(float(margins_over(background[:, 1]) @ lengths / duration), _CLEARLY_SPEECH)
    if not len(first):  # a sentence may be empty, and then only silence is evidence for it
        mean, length, over_silence = _WILDCARD_MARGIN, 0, _CLEARLY_SPEECH
    shortfall = (_FAIR_SHARE * max(mean, 0) - over_speech) * lengths * ~wildcards
    sentence = [
        [1, over_silence - _CLEARLY_SPEECH, overall, length],
        [1, _worst_run(running(shortfall)), mean, length],
        [1, extra, mean, length],
    ]
    return Evidence(words, np.array(sentence))


def probabilities(evidence: Evidence, weights: tuple[float, ...]) -> tuple[Doubles, float]:
    """Return the probability of each word and of the sentence; `weights` may be empty."""
    table = np.reshape((weights or USUAL_WEIGHTS)[: len(USUAL_WEIGHTS)], (-1, FIGURES))
    tests = logistic((evidence.sentence * table[1:]).sum(axis=1))
    return logistic(evidence.words @ table[0]), float(tests.prod())


def logistic(logit: Doubles) -> Doubles:
    return 0.5 + 0.5 * np.tanh(logit / 2)


def running(values: np.ndarray) -> Doubles:
    """Return the sum of the values before each place, and then of all."""
    return np.append(0, np.cumsum(values, dtype=float))


def _worst_run(sums: Doubles) -> float:
    """Return, on a log scale, the largest sum over consecutive values, given their running sum."""
    return float(np.log1p((sums - np.minimum.accumulate(sums)).max() / _NATS))
