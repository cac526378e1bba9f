"""MLP-Mixer's block (Tolstikhin et al., 2021), and the perceptron that it and others are made of."""

import torch.nn.functional as F
from torch import Tensor, nn

from engine.nn.dropout import Dropout


class FeedForward(nn.Module):
    """A pre-norm residual perceptron over the last axis."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.norm, self.up, self.down = (
            nn.LayerNorm(width),
            nn.Linear(width, hidden),
            nn.Linear(hidden, width),
        )

    def forward(self, values: Tensor, dropout: Dropout) -> Tensor:
        return values + dropout(self.down(dropout(F.gelu(self.up(self.norm(values))))))


class MixerBlock(nn.Module):
    def __init__(self, tokens: int, channels: int) -> None:
        super().__init__()
        self.across_tokens = FeedForward(tokens, max(1, tokens // 2))
        self.across_channels = FeedForward(channels, 4 * channels)

    def forward(self, tokens: Tensor, dropout: Dropout) -> Tensor:
        """[…, tokens, channels]"""
        return self.across_channels(self.across_tokens(tokens.mT, dropout).mT, dropout)


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
