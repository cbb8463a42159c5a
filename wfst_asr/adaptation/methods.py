"""Fitting a trained model to one speaker or room, from clips that are held in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from wfst_asr.adaptation.fmllr import entries, speech_only
from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.adaptation.means import map_adapted, mllr_adapted
from wfst_asr.adaptation.speaker import Sample, features_of, fit_frontend, occupancy_of
from wfst_asr.adaptation.vtln import log_spread
from wfst_asr.core.arrays import Doubles, Floats
from wfst_asr.core.phones import SILENCE
from wfst_asr.emissions.base import Occupancy
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.model.model import Model

Method = Literal["fmllr", "mllr", "map"]
_LEAST_FRAMES: dict[Method, int] = {"fmllr": 0, "mllr": 500, "map": 1000}
_DISTRUST = 15  # how many times as much speech a method needs without transcripts
_BLOCK = 16384


def methods_for(speech_frames: int, *, transcribed: bool) -> list[Method]:
    """Return the methods that this much speech can support, in the order to apply them.

    MLLR and MAP can learn a recogniser's own mistakes by heart, so without transcripts they wait.
    """
    worth = speech_frames if transcribed else speech_frames / _DISTRUST
    return [method for method, least in _LEAST_FRAMES.items() if worth >= least]


def adapted(model: Model, samples: Sequence[Sample], methods: Sequence[Method]) -> Model:
    """Return a model with the same tying, and so the same graphs, fitted to one or more clips."""
    gmm, frontend = gaussians_of(model), model.frontend
    if "fmllr" in methods:
        gmm = model.speaker_adapted if isinstance(model.speaker_adapted, DiagonalGmm) else gmm
        frontend = fit_frontend(model, gmm, samples)
    features, occupancy = features_of(samples, frontend), occupancy_of(samples)
    if "mllr" in methods:
        silent = np.isin(gmm.owners, model.pdfs_of_phone(SILENCE))
        gmm = mllr_adapted(gmm, _moments(gmm, features, occupancy), silent)
    if "map" in methods:
        # Rejection compares words with the garbage pdf, so that has to learn the voice as well.
        speech = speech_only(occupancy, model)
        garbage = speech._replace(pdf=np.full_like(speech.pdf, model.garbage_pdf))
        sums = _moments(gmm, features, occupancy) + _moments(gmm, features, garbage)
        gmm = map_adapted(gmm, sums)
    return replace(model, frontend=frontend, emissions=gmm, speaker_adapted=None)


def _moments(gmm: DiagonalGmm, features: Floats, occupancy: Occupancy) -> Doubles:
    """Accumulate a block at a time, since each frame may touch hundreds of garbage Gaussians."""
    blocks = (slice(n, n + _BLOCK) for n in range(0, len(occupancy.frame), _BLOCK))
    parts = (gmm.accumulate(features, entries(occupancy, block))["moments"] for block in blocks)
    return sum(parts, np.zeros(1))


def fit_of(model: Model, samples: Sequence[Sample], original: Model) -> float:
    """Return the mean log-likelihood of a frame, in the feature space of the `original` model."""
    features = features_of(samples, model.frontend)
    loglike = gaussians_of(model).shares(features, occupancy_of(samples)).loglike / len(features)
    return loglike + log_spread(features) - log_spread(features_of(samples, original.frontend))
