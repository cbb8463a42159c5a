"""Tied triphones, and how large a model the data can support."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wfst_asr.core.arrays import Ints
from wfst_asr.core.phones import Position, position_of
from wfst_asr.emissions.base import Statistics
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import occupancy, read_alignment
from wfst_asr.training.em import refine, trainable, with_transitions
from wfst_asr.training.recipes import Count, Share
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer
from wfst_asr.training.tying import Context, Sharing, retie


def usual_leaves(trainer: Trainer) -> int:
    """Return how many tied states suit the corpus: 1,900 for five hours."""
    return min(round(0.085 * trainer.frames**0.695), 6000)


def usual_gaussians(trainer: Trainer) -> int:
    """Return how many Gaussians suit the corpus: 20,000 for five hours."""
    return min(round(0.023 * trainer.frames**0.95), 100_000)


def blurring(trainer: Trainer, blur: float | None) -> Callable[[Shard, Model], Statistics]:
    """Return what accumulates `blurred` alignments; by default the more, the smaller the corpus."""
    return partial(_accumulate, min(0.4, (1.6e5 / trainer.frames) ** 2) if blur is None else blur)


def blurred(alignment: Ints, share: float, rng: np.random.Generator) -> Ints:
    """Give a share of the frames at the edges of words a neighbour from some other word's edge.

    A small corpus has few pairs of words, and a tree fitted to them sends a new pair to a state
    that has never heard the like. This way each state also hears what might be sent to it.
    """
    table, position = np.array(alignment), position_of(alignment[:, CENTRE])
    for side, edge in (LEFT, Position.BEGIN), (RIGHT, Position.END):
        outer = (position == edge) | (position == Position.SINGLE)
        frames = np.flatnonzero(outer & (alignment[:, CENTRE] > 0))
        chosen = frames[rng.random(len(frames)) < share]
        table[chosen, side] = alignment[rng.choice(frames, len(chosen)), side]
    return table


def _accumulate(share: float, shard: Shard, model: Model) -> Statistics:
    alignment = blurred(read_alignment(shard), share, np.random.default_rng(shard.step))
    return trainable(model).accumulate(shard.features(model.frontend), occupancy(alignment, model))


def triphones(
    trainer: Trainer,
    model: Model,
    *,
    leaves: Count | None = None,
    gaussians: Count | None = None,
    passes: Count = 12,
    context: Context = "triphone",
    sharing: Sharing = "state",
    silence_in_context: bool = False,
    blur: Share | None = None,
) -> Model:
    """Tie states in context with a decision tree, then grow their mixtures."""
    model = retie(
        trainer, model, leaves=leaves or usual_leaves(trainer), context=context, sharing=sharing,
        silence_in_context=silence_in_context,
    )  # fmt: skip
    model = refine(
        trainer, model, passes=passes, realign_at=(passes // 4, 3 * passes // 4),
        gaussians=gaussians or usual_gaussians(trainer), gather=blurring(trainer, blur),
    )  # fmt: skip
    return with_transitions(trainer, model)
