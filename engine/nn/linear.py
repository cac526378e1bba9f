"""`nn.Linear` on our matrix products."""

from torch import Tensor, nn

from engine.kernels.linear import Layer, linears


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, fused: bool) -> None:
        super().__init__(inputs, outputs, bias)
        self.fused = fused

    def on(self, rows: Tensor) -> Layer:
        """For `linears`, to share a launch with another layer."""
        return rows, self.weight, self.bias

    def forward(self, rows: Tensor) -> Tensor:
        if self.fused and rows.is_cuda and rows.dim() > 2:
            return self.forward(rows.flatten(0, -2)).unflatten(0, rows.shape[:-1])
        return linears(self.on(rows), fused=self.fused)[0]
