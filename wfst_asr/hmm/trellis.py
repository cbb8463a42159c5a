"""The forward, backward and Viterbi recursions over a dense trellis, in natural logarithms.

Every function takes `start` (N,), `moves` (N, N) and `loglikes` (T, N) with T at least 1.
"""

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, frozen
from wfst_asr.core.jit import kernel

_BLOCK_CELLS = 1 << 20


@kernel
def _sum_arrivals(moves: Doubles, loglikes: Doubles, arriving: Doubles) -> None:
    states = len(moves)
    chances = np.exp(moves)
    leaving, total = np.empty(states), np.empty(states)
    for frame in range(len(loglikes) - 1):
        best = -np.inf
        for i in range(states):
            leaving[i] = arriving[frame, i] + loglikes[frame, i]
            best, total[i] = max(best, leaving[i]), 0.0
        if best == -np.inf:
            return
        for i in range(states):
            share = np.exp(leaving[i] - best)
            for j in range(states):
                total[j] += share * chances[i, j]
        for j in range(states):
            mass = best + np.log(total[j])
            if total[j] < 1e-280:  # far behind now, but it may be the only way on later
                mass = -np.inf
                for i in range(states):
                    if moves[i, j] > -np.inf:
                        mass = np.logaddexp(mass, leaving[i] + moves[i, j])
            arriving[frame + 1, j] = mass


@kernel
def _best_path(start: Doubles, moves: Doubles, loglikes: Doubles, path: Indices) -> float:
    frames, states = loglikes.shape
    came_from = np.zeros((frames, states), np.int32)
    score, arriving = start.copy(), np.empty(states)
    for frame in range(frames):
        last = 0
        for j in range(states):
            arriving[j] = score[j] if frame == 0 else -np.inf
            for i in range(states if frame else 0):
                if score[i] + moves[i, j] > arriving[j]:
                    arriving[j], came_from[frame, j] = score[i] + moves[i, j], i
        for j in range(states):
            score[j] = arriving[j] + loglikes[frame, j]
            last = j if score[j] > score[last] else last
    path[-1] = last
    for frame in range(frames - 1, 0, -1):
        path[frame - 1] = came_from[frame, path[frame]]
    return score[last]


def _arrivals(start: Doubles, moves: Doubles, loglikes: Doubles) -> Doubles:
    """Return (T, N): the log mass of reaching each state, before it emits."""
    arriving = np.full(loglikes.shape, -np.inf)
    arriving[0] = start
    _sum_arrivals(frozen(moves, np.float64), frozen(loglikes, np.float64), arriving)
    return arriving


def forward(start: Doubles, moves: Doubles, loglikes: Doubles) -> Doubles:
    """Return (T, N): the log probability of the frames so far, ending in each state."""
    return _arrivals(start, moves, loglikes) + loglikes


def viterbi(start: Doubles, moves: Doubles, loglikes: Doubles) -> tuple[Indices, float]:
    """Return the (T,) states of the best path, and its log probability with the frames."""
    path = np.zeros(len(loglikes), np.int32)
    loglike = _best_path(*(frozen(array, np.float64) for array in (start, moves, loglikes)), path)
    return path, float(loglike)


def expectations(
    start: Doubles, moves: Doubles, loglikes: Doubles
) -> tuple[float, Doubles, Doubles]:
    """Return the total loglike, (T, N) state posteriors and (N, N) expected transition counts.

    The arrays are zero if the frames are impossible.
    """
    alpha = forward(start, moves, loglikes)
    total = float(np.logaddexp.reduce(alpha[-1]))
    counts = np.zeros(moves.shape)
    if total == -np.inf:
        return total, np.zeros(alpha.shape), counts
    # The backward recursion is the forward one with time and the arcs reversed.
    beta = _arrivals(np.zeros(len(start)), moves.T, loglikes[::-1])[::-1]
    before, after = alpha[:-1, :, None] - total, (beta + loglikes)[1:, None, :]
    step = max(1, _BLOCK_CELLS // moves.size)
    for at in range(0, len(before), step):
        counts += np.exp(before[at : at + step] + moves + after[at : at + step]).sum(axis=0)
    posteriors = np.exp(alpha + beta - total)
    return total, posteriors / posteriors.sum(axis=1, keepdims=True), counts
