"""Moving Gaussians' means towards one speaker: together by MLLR, or one by one by MAP."""

from dataclasses import replace

import numpy as np

from wfst_asr.adaptation.fmllr import smoothed
from wfst_asr.adaptation.rows import weighted_scatters
from wfst_asr.core.arrays import Bools, Doubles, Indices
from wfst_asr.emissions.diagonal import DiagonalGmm


def map_adapted(gmm: DiagonalGmm, sums: Doubles, *, prior_frames: float = 10.0) -> DiagonalGmm:
    """Return the most probable means, given `moments` and `prior_frames` frames at each old one."""
    means = (sums[:, : gmm.dimension] + prior_frames * gmm.means) / (sums[:, -1:] + prior_frames)
    return replace(gmm, means=means.astype(np.float32))


def mllr_adapted(
    gmm: DiagonalGmm,
    sums: Doubles,
    silent: Bools,
    *,
    class_frames: float = 700.0,
    prior_frames: float = 200.0,
) -> DiagonalGmm:
    """Move the means by an affine transform for each regression class, given their `moments`.

    The classes form a tree: the Gaussians marked `silent` and the rest, each halved by nearness
    for as long as a half has `class_frames` frames. Each class refines its parent's transform,
    so a Gaussian that heard nothing still moves with its neighbours.
    """
    means, counts = np.array(gmm.means), sums[:, -1]
    positions = gmm.means / np.sqrt(gmm.variances.mean(axis=0))
    classes = [np.flatnonzero(silent), np.flatnonzero(~silent)]
    while classes:
        members = classes.pop()
        seen = members[counts[members] > 0]
        if (frames := counts[seen].sum()) < 1:
            continue
        extended = np.column_stack([means[seen], np.ones(len(seen), np.float32)])
        precisions = 1 / gmm.variances[seen]
        linear = (sums[seen, : gmm.dimension] * precisions).T @ extended
        quadratic = weighted_scatters(extended, (counts[seen, None] * precisions).astype("f4"))
        linear, quadratic = smoothed(frames, linear, quadratic, prior_frames)
        transform = np.linalg.solve(quadratic, linear[..., None])[..., 0]
        means[members] = means[members] @ transform[:, :-1].T + transform[:, -1]
        halves = _halves(positions, members)
        classes += [half for half in halves if counts[half].sum() >= class_frames]
    return replace(gmm, means=means)


def _halves(positions: Doubles, members: Indices) -> list[Indices]:
    """Cut a class across its principal axis; return nothing if it cannot be cut."""
    centred = positions[members] - positions[members].mean(axis=0)
    side = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    return [members[side], members[~side]] if 0 < side.sum() < len(side) else []
