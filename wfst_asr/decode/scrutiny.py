"""A closer look at short sentences, which hold too little evidence for `confidence` to judge well.

It goes state by state, and holds each word against the best sequence of any phones.
"""

import numpy as np

from wfst_asr.core.arrays import Doubles
from wfst_asr.core.phones import ANY_SPEECH, phone_of
from wfst_asr.decode.confidence import USUAL_WEIGHTS, Evidence, logistic, running
from wfst_asr.decode.decoder import Heard

HOPELESS = 0.003
"""A first probability below this stands."""

_MOST_PHONES, _MOST_FRAMES = 14, 600
_WINDOW = 9  # states
_AMPLE, _NATS = 4.0, 20.0  # a margin for each frame, and a total, at which more means little


def reconsidered(fit: float, heard: Heard, evidence: Evidence) -> float:
    """Return a sentence's first probability, or what a closer look at a short one makes of it."""
    own = heard.decoder.model.settings.confidence[len(USUAL_WEIGHTS) :]
    if own and fit > HOPELESS and is_short(heard):
        return float(logistic(np.dot(own, scrutinise(heard, evidence))))
    return fit


def is_short(heard: Heard) -> bool:
    """Tell whether a sentence can be scrutinised, at a small cost."""
    segments, words = heard.segments, heard.segments.word_frames()
    return bool(
        heard.features is not None
        and 0 < (segments.end - segments.first).sum() <= _MOST_PHONES
        and words[-1, 1] - words[0, 0] <= _MOST_FRAMES
        and ANY_SPEECH not in phone_of(segments.labels)
    )


def scrutinise(heard: Heard, evidence: Evidence) -> Doubles:
    """Return the figures that a model's last ten confidence weights weigh."""
    path, features, words = heard.path, heard.features, heard.segments.word_frames()
    if path is None or features is None:
        raise ValueError("there is no path, or its features were not kept")
    begin, lengths = words[0, 0], np.diff(path.frames)
    spoken = (words.ravel().searchsorted(path.frames[:-1], "right") % 2 == 1) & (lengths > 0)

    def leads(rival: np.ndarray) -> Doubles:
        return (path.loglike - np.diff(running(rival)[path.frames]))[spoken]

    states = np.tanh(leads(heard.background[:, 0]) / lengths[spoken] / _AMPLE)
    window = min(len(states), _WINDOW)
    pdfs = path.frame_pdfs()[begin : words[-1, 1]]
    over_loop = running(heard.decoder.free_phones.margins(features, begin, pdfs)[0])
    by_word, durations = np.diff(over_loop[words - begin])[:, 0], np.diff(words)[:, 0].clip(1)
    return np.array([
        1,
        np.convolve(states, np.full(window, 1 / window), "valid").min(),
        np.log(lengths[spoken].max() / 10),  # wrong words leave one state to soak up the rest
        np.arcsinh(leads(heard.background.max(axis=1)).sum() / _NATS),
        evidence.words[:, 2].min(),
        evidence.sentence[0, 1],  # the lead over silence
        evidence.sentence[2, 1],  # speech in the pauses
        (by_word / durations).min(),
        by_word.sum() / durations.sum(),
        np.log1p(max(0, -by_word.sum()) / _NATS),
    ])  # fmt: skip
