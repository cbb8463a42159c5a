"""Changing how many Gaussians a model has: splitting, and merging into a garbage density."""

from collections.abc import Sequence

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats, Indices, Ints
from wfst_asr.emissions.diagonal import DiagonalGmm, mean_and_variance, moments, with_squares

_FRAMES_PER_GAUSSIAN = 20
_SPLIT_STEP = 0.2  # standard deviations that each half moves, in each dimension


def split(
    gmm: DiagonalGmm, frames: Doubles, total: int, rng: np.random.Generator, *, power: float = 0.3
) -> DiagonalGmm:
    """Split the heaviest Gaussians, each at most once, to come towards `total` of them.

    Pdfs get Gaussians in proportion to `frames ** power`, as far as their data can support.
    """
    claim = frames**power
    supported = frames // _FRAMES_PER_GAUSSIAN
    wanted = np.minimum(np.floor(total * claim / max(claim.sum(), 1e-9) + 0.5), supported)
    extra = np.clip(wanted - gmm.sizes, 0, gmm.sizes).astype(int)
    heaviest_first = np.lexsort((-gmm.weights, gmm.owners))
    rank = np.empty_like(heaviest_first)
    rank[heaviest_first] = np.arange(len(rank)) - gmm.bounds[gmm.owners]
    copies = 1 + (rank < extra[gmm.owners])
    parent = np.repeat(np.arange(len(copies)), copies)
    second = np.flatnonzero(parent[1:] == parent[:-1]) + 1
    means, variances = gmm.means[parent], gmm.variances[parent]
    step = _SPLIT_STEP * np.sqrt(variances[second]) * rng.standard_normal(means[second].shape)
    means[second] += step
    means[second - 1] -= step
    return DiagonalGmm(gmm.sizes + extra, (gmm.weights / copies)[parent], means, variances)


def with_garbage(gmm: DiagonalGmm, pdf: int, priors: Doubles, size: int = 768) -> DiagonalGmm:
    """Replace one pdf by a mixture of at most `size` Gaussians that stands for all speech.

    It is made from the Gaussians of the pdfs, weighted by `priors` (K,), so no audio is needed.
    """
    sums = _merged(gmm, *cluster_gaussians(gmm, pdf, priors, size))
    means, variances = mean_and_variance(sums)
    new = sums[:, -1], means, np.maximum(variances, 1e-8)
    return DiagonalGmm(*spliced(gmm.sizes, pdf, (gmm.weights, gmm.means, gmm.variances), new))


def cluster_gaussians(
    gmm: DiagonalGmm, pdf: int, priors: Doubles, size: int
) -> tuple[Indices, Doubles, Indices]:
    """Cluster the Gaussians outside one pdf by k-means under the Kullback-Leibler divergence.

    Returns those Gaussians, their weights under the pdfs' `priors`, and the cluster of each.
    """
    weights = priors[gmm.owners] * gmm.weights * (gmm.owners != pdf)
    members = np.flatnonzero(weights > 1e-9 * weights.sum())
    weights = weights[members] / weights[members].sum()
    expected = with_squares(gmm.means[members])
    expected[:, gmm.dimension : -1] += gmm.variances[members]
    even_steps = (np.arange(size) + 0.5) / size
    seeds = members[np.unique(np.cumsum(weights).searchsorted(even_steps))]
    means, variances = gmm.means[seeds].astype(float), gmm.variances[seeds].astype(float)
    for _ in range(4):
        terms = DiagonalGmm.single(means, np.maximum(variances, 1e-8)).terms.T
        blocks = np.array_split(expected, 1 + len(expected) // 4096)
        nearest = np.concatenate([(block @ terms).argmax(axis=1) for block in blocks])
        nearest = np.unique(nearest, return_inverse=True)[1]
        means, variances = mean_and_variance(_merged(gmm, members, weights, nearest))
    return members, weights, nearest


def _merged(gmm: DiagonalGmm, members: Indices, weights: Doubles, cluster: Indices) -> Doubles:
    entries = members, cluster, weights.astype(np.float32), int(cluster.max()) + 1
    sums = moments(gmm.means, *entries)
    sums[:, gmm.dimension : -1] += moments(gmm.variances, *entries)[:, : gmm.dimension]
    return sums


def spliced(sizes: Ints, pdf: int, old: Sequence[Floats], new: Sequence[Doubles]) -> list[Indices]:
    """Return the sizes, and then arrays with a row for each Gaussian, with one pdf's replaced."""
    begin, end = sizes[:pdf].sum(), sizes[: pdf + 1].sum()
    rows = (np.concatenate([a[:begin], b, a[end:]]) for a, b in zip(old, new, strict=True))
    return [np.where(np.arange(len(sizes)) == pdf, len(new[0]), sizes), *rows]
