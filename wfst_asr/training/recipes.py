"""Recipes: lists of stages, each a function from one model to the next, with its options."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from wfst_asr.model.model import Model

Step = Mapping[str, Any]
"""A stage's name under "stage", and its options."""

STAGES = {
    "monophones": "monophones",
    "triphones": "triphones",
    "pronunciations": "pronunciations",
    "lda": "lda",
    "vtln": "vtln",
    "sat": "sat",
    "mmi": "mmi",
    "augment": "augment",
    "network": "network",
}
"""The module of `wfst_asr.training` that has each stage, as a function of the same name."""


def stage_function(name: str) -> Callable[..., Model]:
    """Return the function `(trainer, model, **options) -> model` of a stage."""
    return getattr(import_module(f"{__package__}.{STAGES[name]}"), name.replace("-", "_"))
