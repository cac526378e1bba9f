"""Scores links from their ends' embeddings, and takes the loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class LinkScorer(nn.Module):
    signs: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.source = nn.Linear(dim, dim)
        self.destination = nn.Linear(dim, dim, bias=False)
        self.score = nn.Linear(dim, 1)
        self.register_buffer("signs", torch.tensor([[-1.0], [1.0]]), persistent=False)

    def forward(self, embeddings: Tensor) -> Tensor:
        """From sources, destinations and negatives, [3 × events, dim], to logits, [2, events]."""
        events = len(embeddings) // 3
        sources, candidates = embeddings.split([events, 2 * events])
        hidden = self.source(sources) + self.destination(candidates).unflatten(0, (2, events))
        return self.score(hidden.relu()).squeeze(2)

    def loss(self, logits: Tensor, weights: Tensor) -> Tensor:
        """Binary cross-entropy, with the true links in row 0 and a weight for each event."""
        return (F.softplus(logits * self.signs) * weights).sum()
