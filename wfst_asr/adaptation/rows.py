"""Affine transforms for diagonal Gaussians, whose objective separates into one term a row.

MLLT and fMLLR both maximise `frames * log|det A| + sum_i (w_i k_i - w_i G_i w_i / 2)` over the rows
`w_i` of a matrix whose first D columns are A (Gales 1998, "Maximum likelihood linear
transformations for HMM-based speech recognition").
"""

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats, frozen, offsets_of
from wfst_asr.core.jit import arithmetic_kernel

_BLOCK = 512


def weighted_scatters(vectors: Floats, weights: Floats) -> Doubles:
    """Return (D, E, E) sums of the outer products of (N, E) vectors, under (N, D) weights."""
    size = vectors.shape[1]
    bounds = offsets_of(np.arange(1, size + 1)).tolist()
    packed = np.zeros((bounds[-1], weights.shape[1]))
    for begin in range(0, len(vectors), _BLOCK):
        block = np.ascontiguousarray(vectors[begin : begin + _BLOCK].T)
        products = np.empty((len(packed), block.shape[1]), np.float32)
        for row in range(size):
            np.multiply(block[: row + 1], block[row], out=products[bounds[row] : bounds[row + 1]])
        packed += products @ weights[begin : begin + _BLOCK]
    place = np.zeros((size, size), int)
    place[np.tril_indices(size)] = np.arange(len(packed))
    return packed.T[:, np.maximum(place, place.T)]


@arithmetic_kernel
def _sweep(
    frames: float, centres: Doubles, spreads: Doubles, sweeps: int, rows: Doubles, duals: Doubles
) -> None:
    # `duals` is the transposed inverse of A, so its row i is in proportion to row i's cofactors.
    size, width = rows.shape
    step = np.empty(width)
    for turn in range(sweeps * size):
        i = turn % size
        for j in range(width):
            total = 0.0
            for k in range(size):
                total += spreads[i, j, k] * duals[i, k]
            step[j] = total
        a = b = 0.0
        for k in range(size):
            a += duals[i, k] * step[k]
            b += duals[i, k] * centres[i, k]
        length = (np.sqrt(b * b + 4 * a * frames) - b) / (2 * a)  # the root that keeps det A > 0
        for j in range(width):
            rows[i, j] = centres[i, j] + length * step[j]
        for k in range(size):
            duals[i, k] /= b + length * a
        for other in range(size):
            if other != i:
                overlap = 0.0
                for k in range(size):
                    overlap += rows[i, k] * duals[other, k]
                for k in range(size):
                    duals[other, k] -= overlap * duals[i, k]


def best_rows(frames: float, linear: Doubles, quadratic: Doubles, sweeps: int) -> Doubles:
    """Return the (D, E) matrix reached from the identity by optimising each row in turn.

    `linear` (D, E) holds the k_i, and `quadratic` (D, E, E) the G_i, all positive definite.
    """
    spreads = np.linalg.inv(quadratic)
    centres = np.einsum("ijk,ik->ij", spreads, linear)
    rows, duals = np.eye(*linear.shape), np.eye(len(linear))
    _sweep(float(frames), frozen(centres, float), frozen(spreads, float), sweeps, rows, duals)
    return rows
