"""The trainable twin of `emissions.network.Network`. Importing this module imports torch."""

from typing import Any

import numpy as np
import torch
from torch import nn

from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.network import GROUP, PATCH, STRIDE, Network, count_groups

TAPS = 5
INPUT_SCALE = 0.35  # brings normalised log powers near to unit variance
_PATCH_UNITS, _GROUP_UNITS = 32, 48


class Convolutions(nn.Module):
    """Two layers that share their weights along frequency."""

    def __init__(self, step: int, bands: int, width: int) -> None:
        super().__init__()
        self.step, self.bands = step, bands
        self.patches = nn.Linear(PATCH * 2 * step, _PATCH_UNITS)
        self.groups = nn.Linear(GROUP * _PATCH_UNITS, _GROUP_UNITS)
        self.merge = nn.Linear(count_groups(bands) * _GROUP_UNITS, width)

    def forward(self, steps: Any) -> Any:
        pairs = torch.cat([nn.functional.pad(steps, (0, 0, 1, -1)), steps], dim=1)
        x = pairs.view(len(steps), -1, self.bands).mT
        for layer, size in (self.patches, PATCH), (self.groups, GROUP):
            reach = x.shape[1] - size + 1
            x = layer(torch.cat([x[:, n : n + reach : STRIDE] for n in range(size)], dim=2)).relu()
        return self.merge(x.flatten(1))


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
        step: int,
        bands: int,
        pdfs: int,
        *,
        width: int,
        hidden: int,
        blocks: int,
        ahead: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.entry = nn.Linear(step * bands, width)
        self.convolutions = Convolutions(step, bands, width)
        self.blocks = nn.ModuleList(
            Block(width, hidden, int(n < ahead), dropout) for n in range(blocks)
        )
        self.norm, self.exit = nn.BatchNorm1d(width, affine=False), nn.Linear(width, pdfs)

    def forward(self, steps: Any, inside: Any) -> Any:
        x = self.entry(steps * INPUT_SCALE) + self.convolutions(steps * INPUT_SCALE)
        for block in self.blocks:
            x = block(x, inside)
        return self.exit(self.norm(x))

    def export(self, garbage_pdf: int, priors: Floats, speech: Floats) -> Network:
        """Return the same function for numpy, with each normalisation folded into a matrix."""
        front = self.convolutions
        entry, patches = _matrix(self.entry), _matrix(front.patches)
        entry[:-1] *= INPUT_SCALE
        patches[:-1] *= INPUT_SCALE
        arrays = (
            [front.step, garbage_pdf],
            entry,
            [_array(block.taps) for block in self.blocks],
            [block.ahead for block in self.blocks],
            [_matrix(block.expand, block.norm) for block in self.blocks],
            [_matrix(block.contract) for block in self.blocks],
            _matrix(self.exit, self.norm),
            priors,
            speech,
            patches,
            _matrix(front.groups),
            _matrix(front.merge),
        )
        return Network(*map(np.asarray, arrays))


def _array(tensor: Any) -> Floats:
    return tensor.detach().numpy().copy()


def _matrix(layer: Any, norm: Any = None) -> Floats:
    weights, bias = _array(layer.weight).T, _array(layer.bias)
    if norm is not None:
        weights = weights / np.sqrt(_array(norm.running_var) + norm.eps)[:, None]
        bias = bias - _array(norm.running_mean) @ weights
    return np.vstack([weights, bias])
