"""Changing how many Gaussians a model has: splitting, and merging into a garbage density."""

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices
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

    The Gaussians of the pdfs, weighted by `priors` (K,), are clustered by k-means under the
    Kullback-Leibler divergence, so that no audio is needed.
    """
    members = np.flatnonzero((priors[gmm.owners] > 0) & (gmm.owners != pdf))
    weights = (priors[gmm.owners] * gmm.weights)[members]
    weights /= weights.sum()
    expected = with_squares(gmm.means[members])
    expected[:, gmm.dimension : -1] += gmm.variances[members]
    even_steps = (np.arange(size) + 0.5) / size
    seeds = members[np.unique(np.cumsum(weights).searchsorted(even_steps))]
    means, variances = gmm.means[seeds].astype(float), gmm.variances[seeds].astype(float)
    for _ in range(4):
        terms = DiagonalGmm.single(means, variances).terms.T
        blocks = np.array_split(expected, 1 + len(expected) // 4096)
        nearest = np.concatenate([(block @ terms).argmax(axis=1) for block in blocks])
        sums = moments(gmm.means, members, nearest, weights, len(means))
        spread = moments(gmm.variances, members, nearest, weights, len(means))
        sums[:, gmm.dimension : -1] += spread[:, : gmm.dimension]
        sums = sums[sums[:, -1] > 1e-9]
        means, variances = mean_and_variance(sums)
    begin, end = gmm.bounds[pdf : pdf + 2]

    def spliced(old: Indices, new: Indices) -> Indices:
        return np.concatenate([old[:begin], new, old[end:]])

    return DiagonalGmm(
        np.where(np.arange(gmm.num_pdfs) == pdf, len(sums), gmm.sizes),
        spliced(gmm.weights, sums[:, -1]),
        spliced(gmm.means, means),
        spliced(gmm.variances, np.maximum(variances, 1e-8)),
    )
