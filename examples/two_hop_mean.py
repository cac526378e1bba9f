"""A model of your own with no memory, two hops, and its own scorer, loss and options:

dgnn train communities --model examples/two_hop_mean.py:TwoHopMean --layers 2 --model-options margin=2
"""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

import engine


class Hop(nn.Linear):
    """Joins a node's state to the mean of its neighbours' states and time codes."""

    def forward(self, own: Tensor, table: Tensor, around: Any) -> Tensor:  # type: ignore[override]
        ages = around.ages()[..., None]
        seen = torch.cat([around.states(table), (ages * around.frequencies).cos() * (ages >= 0)], dim=2)
        return super().forward(torch.cat([own, seen.mean(dim=1)], dim=1)).tanh()


class TwoHopMean(engine.EventModel):
    samples_neighbours, max_layers = True, 2
    option_defaults: ClassVar = {"margin": 1.0}

    def __init__(self, config: Any, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.hops = nn.ModuleList(Hop(3 * self.dim, self.dim) for _ in range(config.layers))
        self.destination = nn.Linear(self.dim, self.dim)

    def score_pairs(self, roots: Any, pairs: Any) -> Tensor:
        sources, destinations = pairs.ends(roots.dropout(roots.through(self.hops)))
        return (sources * self.destination(destinations)).sum(dim=1)

    def link_loss(self, logits: Tensor, weights: Tensor) -> Tensor:
        return ((self.model_options["margin"] - logits[0] + logits[1:]).relu() * weights).sum()
