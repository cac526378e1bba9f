"""Scores links from their ends' embeddings."""

from torch import Tensor, nn

from engine.kernels.linear import linears
from engine.kernels.link_scores import link_logits
from engine.nn.linear import Linear
from engine.nn.plain import is_plain


class LinkScorer(nn.Module):
    def __init__(self, dim: int, *, fused: bool = False) -> None:
        super().__init__()
        self.fused = fused
        self.source = Linear(dim, dim, fused=fused)
        self.destination = Linear(dim, dim, bias=False, fused=fused)
        self.score = nn.Linear(dim, 1)

    def forward(self, sources: Tensor, candidates: Tensor) -> Tensor:
        """From the sources and each column of their candidates in turn, to logits, [candidates, events]."""
        if is_plain(self.source, Linear) and is_plain(self.destination, Linear):
            ends = linears(self.source.on(sources), self.destination.on(candidates), fused=self.fused)
        else:
            ends = (self.source(sources), self.destination(candidates))
        return link_logits(ends[0], ends[1], self.score, fused=self.fused and is_plain(self.score, nn.Linear))
