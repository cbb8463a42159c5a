"""A small network of ours that turns Whisper's encoding into scores for a model's tied states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.container import Arrays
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
        provenance: How it was made, and the credit due for its data.
    """

    checkpoint: str
    encoder_id: str
    layers: tuple[int, ...]
    network: Network
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))
        if not (
            isinstance(self.checkpoint, str)
            and self.layers
            and all(isinstance(layer, int) and layer >= 0 for layer in self.layers)
            and self.network.step == 1
        ):
            raise ValueError("a head needs a checkpoint's name, its layers and one row a step")

    @classmethod
    def of_parts(cls, manifest: Mapping[str, Any], arrays: Arrays) -> "Head":
        """Undo `parts`."""
        return cls(**manifest, network=Network(**arrays))

    def parts(self) -> tuple[dict[str, Any], Arrays]:
        """Return a manifest and arrays, for a file of its own or for its model's."""
        manifest = {each.name: getattr(self, each.name) for each in fields(self)}
        network = manifest.pop("network")
        return manifest, {each.name: getattr(network, each.name) for each in fields(network)}


def head_input(encoding: Encoding, layers: Sequence[int], rows: int) -> Floats:
    """Return the first `rows` rows of some layers, each normalised, side by side."""
    return np.hstack([standardised(encoding.layers[layer][:rows]) for layer in layers])
