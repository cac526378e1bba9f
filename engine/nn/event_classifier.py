"""Classifies an event from its ends' embeddings, its own features and its pair's history."""

import math

import torch
from torch import Tensor, nn

from engine.nn.linear import Linear
from engine.nn.pair_scorer import Perceptron, squash_counts
from engine.plan.pair_history import FEATURES

_WIDTH = 64


class EventClassifier(nn.Module):
    def __init__(self, ends: int, features: int, prior: float, *, fused: bool) -> None:
        """The few numbers have their own network, which learns faster than wide embeddings safely can."""
        super().__init__()
        self.of_numbers = Perceptron(features + FEATURES, fused=fused)
        self.hidden, self.score = Linear(ends + features, _WIDTH, fused=fused), nn.Linear(_WIDTH, 1)
        nn.init.constant_(self.score.bias, math.log(prior / (1 - prior)))

    def forward(self, ends: Tensor, features: Tensor, history: Tensor) -> Tensor:
        features = features.asinh()  # an amount may be a thousand deviations from the mean
        of_numbers = self.of_numbers(torch.cat([features, squash_counts(history)], dim=1))
        return of_numbers + self.score(self.hidden(torch.cat([ends, features], dim=1)).relu())[:, 0]
