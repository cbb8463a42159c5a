"""A small network of ours that turns Whisper's encoding into scores for a model's tied states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.network import Network
from wfst_asr.pretrained.encoder import Encoding
from wfst_asr.pretrained.layers import standardised


@dataclass(frozen=True, eq=False)
class Head:
    """What a model needs for a second pass, besides the checkpoint.

    Attributes:
        checkpoint: The name of the checkpoint that it was trained on.
        encoder_id: That checkpoint's `Whisper.encoder_id`.
        layers: The encoder layers that it reads, from 0.
        network: Gives a row of scores for each row of `head_input`.
    """

    checkpoint: str
    encoder_id: str
    layers: tuple[int, ...]
    network: Network

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))
        if not (
            isinstance(self.checkpoint, str)
            and self.layers
            and all(isinstance(layer, int) and layer >= 0 for layer in self.layers)
            and self.network.step == 1
        ):
            raise ValueError("a head needs a checkpoint's name, its layers and one row a step")


def head_input(encoding: Encoding, layers: Sequence[int], rows: int) -> Floats:
    """Return the first `rows` rows of some layers, each normalised, side by side."""
    return np.hstack([standardised(encoding.layers[layer][:rows]) for layer in layers])
