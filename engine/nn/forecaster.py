"""Forecasts a node's signals from its embedding, and from its own latest values."""

import torch
from torch import Tensor, nn

_WIDTH = 64


class Forecaster(nn.Linear):
    def __init__(self, dim: int, horizon: int, channels: int, start: Tensor | None) -> None:
        """A convolution mixes a node's values with its neighbours', so they may also come whole.

        It then begins as the linear map `start` of each channel's own, [horizon, channels, periods].
        """
        super().__init__(dim, outputs := horizon * channels)
        self.horizon = horizon
        if start is not None:
            own = start[..., None] * torch.eye(channels)[:, None]
            self.of_own = nn.Parameter(own.reshape(outputs, -1))
            self.hidden, self.of_hidden = (
                nn.Linear(dim + own[0, 0].numel(), _WIDTH),
                nn.Linear(_WIDTH, outputs),
            )
            for weight in (self.weight, self.bias, *self.of_hidden.parameters()):
                nn.init.zeros_(weight)

    def forward(self, embeddings: Tensor, own: Tensor | None = None) -> Tensor:
        """From [nodes, dim] and [nodes, periods × channels], oldest first, to [horizon, nodes, channels]."""
        out = super().forward(embeddings)
        if own is not None:
            out = out.addmm(own, self.of_own.T) + self.of_hidden(
                self.hidden(torch.cat([embeddings, own], 1)).relu()
            )
        return out.unflatten(1, (self.horizon, -1)).transpose(0, 1)
