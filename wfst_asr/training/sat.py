"""Speaker-adaptive training: densities for features that have been through each speaker's fMLLR."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from wfst_asr.adaptation.fmllr import accumulate_fmllr, entries, estimate_fmllr, speech_only
from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.core.arrays import Indices
from wfst_asr.emissions.base import Occupancy, Statistics
from wfst_asr.emissions.diagonal import moments
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import aligned_features, occupancy, read_alignment
from wfst_asr.training.em import refine, with_transitions
from wfst_asr.training.recipes import Count, Share
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer
from wfst_asr.training.triphones import blurring, usual_gaussians, usual_leaves
from wfst_asr.training.tying import retie

_SPEAKER_FRAMES = 12_000  # more than this hardly changes a transform
_TRANSFORM_PASSES = 2, 5
_INDEPENDENT_PASSES = 4


def sat(
    trainer: Trainer,
    model: Model,
    *,
    leaves: Count | None = None,
    gaussians: Count | None = None,
    passes: Count = 12,
    blur: Share | None = None,
) -> Model:
    """Tie and train triphones on transformed features, then unadapted ones on the same tree."""

    def transform(index: int, model: Model) -> Model:
        if index in _TRANSFORM_PASSES:
            trainer.map(_fit_speakers, model)
        return model

    trainer.map(_fit_speakers, replace(model, emissions=model.speaker_adapted or model.emissions))
    model = retie(trainer, model, leaves=leaves or usual_leaves(trainer))
    gather = blurring(trainer, blur)
    adapted = refine(
        trainer, model, passes=passes, realign_at=[passes // 2],
        gaussians=gaussians or usual_gaussians(trainer), before_pass=transform, gather=gather,
    )  # fmt: skip
    plain = gaussians_of(adapted).reestimated(trainer.total(_accumulate_plain, adapted))
    set_transforms_aside(trainer)
    model = replace(adapted, emissions=plain)
    model = refine(trainer, model, passes=_INDEPENDENT_PASSES, gather=gather)
    return with_transitions(trainer, replace(model, speaker_adapted=adapted.emissions))


@contextmanager
def speaker_space(trainer: Trainer) -> Iterator[None]:
    """Within this block, shards give the features that suit `model.speaker_adapted`."""
    trainer.map(_restore)
    yield
    set_transforms_aside(trainer)


def set_transforms_aside(trainer: Trainer) -> None:
    """Make shards give plain features again, as every stage expects to find them."""
    trainer.map(_set_aside)


def _set_aside(shard: Shard) -> None:
    shard.write("idle_transforms", shard.read("transforms"))
    shard.write("transforms", {})


def _restore(shard: Shard) -> None:
    shard.write("transforms", shard.read("idle_transforms"))


def speech_by_speaker(shard: Shard, model: Model, most: int) -> Iterator[Occupancy]:
    """Yield at most `most` aligned frames of speech for each of the shard's speakers."""
    speech = speech_only(occupancy(read_alignment(shard), model), model)
    owners: Indices = np.repeat(shard.speakers, [c.frames for c in shard.clips])[speech.frame]
    counts = np.bincount(owners, minlength=shard.speakers.max() + 1)
    for own in np.split(np.argsort(owners, kind="stable"), np.cumsum(counts)[:-1]):
        yield entries(speech, own[:: 1 + len(own) // most])


def _fit_speakers(shard: Shard, model: Model) -> None:
    gmm, features = gaussians_of(model), shard.warped_features(model.frontend)
    earlier = shard.read("transforms").get("by_speaker")
    transforms = [
        estimate_fmllr(
            accumulate_fmllr(gmm, features, speech, None if earlier is None else earlier[speaker])
        )
        for speaker, speech in enumerate(speech_by_speaker(shard, model, _SPEAKER_FRAMES))
    ]
    shard.write("transforms", {"by_speaker": np.array(transforms, np.float32)})


def _accumulate_plain(shard: Shard, model: Model) -> Statistics:
    """Sum untransformed features, in the shares that the transformed ones give each Gaussian."""
    gmm = gaussians_of(model)
    shares = gmm.shares(*aligned_features(shard, model))
    return {"moments": moments(shard.plain_features(model.frontend), *shares[:3], len(gmm.weights))}
