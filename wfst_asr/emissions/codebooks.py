"""Densities that all draw on one codebook: tied mixtures, and discrete ones over its codewords.

The features are cut into S streams of neighbouring dimensions, taken to be independent. Each stream
has C codewords of its own, which are stored side by side as (C, D) matrices.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import ClassVar, TypeVar

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats, Indices, Ints, freeze_fields, sums_by, within
from wfst_asr.emissions.base import Occupancy, Scorer, Statistics
from wfst_asr.emissions.diagonal import DiagonalGmm, mean_and_variance, moments, with_squares

_BLOCK_FRAMES = 1024
_BLENDED = 256  # the most pdfs that the garbage density mixes
_PRIOR_FRAMES = 2.0  # each pdf is smoothed with this much of the codewords' overall use
_K_MEANS_PASSES = 8


def stream_bounds(dimension: int, streams: int) -> Ints:
    """Return the (S + 1,) dimensions at which streams of nearly equal width begin."""
    return np.linspace(0, dimension, min(streams, dimension) + 1).round().astype(np.int32)


def k_means(
    frames: Floats, bounds: Ints, size: int, rng: np.random.Generator
) -> tuple[Doubles, Doubles]:
    """Return (size, D) means and variances of clusters, found apart in each stream.

    Distances are measured in standard deviations of the frames. `size` is at most their number.
    """
    spread = frames.var(axis=0, dtype=float) + 1e-8
    means = frames[rng.choice(len(frames), size, replace=False)].astype(float)
    variances, every = np.tile(spread, (size, 1)), np.arange(len(frames))
    for part in map(slice, bounds, bounds[1:]):
        values = np.ascontiguousarray(frames[:, part])
        for _ in range(_K_MEANS_PASSES):
            nearest = _nearest(values, means[:, part], spread[part])
            sums = moments(values, every, nearest, np.ones(len(every), np.float32), size)
            used = sums[:, -1] > 0
            means[used, part], variances[used, part] = mean_and_variance(sums[used])
    return means, np.maximum(variances, 0.01 * spread)


def _nearest(values: Floats, means: Doubles | Floats, spread: Doubles | Floats) -> Indices:
    linear = (means / spread).astype(np.float32)
    constant = (0.5 * (linear * means).sum(axis=1)).astype(np.float32)
    blocks = np.array_split(values, 1 + len(values) // _BLOCK_FRAMES)
    return np.concatenate([(block @ linear.T - constant).argmax(axis=1) for block in blocks])


@dataclass(frozen=True, eq=False)
class SemiContinuous:
    """K pdfs, each a product over streams of mixtures of the same C Gaussians.

    Attributes:
        bounds: (S + 1,) the dimensions at which the streams begin.
        means, variances: (C, D).
        weights: (S, K, C) positive, summing to 1 along the last axis.
        garbage: The pdf, if any, that is instead a mixture of pdfs, with the (K,) weights `blend`.
    """

    family: ClassVar[str] = "semi-continuous"
    bounds: Ints
    means: Floats
    variances: Floats
    weights: Floats
    garbage: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    blend: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    def __post_init__(self) -> None:
        _check(self, self.means.shape)

    @property
    def num_pdfs(self) -> int:
        return self.weights.shape[1]

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def _codebooks(self) -> list[tuple[slice, DiagonalGmm]]:
        means, variances = self.means.astype(float), self.variances.astype(float)
        return [
            (part, DiagonalGmm.single(means[:, part], variances[:, part]))
            for part in map(slice, self.bounds, self.bounds[1:])
        ]

    def scorer(self, pdfs: Indices) -> Scorer:
        """Return a function from (T, D) features to the (T, len(pdfs)) log-likelihoods."""
        return _blending(self, pdfs, lambda chosen: partial(self._score, self.weights[:, chosen]))

    def _score(self, weights: Floats, features: Floats) -> Floats:
        loglikes = np.zeros((len(features), weights.shape[1]), np.float32)
        for (part, codebook), table in zip(self._codebooks, weights, strict=True):
            relative, peak = _relative_likelihoods(with_squares(features[:, part]), codebook)
            loglikes += np.log(relative @ table.T) + peak
        return loglikes

    def accumulate(self, features: Floats, occupancy: Occupancy) -> Statistics:
        """Return `counts` shaped like the weights, each stream's `moments N`, and the usual two."""
        counts = np.zeros(self.weights.shape)
        statistics = _totals(self, occupancy, counts, 0.0)
        for stream, (part, codebook) in enumerate(self._codebooks):
            sums = statistics[f"moments {stream}"] = np.zeros(codebook.terms.shape)
            for begin in range(0, len(occupancy.frame), _BLOCK_FRAMES):
                block = slice(begin, begin + _BLOCK_FRAMES)
                pdfs, weights = occupancy.pdf[block], occupancy.weight[block]
                expanded = with_squares(features[occupancy.frame[block], part])
                shares, peak = _relative_likelihoods(expanded, codebook)
                shares *= self.weights[stream, pdfs]
                total = shares.sum(axis=1)
                scales = (weights / total)[:, None]
                present, added = sums_by(pdfs, shares * scales)
                counts[stream, present] += added
                sums += shares.T @ (expanded * scales)
                statistics["loglike"] += weights @ (peak[:, 0] + np.log(total))
        return statistics

    def reestimated(
        self, statistics: Statistics, *, variance_floor: float = 0.01
    ) -> "SemiContinuous":
        """Return the update of the weights and of the codebook."""
        fitted = [
            codebook.reestimated(
                {"moments": statistics[f"moments {stream}"]}, variance_floor=variance_floor
            )
            for stream, (_, codebook) in enumerate(self._codebooks)
        ]
        return replace(
            self,
            means=np.hstack([codebook.means for codebook in fitted]),
            variances=np.hstack([codebook.variances for codebook in fitted]),
            weights=_smoothed(statistics["counts"]),
        )


