"""Stages that keep the tying: more passes, or another kind of emission density."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from wfst_asr.adaptation.fmllr import entries, speech_only
from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.base import Emissions, Statistics
from wfst_asr.emissions.codebooks import Discrete, SemiContinuous, k_means, stream_bounds
from wfst_asr.emissions.full import FullGmm
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import aligned_features, realign
from wfst_asr.training.em import refine, with_transitions
from wfst_asr.training.expectation import Estimation, gatherer
from wfst_asr.training.recipes import Count, Share, Within
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

Codewords = Annotated[int, Within(1, 4096)]
_MARGIN_FRAMES = 4000
_FRAMES_PER_CODEWORD = 10, 150  # the fewest that justify one, and the most that k-means needs


def reestimate(
    trainer: Trainer,
    model: Model,
    *,
    estimation: Estimation = "viterbi",
    passes: Count = 4,
    gaussians: Count | None = None,
    variance_floor: Share = 0.01,
    grand_variance: bool = False,
) -> Model:
    """Train the model further, growing diagonal mixtures to `gaussians` in all if that is given."""
    if gaussians or grand_variance:
        gaussians_of(model)  # refuses other families
    soft = estimation == "baum-welch"
    model = refine(
        trainer, model, passes=passes, realign_at=() if soft else range(0, passes, 2),
        gaussians=gaussians, variance_floor=variance_floor, grand_variance=grand_variance,
        gather=gatherer(estimation),
    )  # fmt: skip
    if not soft:
        return with_transitions(trainer, model)
    realign(trainer, model)
    return model


def full_covariance(
    trainer: Trainer, model: Model, *, passes: Count = 4, variance_floor: Share = 0.01
) -> Model:
    """Give each Gaussian a full covariance matrix."""
    return _converted(trainer, model, FullGmm.of(gaussians_of(model)), passes, variance_floor)


def semi_continuous(
    trainer: Trainer,
    model: Model,
    *,
    codewords: Codewords = 256,
    streams: Count = 3,
    passes: Count = 4,
    variance_floor: Share = 0.01,
) -> Model:
    """Let all states mix the same `codewords` Gaussians, in each of the features' `streams`."""
    tied = _codebook(trainer, model, codewords, streams)
    return _converted(trainer, model, tied, passes, variance_floor)


def discrete(
    trainer: Trainer,
    model: Model,
    *,
    codewords: Codewords = 256,
    streams: Count = 3,
    passes: Count = 2,
) -> Model:
    """Quantise each of the features' `streams`, and give states a probability for each codeword."""
    tied = _codebook(trainer, model, codewords, streams)
    spread = (tied.means.var(axis=0) + tied.variances.mean(axis=0)).astype(np.float32)
    return _converted(
        trainer, model, Discrete(tied.bounds, tied.means, spread, tied.weights), passes
    )


def _converted(
    trainer: Trainer, model: Model, emissions: Emissions, passes: int, variance_floor: float = 0.01
) -> Model:
    """Fit new emissions to the old model's alignment, and in the last pass to their own."""
    before = _sharpness(trainer, model)
    model = refine(
        trainer, replace(model, emissions=emissions, speaker_adapted=None), passes=passes,
        realign_at=[passes - 1] if passes > 1 else [], variance_floor=variance_floor,
    )  # fmt: skip
    # Shared codewords tell states apart by narrower margins, against which words cost too much.
    scale = model.settings.acoustic_scale * max(before / _sharpness(trainer, model), 1)
    return model.with_settings(acoustic_scale=round(scale, 4))


def _sharpness(trainer: Trainer, model: Model) -> float:
    """Return how far, on average, an aligned frame's score stands above the median pdf's."""
    sums = trainer.total(_margins, model, 1 + trainer.frames // _MARGIN_FRAMES, copies=False)
    return max(float(sums["margin"]) / max(float(sums["frames"]), 1.0), 1.0)


def _margins(shard: Shard, model: Model, stride: int) -> Statistics:
    features, aligned = aligned_features(shard, model)
    frames, pdfs, _ = entries(speech_only(aligned, model), slice(None, None, stride))
    scores = model.emissions.scorer(np.arange(model.tree.num_pdfs))(features[frames])
    margins = scores[np.arange(len(pdfs)), pdfs] - np.median(scores, axis=1)
    return {"margin": np.array(margins.sum(dtype=float)), "frames": np.array(float(len(pdfs)))}


def _codebook(trainer: Trainer, model: Model, size: int, streams: int) -> SemiContinuous:
    """Return densities that use all of a fresh codebook evenly."""
    fewest, most = _FRAMES_PER_CODEWORD
    total = sum(shard.spans[-1].stop for shard in trainer.shards())
    frames = np.concatenate(trainer.map(_sample, model, max(1, total // (most * size))))
    size = min(size, 1 + len(frames) // fewest)
    bounds = stream_bounds(model.frontend.dimension, streams)
    means, variances = k_means(frames, bounds, size, trainer.rng())
    weights = np.full((len(bounds) - 1, model.tree.num_pdfs, size), 1 / size, np.float32)
    return SemiContinuous(bounds, means.astype("f4"), variances.astype("f4"), weights)


def _sample(shard: Shard, model: Model, stride: int) -> Floats:
    return shard.features(model.frontend)[::stride].copy()
