"""fMLLR: the affine transform `[A b]` that makes one speaker's features fit a model."""

from dataclasses import dataclass

import numpy as np

from wfst_asr.adaptation.rows import best_rows, weighted_scatters
from wfst_asr.core.arrays import Doubles, Floats, Indices
from wfst_asr.core.phones import SILENCE
from wfst_asr.emissions.base import Occupancy
from wfst_asr.emissions.diagonal import DiagonalGmm, moments
from wfst_asr.features.frontend import apply_affine
from wfst_asr.model.model import Model

PRIOR_FRAMES = 200.0
"""How many frames of speech it takes to move a transform halfway from the identity."""

_SIMPLE_PRIOR = 0.25  # each dimension's own scale and offset are believed sooner
_SWEEPS = 20
_BLOCK = 8192


@dataclass(frozen=True, eq=False)
class FmllrStatistics:
    """Sums over frames, which add with `+`. To forget old frames, multiply by a number below 1.

    Attributes:
        linear, quadratic: (D, D + 1) and (D, D + 1, D + 1), as in `estimate.rows`.
    """

    frames: float
    linear: Doubles
    quadratic: Doubles

    @classmethod
    def empty(cls, dimension: int) -> "FmllrStatistics":
        """Return the statistics of no frames."""
        shape = dimension, dimension + 1
        return cls(0.0, np.zeros(shape), np.zeros((*shape, dimension + 1)))

    def __add__(self, other: "FmllrStatistics") -> "FmllrStatistics":
        return FmllrStatistics(
            self.frames + other.frames, self.linear + other.linear, self.quadratic + other.quadratic
        )

    def __mul__(self, factor: float) -> "FmllrStatistics":
        return FmllrStatistics(self.frames * factor, self.linear * factor, self.quadratic * factor)


def speech_only(occupancy: Occupancy, model: Model) -> Occupancy:
    """Drop silence and garbage, which say little about a speaker."""
    speech = np.ones(model.tree.num_pdfs, bool)
    speech[model.pdfs_of_phone(SILENCE)] = speech[model.garbage_pdf] = False
    return entries(occupancy, speech[occupancy.pdf])


def entries(occupancy: Occupancy, chosen: Indices | slice) -> Occupancy:
    """Return some of an occupancy's entries."""
    return Occupancy(occupancy.frame[chosen], occupancy.pdf[chosen], occupancy.weight[chosen])


def accumulate_fmllr(
    gmm: DiagonalGmm, features: Floats, occupancy: Occupancy, transform: Doubles | None = None
) -> FmllrStatistics:
    """Return the statistics of (T, D) features that no speaker's transform has been applied to.

    An earlier estimate, given as `transform`, only decides which Gaussian each frame belongs to.
    """
    size, total = gmm.dimension, FmllrStatistics.empty(gmm.dimension)
    for begin in range(0, len(occupancy.frame), _BLOCK):
        frames, pdfs, weights = entries(occupancy, slice(begin, begin + _BLOCK))
        vectors, order = features[frames], np.arange(len(frames), dtype=np.int32)
        moved = vectors if transform is None else apply_affine(transform, vectors)
        frame, gaussian, weight, _ = gmm.shares(moved, Occupancy(order, pdfs, weights))
        terms = moments(gmm.terms, gaussian, frame, weight, len(frames))[:, : 2 * size]
        pulls, precisions = np.hsplit(terms.astype(np.float32), 2)
        extended = np.column_stack([vectors, np.ones(len(vectors), np.float32)])
        quadratic = -2 * weighted_scatters(extended, np.ascontiguousarray(precisions))
        total += FmllrStatistics(float(weights.sum()), pulls.T @ extended, quadratic)
    return total


def estimate_fmllr(statistics: FmllrStatistics, *, prior_frames: float = PRIOR_FRAMES) -> Doubles:
    """Return the most probable (D, D + 1) transform under a Gaussian prior around the identity.

    So any amount of speech is safe: none gives the identity, a little mostly scales and shifts
    each dimension, and a minute gives a full matrix.
    """
    frames = statistics.frames
    if frames < 1:
        return np.eye(*statistics.linear.shape)
    linear, quadratic = smoothed(frames, statistics.linear, statistics.quadratic, prior_frames)
    return best_rows(frames, linear, quadratic, _SWEEPS)


def smoothed(
    frames: float, linear: Doubles, quadratic: Doubles, prior_frames: float
) -> tuple[Doubles, Doubles]:
    """Add to an affine transform's statistics a Gaussian prior around the identity."""
    identity = np.eye(*linear.shape)
    stiffness = np.einsum("ijj->ij", quadratic) / frames + 1e-6
    simple = _SIMPLE_PRIOR * min(prior_frames, PRIOR_FRAMES)
    stiffness *= np.where(identity + np.eye(len(identity.T))[-1], simple, prior_frames)
    return linear + stiffness * identity, quadratic + stiffness[..., None] * np.eye(len(identity.T))
