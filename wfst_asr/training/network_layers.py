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


class _Residual(nn.Module):
    """Reads clips joined end to end, with gaps of TAPS - 1 steps where `inside` is 0."""

    def _add_blocks(self, blocks: list[Block], width: int, pdfs: int) -> None:
        self.blocks = nn.ModuleList(blocks)
        self.norm, self.exit = nn.BatchNorm1d(width, affine=False), nn.Linear(width, pdfs)

    def _logits(self, x: Any, inside: Any) -> Any:
        for block in self.blocks:
            x = block(x, inside)
        return self.exit(self.norm(x))

    def matrices(self) -> list[list[Any]]:
        """Return the hidden weights, in groups of one shape."""
        return [[getattr(b, name).weight for b in self.blocks] for name in ("expand", "contract")]

    def _arrays(self) -> tuple[Any, ...]:
        """Return `Network`'s fields from `taps` to `exit`, with each normalisation folded in."""
        return (
            [_array(block.taps) for block in self.blocks],
            [block.ahead for block in self.blocks],
            [_matrix(block.expand, block.norm) for block in self.blocks],
            [_matrix(block.contract) for block in self.blocks],
            _matrix(self.exit, self.norm),
        )


class Layers(_Residual):
    """The network of a hybrid model, which reads steps of log mel powers."""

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
        own = [Block(width, hidden, int(n < ahead), dropout) for n in range(blocks)]
        self._add_blocks(own, width, pdfs)

    def forward(self, steps: Any, inside: Any) -> Any:
        steps = steps * INPUT_SCALE
        return self._logits(self.entry(steps) + self.convolutions(steps), inside)

    def export(self, garbage_pdf: int, priors: Floats, speech: Floats) -> Network:
        """Return the same function for numpy."""
        front = self.convolutions
        entry, patches = _matrix(self.entry), _matrix(front.patches)
        entry[:-1] *= INPUT_SCALE
        patches[:-1] *= INPUT_SCALE
        rest = priors, speech, patches, _matrix(front.groups), _matrix(front.merge)
        return Network(*map(np.asarray, ([front.step, garbage_pdf], entry, *self._arrays(), *rest)))


class HeadLayers(_Residual):
    """The network of a head, which reads a pretrained encoder's rows and looks both ways."""

    def __init__(self, inputs: int, pdfs: int, width: int, hidden: int, blocks: int) -> None:
        super().__init__()
        self.input_norm, self.entry = nn.BatchNorm1d(inputs, affine=False), nn.Linear(inputs, width)
        self._add_blocks([Block(width, hidden, TAPS // 2, 0.0) for _ in range(blocks)], width, pdfs)

    def forward(self, rows: Any, inside: Any) -> Any:
        return self._logits(self.entry(self.input_norm(rows)), inside)

    def matrices(self) -> list[list[Any]]:
        return [[self.entry.weight], *super().matrices()]

    def export(self, garbage_pdf: int, priors: Floats, speech: Floats) -> Network:
        """Return the same function for numpy."""
        entry = _matrix(self.entry, self.input_norm)
        return Network(*map(np.asarray, ([1, garbage_pdf], entry, *self._arrays(), priors, speech)))


def _array(tensor: Any) -> Floats:
    return tensor.detach().numpy().copy()


def _matrix(layer: Any, norm: Any = None) -> Floats:
    weights, bias = _array(layer.weight).T, _array(layer.bias)
    if norm is not None:
        weights = weights / np.sqrt(_array(norm.running_var) + norm.eps)[:, None]
        bias = bias - _array(norm.running_mean) @ weights
    return np.vstack([weights, bias])
