"""The extended Baum-Welch update, which raises the posterior of what was said (Povey 2003)."""

import numpy as np

from wfst_asr.core.arrays import Doubles
from wfst_asr.emissions.diagonal import DiagonalGmm, mean_and_variance

_CAUTION = 2.0  # Povey's E: frames of inertia for each frame of the denominator
_WEIGHT_FRAMES = 10.0  # the inertia of a mixture's weights


def expected_moments(gmm: DiagonalGmm) -> Doubles:
    """Return the (G, 2D + 1) mean of `[x, x², 1]` under each Gaussian."""
    means = gmm.means.astype(float)
    return np.column_stack([means, means**2 + gmm.variances, np.ones(len(means))])


def extended_baum_welch(
    gmm: DiagonalGmm, numerator: Doubles, denominator: Doubles, prior: DiagonalGmm, smoothing: float
) -> DiagonalGmm:
    """Move each Gaussian towards its `numerator` moments and away from its `denominator` ones.

    I-smoothing adds `smoothing` frames drawn from `prior`, the maximum-likelihood densities.
    """
    sums = numerator - denominator + smoothing * expected_moments(prior)
    inertia = np.maximum(_CAUTION * denominator[:, -1], 2 * _least_inertia(gmm, sums)) + 1e-3
    means, variances = mean_and_variance(sums + inertia[:, None] * expected_moments(gmm))
    weights = _weights(gmm, numerator[:, -1], denominator[:, -1], smoothing)
    updated = weights, means, np.maximum(variances, 0.1 * prior.variances)
    return DiagonalGmm(gmm.sizes, *(part.astype(np.float32) for part in updated))


def _least_inertia(gmm: DiagonalGmm, sums: Doubles) -> Doubles:
    """Return the frames of each Gaussian's own moments that keep all its variances positive."""
    first, second = np.hsplit(sums[:, :-1], 2)
    count, mean, variance = sums[:, -1:], gmm.means, gmm.variances
    # The new variance times the new count squared is `variance * n² + b * n + c`.
    b = second + count * (mean**2 + variance) - 2 * first * mean
    c = second * count - first**2
    return ((np.sqrt(np.maximum(b * b - 4 * variance * c, 0)) - b) / (2 * variance)).max(axis=1)


def _weights(gmm: DiagonalGmm, right: Doubles, wrong: Doubles, smoothing: float) -> Doubles:
    """Iterate equation 4.35 of Povey's thesis."""
    starts, weights = gmm.bounds[:-1], gmm.weights.astype(float)
    right = right + (_WEIGHT_FRAMES + smoothing) * weights
    ratio = wrong / weights
    slack = np.maximum.reduceat(ratio, starts)[gmm.owners] - ratio
    for _ in range(20):
        weights = right + slack * weights
        weights /= np.add.reduceat(weights, starts)[gmm.owners]
    return np.maximum(weights, 1e-10)
