"""The recipes that have names."""

from collections.abc import Sequence

from wfst_asr.training.recipes import Step

RECIPES: dict[str, Sequence[Step]] = {
    "monophones": [{"stage": "monophones"}],
    "triphones": [{"stage": "monophones"}, {"stage": "triphones"}],
}
RECIPES["default"] = RECIPES["triphones"]
