"""One speaker's frontend, from clips whose frames have been given pdfs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.adaptation.fmllr import PRIOR_FRAMES, accumulate_fmllr, estimate_fmllr, speech_only
from wfst_asr.adaptation.vtln import estimate_warp, warped
from wfst_asr.core.arrays import Floats, Ints
from wfst_asr.emissions.base import Occupancy
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.frontend import SPECTRAL, Frontend, repeat_edges
from wfst_asr.features.normalise import normalise
from wfst_asr.model.model import Model


class Sample(NamedTuple):
    """A clip's (T, bands) mel power, and the (T,) pdf of each frame. T is at least 1."""

    power: Floats
    pdfs: Ints


def occupancy_of(samples: Sequence[Sample]) -> Occupancy:
    """Return the occupancy of clips laid end to end."""
    pdfs = np.concatenate([np.empty(0, np.int32), *(sample.pdfs for sample in samples)])
    return Occupancy(np.arange(len(pdfs), dtype=np.int32), pdfs, np.ones(len(pdfs), np.float32))


def features_of(samples: Sequence[Sample], frontend: Frontend) -> Floats:
    """Return the features of one or more clips laid end to end."""
    cepstra, reach = (frontend.cepstra(sample.power).values for sample in samples), frontend.context
    return np.concatenate([frontend.project(repeat_edges(part, reach, reach)) for part in cepstra])


def speech_frames(model: Model, samples: Sequence[Sample]) -> int:
    """Count the frames that are neither silence nor garbage."""
    return len(speech_only(occupancy_of(samples), model).frame)


def fit_frontend(
    model: Model,
    gmm: DiagonalGmm,
    samples: Sequence[Sample],
    *,
    rounds: int = 3,
    prior_frames: float = PRIOR_FRAMES,
) -> Frontend:
    """Return the model's frontend with the warp and the fMLLR that fit the speech to `gmm`."""
    frontend, speech = model.frontend, speech_only(occupancy_of(samples), model)
    if frontend.normalisation in SPECTRAL:
        spectra = np.concatenate([normalise(s.power, frontend.norm).values for s in samples])
        frontend = warped(frontend, estimate_warp(frontend, gmm, spectra, speech))
    features, transform = features_of(samples, frontend), np.eye(gmm.dimension, gmm.dimension + 1)
    for _ in range(rounds):
        statistics = accumulate_fmllr(gmm, features, speech, transform)
        transform = estimate_fmllr(statistics, prior_frames=prior_frames)
    return frontend.followed_by(transform)