@dataclass(frozen=True, eq=False)
class Discrete:
    """K pdfs, each a product over streams of the probabilities of the nearest codewords.

    Attributes:
        variances: (D,) the squared unit in which distance along each dimension is measured.
        bounds, means, weights, garbage, blend: As in `SemiContinuous`.
    """

    family: ClassVar[str] = "discrete"
    bounds: Ints
    means: Floats
    variances: Floats
    weights: Floats
    garbage: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    blend: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    def __post_init__(self) -> None:
        _check(self, self.means.shape[1:])

    @property
    def num_pdfs(self) -> int:
        return self.weights.shape[1]

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def _logs(self) -> Floats:
        return np.log(self.weights)

    def quantise(self, features: Floats) -> list[Indices]:
        """Return, for each stream, the (T,) codeword nearest to each frame."""
        return [
            _nearest(features[:, begin:end], self.means[:, begin:end], self.variances[begin:end])
            for begin, end in pairwise(self.bounds)
        ]

    def scorer(self, pdfs: Indices) -> Scorer:
        """Return a function from (T, D) features to the (T, len(pdfs)) log-probabilities."""

        def plain(chosen: Indices) -> Scorer:
            tables = self._logs[:, chosen].swapaxes(1, 2).copy()
            streams = np.arange(len(tables))[:, None]
            return lambda features: tables[streams, self.quantise(features)].sum(axis=0)

        return _blending(self, pdfs, plain)

    def accumulate(self, features: Floats, occupancy: Occupancy) -> Statistics:
        """Return `counts` shaped like the weights, each pdf's `frames` and the total `loglike`."""
        counts = np.zeros(self.weights.shape)
        for table, codes in zip(counts, self.quantise(features), strict=True):
            np.add.at(table, (occupancy.pdf, codes[occupancy.frame]), occupancy.weight)
        return _totals(self, occupancy, counts, float((counts * self._logs).sum()))

    def reestimated(self, statistics: Statistics, *, variance_floor: float = 0.01) -> "Discrete":
        """Return the update of the probabilities. The codebook stays, so no floor applies."""
        return replace(self, weights=_smoothed(statistics["counts"]))


