"""Adam's state, at addresses that never change."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from engine.kernels.adam import adam_step


class Adam:
    def __init__(self, weights: Iterable[Tensor], learning_rates: Sequence[float], *, fused: bool) -> None:
        self._weights, self._fused = list(weights), fused
        self._at_rate = {
            rate: [at for at, own in enumerate(learning_rates) if own == rate] for rate in learning_rates
        }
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
        parts = (self._weights, self._means, self._squares, self._steps, dense)
        for rate, places in self._at_rate.items():
            weights, means, squares, steps, own = ([part[at] for at in places] for part in parts)
            adam_step(weights, means, squares, steps, own, rate, fused=self._fused)
