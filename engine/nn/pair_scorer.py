"""Scores a pair from its planned counts and ages alone."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from engine.kernels.link_scores import ranking_loss, relu_logits
from engine.nn.linear import Linear
from engine.plan.candidates import EASY, HARD
from engine.plan.pair_history import FEATURES

_WIDTH = 64


class Perceptron(nn.Sequential):
    """From a few numbers a row, to a logit."""

    def __init__(self, inputs: int, *, fused: bool) -> None:
        super().__init__(
            Linear(inputs, _WIDTH, fused=fused),
            nn.ReLU(),
            Linear(_WIDTH, _WIDTH, fused=fused),
            nn.ReLU(),
            nn.Linear(_WIDTH, 1),
        )
        self.fused = fused

    def forward(self, numbers: Tensor) -> Tensor:
        first, _, second, _, score = self
        return relu_logits(second(first(numbers).relu()), cast(nn.Linear, score), fused=self.fused).view(-1)

    def learning_rate(self, of_model: float) -> float:
        """It is so small that at a model's usual rate it would take dozens of epochs."""
        return min(30 * of_model, max(of_model, 3e-3))


def squash_counts(history: Tensor) -> Tensor:
    return history.log1p().div_(4).sub_(1)


class PairScorer(Perceptron):
    log_weights: Tensor

    def __init__(self, destinations: int, *, fused: bool) -> None:
        """`destinations` is the size of the pool from which training draws negatives."""
        super().__init__(FEATURES, fused=fused)
        weights = torch.tensor([0.0] * HARD + [math.log(destinations / EASY)] * EASY)
        self.register_buffer("log_weights", weights[:, None], persistent=False)

    def forward(self, numbers: Tensor) -> Tensor:
        """From [candidates, events, features] to logits, [candidates, events]."""
        return super().forward(squash_counts(numbers.flatten(0, 1))).view(numbers.shape[:2])

    def ranking_loss(self, logits: Tensor, present: Tensor, weights: Tensor) -> Tensor:
        """The true destination's cross-entropy among all. An easy negative stands for many of those."""
        return ranking_loss(logits, present, self.log_weights, weights, fused=self.fused)
