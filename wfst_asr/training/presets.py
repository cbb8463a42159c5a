"""The recipes that have names."""

from collections.abc import Sequence

from wfst_asr.training.recipes import Step

# Stages that only lead to the next need few passes.
_OPENING: list[Step] = [
    {"stage": "monophones"},
    {"stage": "triphones", "passes": 8},
    # Pauses by word would choose between homophones wherever a flat language model does not.
    {"stage": "pronunciations", "pauses": "overall"},
]
_SAT: list[Step] = [
    *_OPENING,
    {"stage": "lda", "passes": 8},
    {"stage": "vtln", "passes": 2},
    {"stage": "sat"},
]

RECIPES: dict[str, Sequence[Step]] = {
    "monophones": [{"stage": "monophones"}],
    "triphones": [{"stage": "monophones"}, {"stage": "triphones"}],
    "lda": [*_OPENING, {"stage": "lda"}],
    "sat": _SAT,
    "default": [*_SAT, {"stage": "mmi"}],
    "pretrained": [*_SAT, {"stage": "mmi"}, {"stage": "pretrained"}],
}
