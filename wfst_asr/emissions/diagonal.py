"""Mixtures of Gaussians with diagonal covariance: the usual acoustic model."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from wfst_asr.core.arrays import (
    Doubles,
    Floats,
    Indices,
    Ints,
    freeze_fields,
    frozen,
    offsets_of,
    within,
)
from wfst_asr.core.jit import arithmetic_kernel
from wfst_asr.emissions.base import Occupancy, Scorer, Statistics
from wfst_asr.emissions.mixing import mixture_scorer

_NEGLIGIBLE = 1e-3  # posteriors this far below a frame's best are dropped
_BLOCK_ROWS = 512
FEWEST_FRAMES = 3.0  # a Gaussian with less data keeps its mean and variance


class Shares(NamedTuple):
    """An occupancy divided among Gaussians, as N sparse entries, and its log-likelihood."""

    frame: Ints
    gaussian: Ints
    weight: Floats
    loglike: float


@arithmetic_kernel
def _divide(
    terms: Floats,
    bounds: Indices,
    features: Floats,
    frames: Ints,
    pdfs: Ints,
    weights: Floats,
    cutoff: float,
    scratch: Floats,
    out_frame: Ints,
    out_gaussian: Ints,
    out_weight: Floats,
) -> tuple[int, float]:
    count, loglike, dimension = 0, 0.0, features.shape[1]
    for entry in range(len(frames)):
        x, first = features[frames[entry]], bounds[pdfs[entry]]
        size = bounds[pdfs[entry] + 1] - first
        best = np.float32(-3e38)
        for k in range(size):
            linear, quadratic = terms[first + k, :dimension], terms[first + k, dimension:]
            score = quadratic[dimension]
            for d in range(dimension):
                score += (linear[d] + quadratic[d] * x[d]) * x[d]
            scratch[k] = score
            best = max(best, scratch[k])
        total, begin = np.float32(0), count
        for k in range(size):
            if scratch[k] - best >= cutoff:
                out_frame[count], out_gaussian[count] = frames[entry], first + k
                out_weight[count] = np.exp(scratch[k] - best)
                total += out_weight[count]
                count += 1
        for kept in range(begin, count):
            out_weight[kept] *= weights[entry] / total
        loglike += weights[entry] * (best + np.log(total))
    return count, loglike


@arithmetic_kernel
def _add_moments(
    features: Floats, frames: Ints, groups: Ints, weights: Floats, sums: Doubles
) -> None:
    dimension = features.shape[1]
    for entry in range(len(frames)):
        x, weight = features[frames[entry]], weights[entry]
        first, second = sums[groups[entry], :dimension], sums[groups[entry], dimension:]
        for d in range(dimension):
            first[d] += weight * x[d]
        for d in range(dimension):
            second[d] += weight * x[d] * x[d]
        second[dimension] += weight


def moments(
    features: Floats, frames: Indices, groups: Indices, weights: Floats, size: int
) -> Doubles:
    """Return, for each of `size` groups, the weighted sum of `[x, x², 1]` over its entries."""
    if not (within(frames, 0, len(features)) and within(groups, 0, size)):
        raise ValueError("an entry names a frame or group that does not exist")
    sums = np.zeros((size, 2 * features.shape[1] + 1))
    entries = frozen(frames, np.int32), frozen(groups, np.int32), frozen(weights, np.float32)
    _add_moments(frozen(features, np.float32), *entries, sums)
    return sums


def mean_and_variance(sums: Doubles) -> tuple[Doubles, Doubles]:
    """Return the means and variances that rows of `moments` describe."""
    dimension = sums.shape[-1] // 2
    averages = sums[..., :-1] / np.maximum(sums[..., -1:], 1e-10)
    mean = averages[..., :dimension]
    return mean, averages[..., dimension:] - mean**2


def with_squares(features: Floats) -> Floats:
    """Return `[x, x², 1]` for each row."""
    return np.hstack([features, features * features, np.ones((len(features), 1), np.float32)])


def mixture_weights(counts: Doubles, earlier: Floats, sizes: Ints) -> Floats:
    """Return weights in proportion to counts within each pdf. One without data keeps its own."""
    weights = counts + 1e-3 * earlier + 1e-5
    totals = np.add.reduceat(weights, offsets_of(sizes)[:-1])
    return (weights / np.repeat(totals, sizes)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class DiagonalGmm:
    """K mixtures over G Gaussians in D dimensions, stored pdf after pdf.

    Attributes:
        sizes: (K,) Gaussians in each pdf, at least 1.
        weights: (G,) positive, summing to 1 within each pdf.
        means, variances: (G, D).
    """

    family: ClassVar[str] = "diagonal"
    sizes: Ints
    weights: Floats
    means: Floats
    variances: Floats

    def __post_init__(self) -> None:
        freeze_fields(self, sizes=np.int32, weights=np.float32)
        freeze_fields(self, means=np.float32, variances=np.float32)
        total = (int(self.sizes.sum()),)
        if not (
            self.sizes.ndim == 1
            and self.means.ndim == 2
            and within(self.sizes, 1, np.inf)
            and self.weights.shape == self.means.shape[:1] == total
            and self.variances.shape == self.means.shape
        ):
            raise ValueError("sizes, weights, means and variances do not agree in shape")
        positive = within(self.weights, 1e-30, 2) and within(self.variances, 1e-12, 1e12)
        if not (positive and within(self.means, -1e8, 1e8)):
            raise ValueError("weights and variances must be positive, and all values finite")

    @classmethod
    def single(cls, means: Doubles, variances: Doubles) -> "DiagonalGmm":
        """Return one Gaussian for each row."""
        sizes, weights = np.ones(len(means), np.int32), np.ones(len(means), np.float32)
        return cls(sizes, weights, means.astype(np.float32), variances.astype(np.float32))

    @property
    def num_pdfs(self) -> int:
        return len(self.sizes)

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def bounds(self) -> Indices:
        """(K + 1,) where each pdf's Gaussians begin."""
        return frozen(offsets_of(self.sizes), np.int64)

    @cached_property
    def owners(self) -> Indices:
        """(G,) the pdf of each Gaussian."""
        return np.repeat(np.arange(self.num_pdfs), self.sizes)

    @cached_property
    def terms(self) -> Floats:
        """(G, 2D + 1) rows whose product with `[x, x², 1]` is a weighted log-likelihood."""
        terms = np.empty((len(self.weights), 2 * self.dimension + 1), np.float32)
        for begin in range(0, len(terms), _BLOCK_ROWS):  # whole temporaries would cost page faults
            rows = slice(begin, begin + _BLOCK_ROWS)
            means, variances = self.means[rows], self.variances[rows]
            precision = 1 / variances
            linear = means * precision
            spread = (means * linear + np.log(2 * np.pi * variances)).sum(1, np.float64)
            constant = np.log(self.weights[rows]) - 0.5 * spread
            np.concatenate([linear, -0.5 * precision, constant[:, None]], 1, out=terms[rows])
        return frozen(terms, np.float32)

    def scorer(self, pdfs: Indices) -> Scorer:
        """Return a function from (T, D) features to the (T, len(pdfs)) log-likelihoods."""
        return mixture_scorer(self.terms, self.sizes[pdfs], with_squares, self.bounds[pdfs])

    def shares(self, features: Floats, occupancy: Occupancy, *, hard: bool = False) -> Shares:
        """Divide each entry's weight among its pdf's Gaussians; if `hard`, the best takes all."""
        frames, pdfs = frozen(occupancy.frame, np.int32), frozen(occupancy.pdf, np.int32)
        fits = features.shape[1:] == (self.dimension,) and len(pdfs) == len(occupancy.weight)
        if not (fits and within(frames, 0, len(features)) and within(pdfs, 0, self.num_pdfs)):
            raise ValueError("the occupancy or the features do not fit these densities")
        room = int(self.sizes[pdfs].sum())  # an upper bound; untouched pages cost nothing
        frame, gaussian, weight = (np.empty(room, kind) for kind in ("i4", "i4", "f4"))
        count, loglike = _divide(
            self.terms, self.bounds, frozen(features, np.float32), frames, pdfs,
            frozen(occupancy.weight, np.float32), 0.0 if hard else np.log(_NEGLIGIBLE),
            np.empty(self.sizes.max(), np.float32), frame, gaussian, weight,
        )  # fmt: skip
        return Shares(frame[:count], gaussian[:count], weight[:count], loglike)

    def accumulate(
        self, features: Floats, occupancy: Occupancy, *, hard: bool = False
    ) -> Statistics:
        """Return each Gaussian's `moments`, each pdf's `frames` and the total `loglike`."""
        shares = self.shares(features, occupancy, hard=hard)
        return {
            "moments": moments(features, *shares[:3], len(self.weights)),
            "frames": np.bincount(occupancy.pdf, occupancy.weight, self.num_pdfs).astype(float),
            "loglike": np.array(shares.loglike),
        }

    def reestimated(self, statistics: Statistics, *, variance_floor: float = 0.01) -> "DiagonalGmm":
        """Return the maximum-likelihood update.

        No variance falls below `variance_floor` times that of all the data.
        """
        sums = statistics["moments"]
        counts = sums[:, -1]
        means, variances = mean_and_variance(sums)
        floor = np.maximum(variance_floor * mean_and_variance(sums.sum(axis=0))[1], 1e-8)
        seen = (counts >= FEWEST_FRAMES)[:, None]
        return DiagonalGmm(
            self.sizes,
            mixture_weights(counts, self.weights, self.sizes),
            np.where(seen, means, self.means),
            np.where(seen, np.maximum(variances, floor), self.variances),
        )

    def with_grand_variance(self, counts: Doubles) -> "DiagonalGmm":
        """Return Gaussians that all have the mean of their variances, weighted by (G,) counts."""
        pooled = np.average(self.variances, axis=0, weights=counts)
        return DiagonalGmm(self.sizes, self.weights, self.means, np.tile(pooled, (len(counts), 1)))