Tied = TypeVar("Tied", SemiContinuous, Discrete)


def with_blended_garbage(tied: Tied, pdf: int, priors: Doubles) -> Tied:
    """Make one pdf a mixture of pdfs, sampled at even steps through their `priors` (K,)."""
    steps = (np.arange(_BLENDED) + 0.5) / _BLENDED
    chosen = np.cumsum(priors / priors.sum()).searchsorted(steps)
    blend = np.bincount(chosen, minlength=len(priors)) / _BLENDED
    return replace(tied, garbage=np.array([pdf]), blend=blend.astype(np.float32))


def _check(tied: Tied, variance_shape: tuple[int, ...]) -> None:
    freeze_fields(tied, bounds=np.int32, means=np.float32, variances=np.float32)
    freeze_fields(tied, weights=np.float32, garbage=np.int32, blend=np.float32)
    if not (
        (tied.bounds.ndim, tied.means.ndim, tied.weights.ndim) == (1, 2, 3)
        and tied.weights.size
        and tied.weights.shape[::2] == (len(tied.bounds) - 1, len(tied.means))
        and tied.variances.shape == variance_shape
        and (tied.bounds[0], tied.bounds[-1]) == (0, tied.dimension)
        and (tied.bounds[1:] > tied.bounds[:-1]).all()
        and (tied.garbage.shape, tied.blend.shape) in [((0,), (0,)), ((1,), (tied.num_pdfs,))]
    ):
        raise ValueError("the streams, the codebook and the weights do not agree in shape")
    if not (
        within(tied.means, -1e8, 1e8)
        and within(tied.variances, 1e-12, 1e12)
        and within(tied.weights, 1e-12, 2)
        and within(tied.garbage, 0, tied.num_pdfs)
        and within(tied.blend, 0, 2)
        and tied.blend.any() == bool(tied.garbage.size)
    ):
        raise ValueError("weights and variances must be positive, and all values finite")


def _relative_likelihoods(expanded: Floats, codebook: DiagonalGmm) -> tuple[Floats, Floats]:
    """Return each codeword's likelihood as a share of the frame's best, and the log of that."""
    scores = expanded @ codebook.terms.T
    peak = scores.max(axis=1, keepdims=True)
    scores -= peak
    return np.exp(np.maximum(scores, -40, out=scores), out=scores), peak  # denormals are slow


def _blending(tied: Tied, pdfs: Indices, plain: Callable[[Indices], Scorer]) -> Scorer:
    columns = np.flatnonzero(np.isin(pdfs, tied.garbage))
    if not len(columns):
        return plain(pdfs)
    members = np.flatnonzero(tied.blend)
    both, count = plain(np.concatenate([pdfs, members])), len(pdfs)

    def score(features: Floats) -> Floats:
        loglikes = both(features)
        parts = loglikes[:, count:] + np.log(tied.blend[members])
        peak = parts.max(axis=1, keepdims=True)
        loglikes[:, columns] = peak + np.log(np.exp(parts - peak).sum(axis=1, keepdims=True))
        return loglikes[:, :count].copy()

    return score


def _totals(tied: Tied, occupancy: Occupancy, counts: Doubles, loglike: float) -> Statistics:
    frames = np.bincount(occupancy.pdf, occupancy.weight, tied.num_pdfs).astype(float)
    return {"counts": counts, "frames": frames, "loglike": np.array(loglike)}


def _smoothed(counts: Doubles) -> Floats:
    overall = counts.sum(axis=1, keepdims=True) + 1
    counts = counts + _PRIOR_FRAMES * overall / overall.sum(axis=2, keepdims=True)
    return np.maximum(counts / counts.sum(axis=2, keepdims=True), 1e-9).astype(np.float32)
