"""Lining a lattice up with one sentence, for confusion networks and minimum Bayes risk.

The recursion is that of Xu, Povey, Mangu and Zhu (2011), "Minimum Bayes risk decoding and system
combination based on a recursion for edit distance". The sentence gets an empty slot on each side
of every word, and each node holds its paths' expected edit distance to every prefix of that.
"""

from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, Ints, frozen
from wfst_asr.core.jit import kernel

_OUTSIDE_SLOTS = 1e-4  # so that an extra word goes into an empty slot where it can
_MAX_ROUNDS = 10


class Arcs(NamedTuple):
    """A lattice from node 0 upward. `share` is each arc's part of all that enters its target."""

    source: Ints
    target: Ints
    word: Indices
    share: Doubles
    seconds: Doubles


class Tally(NamedTuple):
    """How the paths fill Q slots with W words, the first of which is none.

    Attributes:
        chosen: (Q,) the sentence's own word in each slot.
        mass: (Q, W) probabilities; each row sums to 1.
        times: (Q, W, 2) each word's start and end, weighted by its mass.
        risk: An upper bound on the sentence's expected number of errors.
    """

    chosen: Ints
    mass: Doubles
    times: Doubles
    risk: float


@kernel
def _cross(before: Doubles, word: int, slots: Ints, row: Doubles) -> None:
    row[0] = before[0] + 1 + _OUTSIDE_SLOTS
    for q in range(len(slots)):
        filled, extra = before[q] + (word != slots[q]), before[q + 1] + 1 + _OUTSIDE_SLOTS
        row[q + 1] = min(filled, extra, row[q] + (slots[q] != 0))


@kernel
def _line_up(
    arcs: Arcs,
    slots: Ints,
    risk: Doubles,
    flow: Doubles,
    row: Doubles,
    mass: Doubles,
    times: Doubles,
) -> None:
    source, target, words, shares, seconds = arcs
    for arc in range(len(source)):
        before, after = risk[source[arc]], risk[target[arc]]
        if words[arc]:
            _cross(before, words[arc], slots, row)
        crossed = row if words[arc] else before
        for q in range(len(row)):
            after[q] += shares[arc] * crossed[q]
    for arc in range(len(source) - 1, -1, -1):
        word, before = words[arc], risk[source[arc]]
        arriving, leaving = flow[target[arc]], flow[source[arc]]
        if word:
            _cross(before, word, slots, row)
        carried = 0.0
        for q in range(len(slots), -1, -1):
            carried += shares[arc] * arriving[q]
            if carried == 0:
                continue
            if word and q and row[q] == before[q - 1] + (word != slots[q - 1]):
                leaving[q - 1] += carried
                mass[q - 1, word] += carried
                times[q - 1, word, 0] += carried * seconds[source[arc]]
                times[q - 1, word, 1] += carried * seconds[target[arc]]
            elif word and q and row[q] == row[q - 1] + (slots[q - 1] != 0):
                continue
            else:
                leaving[q] += carried
            carried = 0.0


def line_up(arcs: Arcs, sentence: Indices) -> Tally:
    """Return how the paths of a lattice compare with a sentence of its labels."""
    slots = np.zeros(2 * len(sentence) + 1, np.int32)
    slots[1::2] = sentence
    risk, flow = np.zeros((2, len(arcs.seconds), len(slots) + 1))
    risk[0, 1:], flow[-1, -1] = np.cumsum(slots != 0), 1.0
    mass = np.zeros((len(slots), int(arcs.word.max()) + 1))
    times = np.zeros((*mass.shape, 2))
    arcs = Arcs(*(frozen(c, np.int32) for c in arcs[:3]), *(frozen(c, float) for c in arcs[3:]))
    _line_up(arcs, slots, risk, flow, np.empty(len(slots) + 1), mass, times)
    mass[:, 0] = np.maximum(1 - mass.sum(axis=1), 0)
    return Tally(slots, mass, times, float(risk[-1, -1]))


def least_risk(arcs: Arcs, sentence: Indices) -> Tally:
    """Improve a sentence by taking each slot's likeliest word, until its risk stops falling."""
    tally = line_up(arcs, sentence)
    for _ in range(_MAX_ROUNDS):
        likeliest = tally.mass.argmax(axis=1)
        if (likeliest == tally.chosen).all():
            break
        better = line_up(arcs, likeliest[likeliest > 0])
        if better.risk >= tally.risk:
            break
        tally = better
    return tally
