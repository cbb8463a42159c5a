"""The optimiser for networks: Muon for the blocks' matrices, and AdamW for all else.

Muon (Jordan et al., 2024) orthogonalises each update, and needs far fewer epochs. torch's own
version does that in bfloat16, which most processors only emulate. Importing this imports torch.
"""

from typing import Any

import torch

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.03
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315


class Optimiser:
    def __init__(self, layers: Any) -> None:
        self._groups = layers.matrices()
        matrices = {id(matrix) for group in self._groups for matrix in group}
        self._rest = [tensor for tensor in layers.parameters() if id(tensor) not in matrices]
        self._momenta = [torch.zeros_like(torch.stack(group)) for group in self._groups]
        self._adam = torch.optim.AdamW(
            self._rest, 0.0, (0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True
        )
        for tensor in self._rest:
            tensor.grad = torch.zeros_like(tensor)
        self._adam.step()  # moves nothing, and makes the tensors that `state` lists

    def state(self) -> list[Any]:
        """Return the tensors that a checkpoint must save, and copy back into."""
        adam = [self._adam.state[tensor] for tensor in self._rest]
        return [*self._momenta, *(entry[name] for entry in adam for name in sorted(entry))]

    def step(self, rate: float) -> None:
        """Update every parameter from its gradient."""
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        with torch.no_grad():
            for group, momentum in zip(self._groups, self._momenta, strict=True):
                gradients = torch.stack([matrix.grad for matrix in group])
                momentum.lerp_(gradients, 1 - _MOMENTUM)
                updates = _orthogonalised(gradients.lerp(momentum, _MOMENTUM))
                size = 0.2 * max(updates.shape[1:]) ** 0.5  # that of a typical AdamW update
                for matrix, update in zip(group, updates, strict=True):
                    matrix.mul_(1 - rate * _WEIGHT_DECAY).sub_(update, alpha=rate * size)


def _orthogonalised(matrices: Any) -> Any:
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x
