"""Learning the frontend's transform: LDA over spliced cepstra, then MLLT."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from wfst_asr.adaptation.fmllr import entries, speech_only
from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.adaptation.lda import accumulate_lda, accumulate_mllt, estimate_lda, estimate_mllt
from wfst_asr.core.errors import AsrError
from wfst_asr.emissions.base import Statistics
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.frontend import Frontend, cosine_basis
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import aligned_features, occupancy, read_alignment
from wfst_asr.training.em import accumulate, refine, with_transitions
from wfst_asr.training.recipes import Count, Share, Within
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer
from wfst_asr.training.triphones import blurring, usual_gaussians, usual_leaves
from wfst_asr.training.tying import retie

_LDA_FRAMES, _MLLT_FRAMES = 500_000, 100_000  # more than this changes nothing
_MLLT_PASSES = 1, 3, 5
_ACOUSTIC_SCALE = 0.06  # spliced frames overlap so much that each is worth less as evidence


def lda(
    trainer: Trainer,
    model: Model,
    *,
    cepstra: Count = 20,
    splice: int = 5,
    dimension: Count = 40,
    mllt: bool = True,
    denoise: bool = False,
    depth: Annotated[float, Within(10, 120)] = 70.0,
    leaves: Count | None = None,
    gaussians: Count | None = None,
    passes: Count = 12,
    blur: Share | None = None,
) -> Model:
    """Learn features from `splice` frames either side, then tie and train triphones on them."""
    bands, width = model.frontend.filterbank.bands, (2 * splice + 1) * cepstra
    if not (0 < cepstra <= bands and 0 <= splice <= 20 and 0 < dimension <= width):
        problem = f"lda cannot make {dimension} dimensions of {cepstra} cepstra and splice {splice}"
        limits = f"{bands} cepstra, a splice of 20, and (2 * splice + 1) * cepstra dimensions"
        raise AsrError(problem, f"ask for at most {limits}")
    basis, identity = cosine_basis(bands, cepstra), np.eye(width, width + 1)
    spliced = replace(
        model.frontend, basis=basis.astype("f4"), transform=identity.astype("f4"),
        denoise=denoise, depth=float(depth),
    )  # fmt: skip
    statistics = trainer.total(_gather_lda, model, spliced, _stride(trainer, _LDA_FRAMES))
    ones = np.ones((model.tree.num_pdfs, dimension))
    model = replace(
        model, frontend=spliced.followed_by(estimate_lda(statistics, dimension)),
        emissions=DiagonalGmm.single(0 * ones, ones), speaker_adapted=None,
    )  # fmt: skip
    if mllt:  # the tree's questions are judged by diagonal Gaussians too
        fitted = gaussians_of(model).reestimated(trainer.total(accumulate, model))
        model = _rotated(trainer, replace(model, emissions=fitted))
    model = retie(trainer, model, leaves=leaves or usual_leaves(trainer))

    def rotate(index: int, model: Model) -> Model:
        return _rotated(trainer, model) if mllt and index in _MLLT_PASSES else model

    model = refine(
        trainer, model, passes=passes, realign_at=[passes // 2],
        gaussians=gaussians or usual_gaussians(trainer), before_pass=rotate,
        gather=blurring(trainer, blur),
    )  # fmt: skip
    return with_transitions(trainer, model).with_settings(acoustic_scale=_ACOUSTIC_SCALE)


def _stride(trainer: Trainer, frames: int) -> int:
    """Return the step between frames that leaves about this many."""
    return max(1, sum(shard.spans[-1].stop for shard in trainer.shards()) // frames)


def _gather_lda(shard: Shard, model: Model, spliced: Frontend, stride: int) -> Statistics:
    speech = speech_only(occupancy(read_alignment(shard), model), model)
    frames, pdfs, _ = entries(speech, slice(None, None, stride))
    clip = np.searchsorted([span.stop for span in shard.spans], frames, side="right")
    first, last = np.array([(span.start, span.stop - 1) for span in shard.spans])[clip].T
    window = frames[:, None] + np.arange(-spliced.context, spliced.context + 1)
    vectors = shard.cepstra(spliced)[window.clip(first[:, None], last[:, None])]
    return accumulate_lda(vectors.reshape(-1, spliced.dimension), pdfs, model.tree.num_pdfs)


def _rotated(trainer: Trainer, model: Model) -> Model:
    """Return the model after one MLLT update of its features and means."""
    matrix = estimate_mllt(trainer.total(_gather_mllt, model, _stride(trainer, _MLLT_FRAMES)))
    gmm = gaussians_of(model)
    return replace(
        model,
        frontend=model.frontend.followed_by(np.pad(matrix, ((0, 0), (0, 1)))),
        emissions=replace(gmm, means=gmm.means @ matrix.T.astype(np.float32)),
    )


def _gather_mllt(shard: Shard, model: Model, stride: int) -> Statistics:
    features, aligned = aligned_features(shard, model)
    chosen = entries(speech_only(aligned, model), slice(None, None, stride))
    return accumulate_mllt(gaussians_of(model), features, chosen)
