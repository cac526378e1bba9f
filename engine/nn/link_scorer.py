"""Scores links from their ends' embeddings, and takes the loss."""

import torch
from torch import Tensor, nn

from engine.kernels.linear import linears
from engine.kernels.link_scores import link_logits, link_loss
from engine.nn.linear import Linear
from engine.nn.plain import is_plain


class LinkScorer(nn.Module):
    signs: Tensor

    def __init__(self, dim: int, candidates: int = 2, *, fused: bool = False) -> None:
        super().__init__()
        self.fused = fused
        self.source = Linear(dim, dim, fused=fused)
        self.destination = Linear(dim, dim, bias=False, fused=fused)
        self.score = nn.Linear(dim, 1)
        self.register_buffer("signs", torch.tensor([[-1.0]] + [[1.0]] * (candidates - 1)), persistent=False)

    def forward(self, embeddings: Tensor) -> Tensor:
        """From the sources and then each column of candidates, to logits, [candidates, events]."""
        events = len(embeddings) // (1 + len(self.signs))
        sources, candidates = embeddings.split([events, len(self.signs) * events])
        if is_plain(self.source, Linear) and is_plain(self.destination, Linear):
            ends = linears(self.source.on(sources), self.destination.on(candidates), fused=self.fused)
        else:
            ends = (self.source(sources), self.destination(candidates))
        return link_logits(ends[0], ends[1], self.score, fused=self.fused and is_plain(self.score, nn.Linear))

    def loss(self, logits: Tensor, weights: Tensor) -> Tensor:
        """Binary cross-entropy, with the true links in row 0 and a weight for each event."""
        return link_loss(logits, weights, self.signs, fused=self.fused)
