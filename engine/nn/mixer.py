"""MLP-Mixer's block (Tolstikhin et al., 2021), and the perceptron that it and others are made of."""

from torch import Tensor, nn

from engine.kernels.dropout import dropout_add, gelu_dropout
from engine.kernels.token_mixing import MOST_TOKENS, mix_tokens
from engine.nn.dropout import Dropout
from engine.nn.layer_norm import LayerNorm
from engine.nn.linear import Linear


class FeedForward(nn.Module):
    """A pre-norm residual perceptron over the last axis."""

    def __init__(self, width: int, hidden: int, *, fused: bool) -> None:
        super().__init__()
        self.fused, self.norm = fused, LayerNorm(width, fused=fused)
        self.up, self.down = Linear(width, hidden, fused=fused), Linear(hidden, width, fused=fused)

    def forward(self, values: Tensor, dropout: Dropout) -> Tensor:
        hidden = self.up(self.norm(values))
        out = self.down(gelu_dropout(hidden, dropout.next_window(*hidden.shape), fused=self.fused))
        return dropout_add(out, values, dropout.next_window(*out.shape), fused=self.fused)


class MixerBlock(nn.Module):
    def __init__(self, tokens: int, channels: int, *, fused: bool) -> None:
        super().__init__()
        self.fused = fused and tokens <= MOST_TOKENS
        self.across_tokens = FeedForward(tokens, max(1, tokens // 2), fused=fused)
        self.across_channels = FeedForward(channels, 4 * channels, fused=fused)

    def forward(self, tokens: Tensor, dropout: Dropout) -> Tensor:
        """[…, tokens, channels]"""
        return self.across_channels(self._mix_tokens(tokens, dropout), dropout)

    def _mix_tokens(self, tokens: Tensor, dropout: Dropout) -> Tensor:
        layer, columns = self.across_tokens, tokens.mT.shape[:-1]
        if not (self.fused and tokens.is_cuda):
            return layer(tokens.mT, dropout).mT
        of_hidden, of_output = (dropout.next_window(*columns, width) for width in layer.up.weight.shape)
        return mix_tokens(tokens, (of_hidden, of_output), layer.norm.eps, *layer.parameters())


def perceptron(inputs: int, hidden: int, outputs: int, *, fused: bool) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, hidden, fused=fused), nn.ReLU(), Linear(hidden, outputs, fused=fused))
