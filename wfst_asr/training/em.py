"""The one expectation-maximisation loop."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from wfst_asr.core.arrays import Doubles
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, phone_of
from wfst_asr.core.progress import track
from wfst_asr.emissions.base import Emissions, Statistics, Trainable
from wfst_asr.emissions.codebooks import Discrete, SemiContinuous, with_blended_garbage
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.emissions.full import FullGmm
from wfst_asr.emissions.resize import split, with_garbage
from wfst_asr.hmm.tree import CENTRE
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import (
    BEGINS,
    NOTHING_ALIGNS,
    STATE,
    aligned_features,
    occupancy,
    read_alignment,
    realign,
)
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

_SETTLING_PASSES = 2  # passes at the end of a stage that split nothing
_SILENCE_CLAIM = 30.0  # silence also has to cover every kind of noise
_NOISY_CLAIM = 10.0  # and distorted copies bring many more kinds
_GARBAGE_MAKERS: dict[type, Callable[[Any, int, Doubles], Emissions]] = {
    DiagonalGmm: with_garbage,
    FullGmm: FullGmm.with_garbage,
    SemiContinuous: with_blended_garbage,
    Discrete: with_blended_garbage,
}


def refine(
    trainer: Trainer,
    model: Model,
    *,
    passes: int,
    realign_at: Collection[int] = (),
    gaussians: int | None = None,
    variance_floor: float = 0.01,
    align: Callable[[Trainer, Model], None] = realign,
    before_pass: Callable[[int, Model], Model] = lambda _, model: model,
    gather: Callable[[Shard, Model], Statistics] | None = None,
    grand_variance: bool = False,
) -> Model:
    """Re-estimate the emissions `passes` times, growing them evenly to `gaussians` if given.

    Each pass, counted from 0, first realigns if it is in `realign_at` and then calls
    `before_pass`, which is where a stage updates its feature transforms. `gather` gives a shard's
    statistics in place of its alignment; if it counts `transitions`, they are updated too.
    """
    for index in track(range(passes), trainer.stage):
        if index in realign_at:
            align(trainer, model)
        model = before_pass(index, model)
        statistics = trainer.total(gather or accumulate, model)
        if not (frames := statistics["frames"]).any():
            raise AsrError(*NOTHING_ALIGNS)
        trainer.record.passes.append((trainer.stage, float(statistics["loglike"] / frames.sum())))
        emissions: Emissions = trainable(model).reestimated(
            statistics, variance_floor=variance_floor
        )
        if grand_variance and isinstance(emissions, DiagonalGmm):
            emissions = emissions.with_grand_variance(statistics["moments"][:, -1])
        if "transitions" in statistics:
            model = _with_counted(model, statistics["transitions"])
        remaining = passes - _SETTLING_PASSES - index
        if gaussians and remaining > 0 and isinstance(emissions, DiagonalGmm):
            size = len(emissions.weights)
            growth = (gaussians / size) ** (1 / max(1.0, 0.7 * remaining))
            claim = _SILENCE_CLAIM * (_NOISY_CLAIM if trainer.copies else 1)
            frames[model.pdfs_of_phone(SILENCE)] *= claim
            emissions = split(emissions, frames, round(size * growth), trainer.rng())
        model = replace(model, emissions=emissions)
    return model


def trainable(model: Model) -> Trainable:
    """Return the model's emissions, or say that this family cannot be re-estimated."""
    if not isinstance(model.emissions, Trainable):
        problem = f"a {model.emissions.family} model cannot be re-estimated this way"
        raise AsrError(problem, "use a Gaussian model, such as en-us")
    return model.emissions


def accumulate(shard: Shard, model: Model) -> Statistics:
    """Return the emission statistics of a shard's latest alignment."""
    return trainable(model).accumulate(*aligned_features(shard, model))


def with_transitions(trainer: Trainer, model: Model) -> Model:
    """Return the model with transition probabilities counted from the latest alignments."""
    return _with_counted(model, trainer.total(_count_transitions, model, copies=False)["counts"])


def no_transitions(model: Model) -> Doubles:
    """Return zero counts, laid out like each phone's transitions and padded to the largest."""
    size = max(map(len, model.topologies)) + 1
    return np.zeros((len(model.topologies), size, size))


def _with_counted(model: Model, counts: Doubles) -> Model:
    topologies = []
    for phone, (topology, padded) in enumerate(zip(model.topologies, counts, strict=True)):
        table = padded[: len(topology) + 1, : len(topology) + 1]
        table[-1, -1] = table[0].sum()  # one exit for each entry
        topologies.append(topology if phone == ANY_SPEECH else topology.reestimated(table))
    return replace(model, topologies=tuple(topologies))


def _count_transitions(shard: Shard, model: Model) -> Statistics:
    alignment = read_alignment(shard)
    alignment = alignment[alignment[:, CENTRE] > 0]
    phone, state = phone_of(alignment[:, CENTRE]), alignment[:, STATE]
    counts = no_transitions(model)
    row = np.where(alignment[:, BEGINS], 0, np.roll(state, 1) + 1)
    np.add.at(counts, (phone, row, state), 1)
    return {"counts": counts}


def pdf_frames(trainer: Trainer, model: Model) -> Doubles:
    """Return how many frames the latest alignments give each pdf."""
    return trainer.total(_count_frames, model)["frames"]


def _count_frames(shard: Shard, model: Model) -> Statistics:
    pdfs = occupancy(read_alignment(shard), model).pdf
    return {"frames": np.bincount(pdfs, minlength=model.tree.num_pdfs).astype(float)}


def with_garbage_density(trainer: Trainer, model: Model) -> Model:
    """Return the model with its garbage pdf made from its speech pdfs."""
    priors = pdf_frames(trainer, model)
    priors[model.pdfs_of_phone(SILENCE)] = 0
    if not priors.any():
        raise AsrError(*NOTHING_ALIGNS)

    def filled(emissions: Any) -> Any:
        make = _GARBAGE_MAKERS.get(type(emissions))
        return make(emissions, model.garbage_pdf, priors) if make else emissions

    return replace(
        model, emissions=filled(model.emissions), speaker_adapted=filled(model.speaker_adapted)
    )
