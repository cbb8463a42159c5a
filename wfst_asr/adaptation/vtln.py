"""VTLN: the stretch of the frequency axis under which a speaker best fits a model."""

from dataclasses import replace

import numpy as np

from wfst_asr.adaptation.fmllr import entries
from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.base import Occupancy
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.frontend import Frontend, apply_affine
from wfst_asr.features.warp import warp_matrix

WARP_FRAMES = 1500
"""More frames of speech than this hardly change the choice of a warp."""

_FACTORS = np.round(np.arange(0.82, 1.19, 0.03), 2)
_FEWEST_FRAMES = 150


def warped(frontend: Frontend, factor: float) -> Frontend:
    """Return the frontend that hears each frequency f at `factor * f`."""
    return replace(frontend, basis=warp_matrix(frontend.filterbank, factor) @ frontend.basis)


def log_spread(features: Floats) -> float:
    """Return the log volume that features fill. A transform adds its log Jacobian to it."""
    centred = features - features.mean(axis=0, dtype=np.float64)
    covariance = centred.T @ centred / len(features) + 1e-6 * np.eye(features.shape[1])
    return float(np.linalg.slogdet(covariance).logabsdet) / 2


def estimate_warp(
    frontend: Frontend, gmm: DiagonalGmm, spectra: Floats, occupancy: Occupancy
) -> float:
    """Return the likeliest factor, or 1 if the occupancy holds too little speech.

    `spectra` (T, bands) are normalised log powers, of one clip or of several end to end.
    """
    step = 1 + len(occupancy.frame) // WARP_FRAMES
    frames, pdfs, weights = entries(occupancy, slice(None, None, step))
    if len(frames) < _FEWEST_FRAMES:
        return 1.0
    window = frames[:, None] + np.arange(-frontend.context, frontend.context + 1)
    windows = spectra.take(window.ravel(), axis=0, mode="clip")
    sample = Occupancy(np.arange(len(frames), dtype=np.int32), pdfs, weights)

    def loglike(factor: float) -> float:
        spliced = (windows @ warped(frontend, factor).basis).reshape(len(frames), -1)
        features = apply_affine(frontend.transform, spliced)
        # Without the Jacobian, the warp that blurs most would win.
        return gmm.shares(features, sample).loglike / weights.sum() + log_spread(features)

    return float(max(_FACTORS, key=loglike))
