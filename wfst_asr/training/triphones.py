"""Tied triphones, and how large a model the data can support."""

from wfst_asr.model.model import Model
from wfst_asr.training.em import refine, with_transitions
from wfst_asr.training.trainer import Trainer
from wfst_asr.training.tying import Context, Sharing, retie


def usual_leaves(trainer: Trainer) -> int:
    """Return how many tied states suit the corpus: 1,900 for five hours."""
    return min(round(0.085 * trainer.frames**0.695), 6000)


def usual_gaussians(trainer: Trainer) -> int:
    """Return how many Gaussians suit the corpus: 16,000 for five hours."""
    return min(round(0.09 * trainer.frames**0.84), 100_000)


def triphones(
    trainer: Trainer,
    model: Model,
    *,
    leaves: int | None = None,
    gaussians: int | None = None,
    passes: int = 12,
    context: Context = "triphone",
    sharing: Sharing = "state",
    silence_in_context: bool = False,
) -> Model:
    """Tie states in context with a decision tree, then grow their mixtures."""
    model = retie(
        trainer, model, leaves=leaves or usual_leaves(trainer), context=context, sharing=sharing,
        silence_in_context=silence_in_context,
    )  # fmt: skip
    gaussians = gaussians or usual_gaussians(trainer)
    realign_at = passes // 4, 3 * passes // 4
    model = refine(trainer, model, passes=passes, realign_at=realign_at, gaussians=gaussians)
    return with_transitions(trainer, model)
