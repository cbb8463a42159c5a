"""Timing a path's phones more finely than the scores that chose them, which span two frames each.

The path's states stay as they are. Each boundary between two of them may move a few frames, and
takes its expected place under the model's own densities, with the head's added if there is one.
"""

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, Ints
from wfst_asr.core.jit import kernel
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.decode.acoustics import Acoustics
from wfst_asr.decode.align.sound import Sound
from wfst_asr.decode.align.window import Window
from wfst_asr.emissions.base import Contextual
from wfst_asr.features.frontend import Features

_REACH = 0.04  # seconds
_HEAD_WEIGHT = 0.5
_BLOCK_STATES = 96  # scored together
# Seconds. A frame sounds like speech as soon as the end of its window does, and a vowel's
# states hold on to the glide into a following liquid or semivowel.
_AFTER_PAUSE, _INTO_APPROXIMANT = 0.015, -0.015
_APPROXIMANTS = "L", "R", "W", "Y"


def phone_times(window: Window, count: int) -> Doubles:
    """Return (count + 1,) the times that bound a window's first phones. The two ends stay put."""
    sound, path, frames = window.sound, window.path, window.segments.frames[: count + 1]
    model = sound.model
    is_coarse = sound.evidence == "head" or model.settings.stride > 1
    if isinstance(model.emissions, Contextual) or not is_coarse or not frames[-1]:
        return sound.times[frames]
    taken = (np.diff(path.frames) > 0) & (path.frames[:-1] < frames[-1])
    bounds = np.append(path.frames[:-1][taken], frames[-1])
    reach = round(_REACH * model.frontend.frame_rate)
    places = expected_places(bounds, _potentials(sound, bounds, path.pdf[taken], reach))
    times = np.interp(places[bounds.searchsorted(frames)], np.arange(len(sound) + 1), sound.times)

    phones, names = phone_of(window.segments.labels[:count]), model.phones.names
    vowels = np.array([name[-1] in "012" for name in names])[phones]
    approximants = np.isin(names, _APPROXIMANTS)[phones]
    shifts = _AFTER_PAUSE * (phones[:-1] == SILENCE)
    shifts += _INTO_APPROXIMANT * (vowels[:-1] & approximants[1:])
    room = np.diff(times) / 3
    times[1:-1] += shifts.clip(-room[:-1], room[1:])
    return times


def expected_places(bounds: Ints, potentials: Doubles) -> Doubles:
    """Return the mean frame of each of B boundaries, over all ways to keep them strictly rising.

    Args:
        bounds: (B,) strictly rising frames. The first and the last do not move.
        potentials: (B, 2R + 1) finite log weights of moving each by -R to R frames.
    """
    reach = potentials.shape[1] // 2
    weights = np.array(potentials, np.float64, order="C")
    weights[[0, -1]] = np.where(np.arange(2 * reach + 1) == reach, 0, -np.inf)
    gaps = np.diff(bounds).astype(np.int64)
    before = _forward(weights, gaps)
    after = _forward(weights[::-1, ::-1].copy(), gaps[::-1].copy())[::-1, ::-1]
    logs = before + weights + after
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    return bounds + shares @ np.arange(-reach, reach + 1) / shares.sum(axis=1)


@kernel
def _forward(weights: Doubles, gaps: Indices) -> Doubles:
    # The log weight of all the boundaries before each one, given its own move.
    count, width = weights.shape
    before = np.zeros((count, width))
    for row in range(1, count):
        total, added = -np.inf, 0
        for move in range(width):
            while added < min(move + gaps[row - 1], width):
                total = np.logaddexp(total, before[row - 1, added] + weights[row - 1, added])
                added += 1
            before[row, move] = total
    return before


def _potentials(sound: Sound, bounds: Ints, pdfs: Ints, reach: int) -> Doubles:
    """Moving a boundary past a frame gives that frame to the earlier state."""
    potentials = np.zeros((len(bounds), 2 * reach + 1))
    for first in range(1, len(pdfs), _BLOCK_STATES):
        inner = np.arange(first, min(first + _BLOCK_STATES, len(pdfs)))
        near = (bounds[inner, None] + np.arange(-reach, reach)).clip(0, len(sound) - 1)
        frames = np.unique(near)
        scores = _scores(sound, frames, pdfs[first - 1 : inner[-1] + 1])
        leads = (scores[:, :-1] - scores[:, 1:])[frames.searchsorted(near), inner[:, None] - first]
        potentials[inner, 1:] = leads.cumsum(axis=1)
    return potentials * sound.model.settings.acoustic_scale


def _scores(sound: Sound, frames: Indices, pdfs: Ints) -> np.ndarray:
    """Return (frames, pdfs). A detour, whose pdf is past the model's, is speech or silence."""
    model = sound.model
    detour = pdfs >= model.tree.num_pdfs
    pdfs = np.where(detour, model.garbage_pdf, pdfs)
    distinct, column = np.unique(pdfs, return_inverse=True)
    features = Features(sound.values[frames], np.ones(len(frames), bool))
    scored = Acoustics(model, distinct, any_silence=True).score_some(features, None)
    scores = scored.scores[:, column]
    scores[:, detour] = scored.background.max(axis=1, keepdims=True)
    if sound.evidence == "head":
        heads = sound.scores[sound.rows[frames, None], pdfs]
        heads[:, pdfs == model.garbage_pdf] = sound.reference["rival"][frames, None]
        scores += _HEAD_WEIGHT * heads
    return scores
