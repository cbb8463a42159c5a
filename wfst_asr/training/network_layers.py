"""The trainable twin of `emissions.network.Network`. Importing this module imports torch."""

from typing import Any

import numpy as np
import torch
from torch import nn

from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.network import Network

TAPS = 5
INPUT_SCALE = 0.35  # brings normalised log powers near to unit variance


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, ahead: int, dropout: float) -> None:
        super().__init__()
        self.ahead = ahead
        self.taps = nn.Parameter(0.3 * torch.randn(TAPS, width))
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.expand, self.contract = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Any, inside: Any) -> Any:
        padded = nn.functional.pad(x * inside, (0, 0, TAPS - 1 - self.ahead, self.ahead))
        filtered = sum(padded[tap : tap + len(x)] * self.taps[tap] for tap in range(TAPS))
        return x + self.contract(self.dropout(self.expand(self.norm(filtered)).relu()))


class Layers(nn.Module):
    """Reads clips joined end to end, with gaps of TAPS - 1 steps where `inside` is 0."""

    def __init__(
        self,
        inputs: int,
        pdfs: int,
        *,
        width: int,
        hidden: int,
        blocks: int,
        ahead: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.entry = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(
            Block(width, hidden, int(n < ahead), dropout) for n in range(blocks)
        )
        self.norm, self.exit = nn.BatchNorm1d(width, affine=False), nn.Linear(width, pdfs)

    def forward(self, steps: Any, inside: Any) -> Any:
        x = self.entry(steps * INPUT_SCALE)
        for block in self.blocks:
            x = block(x, inside)
        return self.exit(self.norm(x))

    def export(self, step: int, garbage_pdf: int, priors: Floats, speech: Floats) -> Network:
        """Return the same function for numpy, with each normalisation folded into a matrix."""
        entry = _matrix(self.entry)
        entry[:-1] *= INPUT_SCALE
        arrays = (
            [step, garbage_pdf],
            entry,
            [_array(block.taps) for block in self.blocks],
            [block.ahead for block in self.blocks],
            [_matrix(block.expand, block.norm) for block in self.blocks],
            [_matrix(block.contract) for block in self.blocks],
            _matrix(self.exit, self.norm),
        )
        return Network(*map(np.asarray, (*arrays, priors, speech)))


def _array(tensor: Any) -> Floats:
    return tensor.detach().numpy().copy()


def _matrix(layer: Any, norm: Any = None) -> Floats:
    weights, bias = _array(layer.weight).T, _array(layer.bias)
    if norm is not None:
        weights = weights / np.sqrt(_array(norm.running_var) + norm.eps)[:, None]
        bias = bias - _array(norm.running_mean) @ weights
    return np.vstack([weights, bias])
