"""Training on spectra that are warped to even out the lengths of speakers' vocal tracts."""

from dataclasses import replace

import numpy as np

from wfst_asr.adaptation.gaussians import gaussians_of
from wfst_asr.adaptation.vtln import WARP_FRAMES, estimate_warp
from wfst_asr.model.model import Model
from wfst_asr.training.em import refine
from wfst_asr.training.recipes import Count, Share
from wfst_asr.training.sat import set_transforms_aside, speech_by_speaker
from wfst_asr.training.shard import Shard, normalised
from wfst_asr.training.trainer import Trainer
from wfst_asr.training.triphones import blurring


def vtln(trainer: Trainer, model: Model, *, passes: Count = 6, blur: Share | None = None) -> Model:
    """Give each speaker a warp, and fit `speaker_adapted` to them. A later `sat` keeps them."""

    def warp(index: int, model: Model) -> Model:
        if index in (0, passes // 2):
            trainer.map(_fit_warps, model)
        return model

    adapted = refine(
        trainer, model, passes=passes, before_pass=warp, gather=blurring(trainer, blur)
    )
    set_transforms_aside(trainer)
    return replace(model, speaker_adapted=adapted.emissions)


def _fit_warps(shard: Shard, model: Model) -> None:
    pairs = zip(shard.powers(), shard.clips, strict=True)
    spectra = np.concatenate([normalised(p, model.frontend.norm, c.causal) for p, c in pairs])
    warps = [
        estimate_warp(model.frontend, gaussians_of(model), spectra, speech)
        for speech in speech_by_speaker(shard, model, WARP_FRAMES)
    ]
    shard.write("warps", {"by_speaker": np.array(warps)})
    identity = np.eye(model.frontend.dimension, model.frontend.dimension + 1, dtype=np.float32)
    shard.write("transforms", {"by_speaker": np.tile(identity, (len(warps), 1, 1))})
