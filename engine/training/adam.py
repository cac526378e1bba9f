"""Adam's state, at addresses that never change."""

from collections.abc import Iterable

import torch
from torch import Tensor

from engine.kernels.adam import adam_step


class Adam:
    def __init__(self, weights: Iterable[Tensor], learning_rate: float, *, fused: bool) -> None:
        self._weights, self._learning_rate, self._fused = list(weights), learning_rate, fused
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._steps = [weight.new_zeros(()) for weight in self._weights]

    def state(self) -> dict[str, list[Tensor]]:
        return {"mean": self._means, "square": self._squares, "steps": self._steps}

    def reset(self) -> None:
        for tensor in (*self._means, *self._squares, *self._steps):
            tensor.zero_()

    @torch.no_grad()
    def step(self, gradients: Iterable[Tensor]) -> None:
        # The kernels walk a weight and its gradient in memory order.
        dense = [gradient.contiguous() for gradient in gradients]
        state = (self._weights, self._means, self._squares, self._steps)
        adam_step(*state, dense, self._learning_rate, fused=self._fused)
