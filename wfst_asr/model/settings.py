"""The decoding defaults that belong to a model, because they depend on the scale of its scores."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any


@dataclass(frozen=True)
class Settings:
    """Beams are costs after acoustic scaling.

    Attributes:
        acoustic_scale, transition_scale: Weights of emission and HMM transition costs against
            those of the grammar and lexicon.
        beam, max_active: Pruning for an n-gram or a foreign graph.
        grammar_beam, grammar_max_active: Pruning for a grammar.
        silence_probability: Of a pause between words, where the lexicon gives none.
        word_cost: Added for each word of an n-gram.
        pause_cost: Of a pause of a second or more within a sentence of a grammar.
        garbage_bonus: Added to the garbage pdf's log-likelihood where a graph uses it.
        stride: Against a grammar, one frame in this many is scored and stands for the others.
        threshold: Sentences of a grammar with less confidence than this are rejected.
    """

    acoustic_scale: float = 0.075
    transition_scale: float = 0.1
    beam: float = 13.0
    max_active: int = 7000
    grammar_beam: float = 20.0
    grammar_max_active: int = 2000
    silence_probability: float = 0.3
    word_cost: float = 0.0
    pause_cost: float = 0.0
    garbage_bonus: float = 0.0
    stride: int = 2
    threshold: float = 0.5

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> "Settings":
        """Read a file's settings. Those of 0.1.0 hold weights for its own kind of confidence.

        Its default thresholds went with them, and give way to today's. One that a user set stays.
        """
        settings = dict(saved)
        if settings.pop("confidence", None) is not None and settings["threshold"] in (
            0.2,
            0.3,
            0.4,
        ):
            del settings["threshold"]
        return cls(**settings)

    def __post_init__(self) -> None:
        counts = self.max_active, self.grammar_max_active, self.stride
        if not (
            all(math.isfinite(value) and abs(value) < 2**31 for value in astuple(self))
            and all(isinstance(count, int) and count > 0 for count in counts)
            and min(self.acoustic_scale, self.beam, self.grammar_beam) > 0
            and 0 <= self.silence_probability < 1
            and self.pause_cost >= 0
            and 0 <= self.threshold <= 1
        ):
            raise ValueError("a decoding setting is out of range")
