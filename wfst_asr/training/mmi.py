"""Maximum mutual information, plain and boosted, from lattices."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.adaptation.mmi import extended_baum_welch
from wfst_asr.core.arrays import Bools, Doubles
from wfst_asr.core.errors import AsrError
from wfst_asr.core.progress import track
from wfst_asr.emissions.base import Emissions, Occupancy, Statistics
from wfst_asr.hmm.tree import SLOT
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning
from wfst_asr.training.alignment import read_alignment
from wfst_asr.training.denominators import DenominatorLattices, store_rivals, unigram_graph
from wfst_asr.training.recipes import Count, Within
from wfst_asr.training.sat import speaker_space
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

_SCALE = 0.07
_PRUNING = Pruning(_SCALE, beam=10.0, max_active=800, lattice_beam=5.0)
_NEGLIGIBLE = 0.005


def mmi(
    trainer: Trainer,
    model: Model,
    *,
    passes: Count = 4,
    boost: float = 0.1,
    smoothing: float = 100.0,
    fraction: Annotated[float, Within(0.001, 1)] = 1.0,
) -> Model:
    """Train both sets of densities to tell what was said from its rivals under a unigram.

    Args:
        boost: The head start of a rival for each frame that it gets wrong; 0 is plain MMI.
        smoothing: Frames of I-smoothing for each Gaussian.
        fraction: The share of the clips, copies among them, to learn from.
    """
    gaussians_of(model)
    trainer.map(store_rivals, model, unigram_graph(trainer, model), _PRUNING, fraction)

    def trained(emissions: Emissions) -> Emissions:
        gmm = prior = gaussians_of(replace(model, emissions=emissions))
        for _ in track(range(passes), trainer.stage):
            sums = trainer.total(_accumulate, replace(model, emissions=gmm), boost)
            if not sums.get("frames"):
                raise AsrError("mmi has no clips to learn from", "give it a larger fraction")
            trainer.record.passes.append((trainer.stage, float(sums["score"] / sums["frames"])))
            gmm = extended_baum_welch(gmm, sums["right"], sums["wrong"], prior, smoothing)
        return gmm

    model = replace(model, emissions=trained(model.emissions))
    if model.speaker_adapted is not None:
        with speaker_space(trainer):
            model = replace(model, speaker_adapted=trained(model.speaker_adapted))
    trainer.map(Shard.write, "rivals", {})
    return model


def _accumulate(shard: Shard, model: Model, boost: float) -> Statistics:
    """Return the moments of numerator and denominator, less what they have in common.

    `score` is the log posterior of each frame's aligned pdf, summed over `frames` frames.
    """
    if not (arrays := shard.read("rivals")):
        return {}
    rivals, gmm, features = (
        DenominatorLattices(**arrays),
        gaussians_of(model),
        shard.features(model.frontend),
    )
    said = model.tree.lookup(read_alignment(shard)[:, : SLOT + 1])
    right = said[rivals.frame] == rivals.pdf
    posteriors = rivals.posteriors(boost * right - _SCALE * rivals.loglikes(gmm, features))
    # A frame whose pdf the lattice lacks is a search error or a wrong transcript, and is left out.
    usable = np.zeros(len(features), bool)
    usable[rivals.frame[right]] = True
    weights = np.where(right, 1 - posteriors, posteriors).astype(np.float32)
    weighty = usable[rivals.frame] & (weights > _NEGLIGIBLE)

    def moments(chosen: Bools) -> Doubles:
        occupancy = Occupancy(rivals.frame[chosen], rivals.pdf[chosen], weights[chosen])
        return gmm.accumulate(features, occupancy)["moments"]

    return {
        "right": moments(weighty & right),
        "wrong": moments(weighty & ~right),
        "score": np.log(posteriors[right] + 1e-6).sum(),
        "frames": np.array(right.sum()),
    }
