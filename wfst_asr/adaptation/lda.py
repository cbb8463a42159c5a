"""LDA, which keeps the directions that tell classes apart, and MLLT, which decorrelates them."""

import numpy as np

from wfst_asr.adaptation.rows import best_rows, weighted_scatters
from wfst_asr.core.arrays import Doubles, Floats, Indices
from wfst_asr.emissions.base import Occupancy, Statistics
from wfst_asr.emissions.diagonal import DiagonalGmm, moments

_RIDGE = 1e-6  # keeps scatters invertible when a dimension is constant or data are few
_SWEEPS = 100


def accumulate_lda(vectors: Floats, classes: Indices, num_classes: int) -> Statistics:
    """Return the statistics of (N, E) vectors, each of one class."""
    size, rows = vectors.shape[1], np.arange(len(vectors))
    sums = moments(vectors, rows, classes, np.ones(len(rows), np.float32), num_classes)
    precise = vectors.astype(float)
    return {"counts": sums[:, -1], "sums": sums[:, :size], "scatter": precise.T @ precise}


def estimate_lda(statistics: Statistics, dimension: int) -> Doubles:
    """Return the `[A b]` whose output has zero mean and unit covariance within classes."""
    counts, sums = statistics["counts"], statistics["sums"]
    frames = max(counts.sum(), 1)
    mean = sums.sum(axis=0) / frames
    explained = (sums.T / np.maximum(counts, 1e-10)) @ sums / frames
    inside = _ridged(statistics["scatter"] / frames - explained)
    whiten = np.linalg.inv(np.linalg.cholesky(inside))
    _, directions = np.linalg.eigh(whiten @ (explained - np.outer(mean, mean)) @ whiten.T)
    matrix = directions[:, ::-1][:, :dimension].T @ whiten
    return np.column_stack([matrix, -matrix @ mean])


def accumulate_mllt(gmm: DiagonalGmm, features: Floats, occupancy: Occupancy) -> Statistics:
    """Return the scatter of frames about their Gaussians, weighted by each precision in turn."""
    frame, gaussian, weight, _ = gmm.shares(features, occupancy)
    residuals = features[frame] - gmm.means[gaussian]
    scatters = weighted_scatters(residuals, weight[:, None] / gmm.variances[gaussian])
    return {"scatters": scatters, "frames": weight.sum(dtype=np.float64)[None]}


def estimate_mllt(statistics: Statistics) -> Doubles:
    """Return the (D, D) matrix, for features and means, that best suits diagonal variances."""
    scatters, frames = statistics["scatters"], float(statistics["frames"][0])
    size = len(scatters)
    if frames < 10 * size:
        return np.eye(size)
    return best_rows(frames, np.zeros((size, size)), _ridged(scatters), _SWEEPS)


def _ridged(scatters: Doubles) -> Doubles:
    return scatters + _RIDGE * max(scatters.max(), 1.0) * np.eye(scatters.shape[-1])
