"""A frontend whose features come from a network that hears a whole clip at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.frontend import Features, Frontend

Network = Callable[[Floats], Floats]
"""Maps the mono samples of at least one frame to a (T, V) row of outputs for each frame."""


@dataclass(frozen=True, eq=False)
class PretrainedFrontend(Frontend):
    """The filterbank has the network's framing, and serves only to find the loud frames.

    The network runs here and not among the emissions, so that it hears all of a clip however the
    search divides the frames, and runs once however often they are scored.
    """

    network: Network = field(kw_only=True)
    outputs: int = field(kw_only=True)

    @classmethod
    def of(cls, network: Network, outputs: int, framing: Filterbank) -> "PretrainedFrontend":
        usual, one = np.zeros(framing.width, np.float32), np.eye(1, 2, dtype=np.float32)
        return cls(framing, usual, usual[:, None], one, network=network, outputs=outputs)

    @property
    def dimension(self) -> int:
        return self.outputs

    def features(self, samples: Floats) -> Features:
        power = self.filterbank.power(samples)
        if not len(power):
            return Features(np.empty((0, self.outputs), np.float32), np.empty(0, bool))
        values = self.network(samples)
        if values.shape != (len(power), self.outputs) or not np.isfinite(values).all():
            problem = "the network does not give one finite row of scores for each frame"
            raise AsrError(problem, "use a checkpoint that is built like wav2vec 2.0")
        return Features(values, self.cepstra(power).loud)

    def stream(self) -> NoReturn:
        raise AsrError(
            "a pretrained CTC model hears a whole clip at once, so it cannot decode live audio",
            "transcribe finished recordings with it, or use en-us or en-us-hybrid for a stream",
        )
