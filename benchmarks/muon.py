"""Muon (Jordan et al., 2024) for learning_trials.py: equal steps in a gradient's every direction.

PyTorch's and timm's compute in bf16, which most CPUs only emulate.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 5
# Steps are a share of the layer's size, since backbones' weights differ tenfold in scale.
_SHARE_PER_RATE = 8
# Unbounded, weights at zero would stay there, and large ones would grow exponentially.
_SIZE_BOUNDS = (1e-3, 0.5)


class Muon(torch.optim.AdamW):
    """Muon for convolutions that mix channels, and AdamW for every other parameter."""

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None and weights.ndim == 4 and weights.shape[1] > 1:
                    self._move(weights, weights.grad, group["lr"], group["weight_decay"])
                    weights.grad = None  # so that AdamW passes it over
        return super().step(closure)

    def _move(self, weights: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weights]
        if not state:
            state["momentum"] = torch.zeros_like(weights)
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
        filters = ahead.movedim(1, -1)  # as they lie in memory
        direction = orthogonalised(filters.flatten(1))
        size = weights.square().mean().sqrt().clamp(*_SIZE_BOUNDS)
        direction *= _SHARE_PER_RATE * rate * size * max(direction.shape) ** 0.5
        weights.mul_(1 - rate * decay).sub_(direction.reshape(filters.shape).movedim(-1, 1))


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value but the tiniest brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    # Iterating on the Gram matrix, which is small, takes two large products instead of ten.
    gram = matrix @ matrix.T
    whitening = identity = torch.eye(len(gram), device=gram.device)
    for a, b, c in _NEWTON_SCHULZ:
        factor = a * identity + b * gram + c * gram @ gram
        whitening, gram = factor @ whitening, factor @ gram @ factor
    return whitening @ matrix
