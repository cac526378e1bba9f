"""`nn.LayerNorm` on our kernels."""

from torch import Tensor, nn

from engine.kernels.layer_norm import layer_norm


class LayerNorm(nn.LayerNorm):
    def __init__(self, width: int, *, fused: bool) -> None:
        super().__init__(width)
        self.fused = fused

    def forward(self, rows: Tensor) -> Tensor:
        return layer_norm(rows, self, fused=self.fused)
