"""The way from `backward` to Adam: straight, or through one flat buffer that workers can sum."""

from collections.abc import Sequence

import torch
from torch import Tensor

from engine.distributed.group import ProcessGroup
from engine.kernels.weight_gradients import gradients_of
from engine.training.adam import Adam


class Gradients:
    def __init__(
        self, weights: Sequence[Tensor], optimiser: Adam, group: ProcessGroup, distributed: bool, late: bool
    ) -> None:
        """With `late`, a step applies the batch before's gradient, so that summing overlaps a whole batch."""
        self._weights, self._optimiser, self._group, self._late = weights, optimiser, group, late
        sizes = [weight.numel() for weight in weights]
        self._flat = weights[0].new_zeros(2 if late else int(distributed), sum(sizes))
        self._views = [
            [part.view_as(weight) for part, weight in zip(flat.split(sizes), weights, strict=True)]
            for flat in self._flat
        ]
        self._latest: Sequence[Tensor] = ()
        self.bytes = 4 * sum(sizes)

    def compute(self, loss: Tensor, batch: int) -> None:
        self._latest = gradients_of(loss, self._weights)
        if self._views:
            torch.cat([part.reshape(-1) for part in self._latest], out=self._flat[batch % len(self._flat)])

    def all_reduce(self, batch: int) -> None:
        self._group.all_reduce(self._flat[batch % len(self._flat)])

    def step(self, batch: int, first: bool) -> None:
        if not (self._late and first):
            self._apply(batch - self._late)
        self._latest = ()

    def pending_state(self) -> dict[str, list[Tensor]]:
        return {f"gradient{parity}": views for parity, views in enumerate(self._views) if self._late}

    def drain(self, batches: int) -> None:
        """Apply what a pass has left pending."""
        if self._late:
            self._apply(batches - 1)

    def _apply(self, batch: int) -> None:
        self._optimiser.step(self._views[batch % len(self._views)] if self._views else self._latest)
