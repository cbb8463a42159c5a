"""Mixtures of Gaussians with full covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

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
from wfst_asr.emissions.base import Occupancy, Scorer, Statistics
from wfst_asr.emissions.diagonal import FEWEST_FRAMES, DiagonalGmm, mixture_weights
from wfst_asr.emissions.mixing import mixture_scorer
from wfst_asr.emissions.resize import cluster_gaussians, spliced

_BLOCK_ENTRIES = 512
_GARBAGE_SIZE = 128
_SHRINKAGE = 100.0  # frames at which correlations are half believed
_MOST_TRUST = 0.999  # so that collinear data still give a positive definite matrix


def with_products(features: Floats) -> Floats:
    """Return, for each row, the lower triangle of the outer product of `[x, 1]` with itself."""
    extended = np.vstack([features.T, np.ones((1, len(features)), np.float32)])
    rows, columns = np.tril_indices(len(extended))
    return (extended[rows] * extended[columns]).T


def _packed(matrices: Doubles) -> Doubles:
    return matrices[:, *np.tril_indices(matrices.shape[1])]


def _unpacked(triangles: Doubles | Floats, size: int) -> Doubles:
    rows, columns = np.tril_indices(size)
    matrices = np.empty((len(triangles), size, size))
    matrices[:, rows, columns] = matrices[:, columns, rows] = triangles
    return matrices


def _outer(vectors: Doubles | Floats) -> Doubles:
    return vectors[:, :, None].astype(float) * vectors[:, None, :]


@dataclass(frozen=True, eq=False)
class FullGmm:
    """K mixtures over G Gaussians in D dimensions, stored pdf after pdf.

    Attributes:
        sizes: (K,) Gaussians in each pdf, at least 1.
        weights: (G,) positive, summing to 1 within each pdf.
        means: (G, D).
        covariances: (G, D(D + 1) / 2) lower triangles, row by row, of positive definite matrices.
    """

    family: ClassVar[str] = "full"
    sizes: Ints
    weights: Floats
    means: Floats
    covariances: Floats

    def __post_init__(self) -> None:
        freeze_fields(self, sizes=np.int32, weights=np.float32)
        freeze_fields(self, means=np.float32, covariances=np.float32)
        if self.means.ndim != 2 or self.covariances.shape != (
            len(self.means),
            self.dimension * (self.dimension + 1) // 2,
        ):
            raise ValueError("each mean needs the lower triangle of a covariance")
        self.diagonal()  # checks everything but the correlations
        if not (within(self.covariances, -1e12, 1e12) and within(self.terms, -1e20, 1e20)):
            raise ValueError("covariances must be finite and positive definite")

    @classmethod
    def of(cls, gmm: DiagonalGmm) -> "FullGmm":
        """Return the same densities, with room for correlations."""
        covariances = gmm.variances[:, :, None] * np.eye(gmm.dimension)
        return cls(gmm.sizes, gmm.weights, gmm.means, np.asarray(_packed(covariances)))

    def diagonal(self) -> DiagonalGmm:
        """Return these densities without their correlations."""
        corners = np.cumsum(np.arange(self.dimension) + 1) - 1
        return DiagonalGmm(self.sizes, self.weights, self.means, self.covariances[:, corners])

    @property
    def num_pdfs(self) -> int:
        return len(self.sizes)

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def bounds(self) -> Indices:
        """(K + 1,) where each pdf's Gaussians begin."""
        return offsets_of(self.sizes)

    @cached_property
    def terms(self) -> Floats:
        """Rows whose product with `with_products` is a weighted log-likelihood."""
        size = self.dimension
        roots = np.linalg.cholesky(_unpacked(self.covariances, size))
        whitening = np.linalg.inv(roots)
        affine = np.concatenate([whitening, -whitening @ self.means[:, :, None]], axis=2)
        # An entry below the diagonal stands for its mirror image too.
        terms = _packed(affine.swapaxes(1, 2) @ affine * (0.5 * np.eye(size + 1) - 1))
        terms[:, -1] += np.log(self.weights) - 0.5 * size * np.log(2 * np.pi)
        terms[:, -1] -= np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return frozen(terms.clip(-1e30, 1e30), np.float32)

    def scorer(self, pdfs: Indices) -> Scorer:
        """Return a function from (T, D) features to the (T, len(pdfs)) log-likelihoods."""
        return mixture_scorer(self.terms, self.sizes[pdfs], with_products, self.bounds[pdfs])

    def accumulate(self, features: Floats, occupancy: Occupancy) -> Statistics:
        """Return each Gaussian's sum of `products`, each pdf's `frames` and the total `loglike`."""
        products, loglike = np.zeros(self.terms.shape), 0.0
        order = np.argsort(occupancy.pdf, kind="stable")
        starts = offsets_of(np.bincount(occupancy.pdf, minlength=self.num_pdfs)).tolist()
        for pdf in range(self.num_pdfs):
            own = slice(*self.bounds[pdf : pdf + 2])
            for begin in range(starts[pdf], starts[pdf + 1], _BLOCK_ENTRIES):
                entries = order[begin : min(begin + _BLOCK_ENTRIES, starts[pdf + 1])]
                expanded = with_products(features[occupancy.frame[entries]])
                scores = self.terms[own] @ expanded.T
                peak, weights = scores.max(axis=0), occupancy.weight[entries]
                shares = np.exp(np.maximum(scores - peak, -30))
                total = shares.sum(axis=0)
                products[own] += shares * (weights / total) @ expanded
                loglike += float(weights @ (peak + np.log(total)))
        frames = np.bincount(occupancy.pdf, occupancy.weight, self.num_pdfs).astype(float)
        return {"products": products, "frames": frames, "loglike": np.array(loglike)}

    def reestimated(self, statistics: Statistics, *, variance_floor: float = 0.01) -> "FullGmm":
        """Return the update, with correlations shrunk towards zero where a Gaussian has few frames.

        No variance falls below `variance_floor` times that of all the data.
        """
        products, size = statistics["products"], self.dimension
        counts = products[:, -1]
        averages = _unpacked(np.vstack([products, products.sum(axis=0)]), size + 1)
        averages /= np.maximum(averages[:, -1:, -1:], 1e-10)
        means = averages[:, -1, :-1]
        covariances = averages[:, :-1, :-1] - _outer(means)
        variances = covariances.diagonal(axis1=1, axis2=2)
        floored = np.maximum(variances[:-1], np.maximum(variance_floor * variances[-1], 1e-8))
        trust = np.minimum(counts / (counts + _SHRINKAGE), _MOST_TRUST)
        covariances = covariances[:-1] * trust[:, None, None]
        covariances[:, range(size), range(size)] = floored
        seen = (counts >= FEWEST_FRAMES)[:, None]
        return FullGmm(
            self.sizes,
            mixture_weights(counts, self.weights, self.sizes),
            np.where(seen, means[:-1], self.means),
            np.where(seen, _packed(covariances), self.covariances),
        )

    def with_garbage(self, pdf: int, priors: Doubles) -> "FullGmm":
        """Replace one pdf by a mixture that stands for all the pdfs, weighted by `priors` (K,)."""
        members, weights, nearest = cluster_gaussians(self.diagonal(), pdf, priors, _GARBAGE_SIZE)
        shares = np.zeros((nearest.max() + 1, len(members)))
        shares[nearest, np.arange(len(members))] = weights
        totals = shares.sum(axis=1)
        shares /= totals[:, None]
        means = shares @ self.means[members].astype(float)
        squares = shares @ (self.covariances[members] + _packed(_outer(self.means[members])))
        new = totals, means, squares - _packed(_outer(means))
        return FullGmm(*spliced(self.sizes, pdf, (self.weights, self.means, self.covariances), new))
