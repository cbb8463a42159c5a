"""Summing the components of mixtures in the log domain, many frames at a time."""

from collections.abc import Callable

import numpy as np

from wfst_asr.core.arrays import Floats, Indices, frozen, offsets_of
from wfst_asr.core.jit import arithmetic_kernel

_BLOCK_FRAMES = 256
_CACHED_VALUES = 64_000  # component scores that fit the second-level cache between two passes


@arithmetic_kernel
def _peak_and_total(scores: Floats, bounds: Indices, peak: Floats, total: Floats) -> None:
    # Inner loops run along frames and exp is inlined, so that both vectorise.
    f32 = np.float32
    frames = scores.shape[1]
    for mixture in range(len(bounds) - 1):
        first, end = bounds[mixture] - bounds[0], bounds[mixture + 1] - bounds[0]
        for t in range(frames):
            peak[mixture, t] = scores[first, t]
            total[mixture, t] = 0
        for row in range(first + 1, end):
            for t in range(frames):
                peak[mixture, t] = max(peak[mixture, t], scores[row, t])
        for row in range(first, end):
            for t in range(frames):
                # 2**x is 2**floor(x), set in the exponent bits, times a quartic (error 4e-6).
                x = max((scores[row, t] - peak[mixture, t]) * f32(1.442695), f32(-100))
                whole = np.floor(x)
                part = x - whole
                curve = f32(0.05201146) + part * f32(0.01353417)
                curve = f32(0.69300383) + part * (f32(0.24144275) + part * curve)
                power = np.int32((np.int32(whole) + np.int32(127)) << np.int32(23))
                total[mixture, t] += (f32(1.00000259) + part * curve) * power.view(f32)


def mixture_scorer(
    terms: Floats, sizes: Indices, expand: Callable[[Floats], Floats]
) -> Callable[[Floats], Floats]:
    """Return a scorer for mixtures whose components are linear in expanded features.

    Args:
        terms: (G, E) one row for each weighted component, mixture after mixture.
        sizes: (K,) components in each mixture, at least 1.
        expand: Maps (T, D) features to (T, E), so that a row's product is a log-likelihood.
    """
    bounds = frozen(offsets_of(sizes), np.int64)

    def score(features: Floats) -> Floats:
        loglikes = np.empty((len(features), len(sizes)), np.float32)
        for begin in range(0, len(features), _BLOCK_FRAMES):
            block = expand(features[begin : begin + _BLOCK_FRAMES]).T
            peak, total = np.empty((2, len(sizes), block.shape[1]), np.float32)
            rows = max(_CACHED_VALUES // block.shape[1], 512)
            first = 0
            while first < len(sizes):
                end = min(int(bounds.searchsorted(bounds[first] + rows)), len(sizes))
                scores = terms[bounds[first] : bounds[end]] @ block
                _peak_and_total(scores, bounds[first : end + 1], peak[first:end], total[first:end])
                first = end
            peak += np.log(total, out=total)
            loglikes[begin : begin + _BLOCK_FRAMES] = peak.T
        return loglikes

    return score
