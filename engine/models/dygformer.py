"""DyGFormer (Yu et al., 2023): a Transformer over both ends' latest events together, and no memory."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.config import RunConfig
from engine.errors import InputError
from engine.kernels.dropout import dropout_add
from engine.kernels.self_attention import self_attention
from engine.models.event_model import EventModel, Pairs, Roots
from engine.nn.dropout import Dropout
from engine.nn.layer_norm import LayerNorm
from engine.nn.linear import Linear
from engine.nn.link_scorer import LinkScorer
from engine.nn.mixer import FeedForward, perceptron

_CHANNEL, _CHANNELS, _MOST_PATCHES = 50, 4, 32


class DyGFormer(EventModel):
    samples_neighbours = counts_shared_neighbours = True
    time_width = 100

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.patch, width = -(-(1 + config.neighbours) // _MOST_PATCHES), _CHANNELS * _CHANNEL
        if width % config.heads:
            raise InputError(f"For dygformer, --heads ({config.heads}) must divide its width, {width}.")
        fused = self.fused
        self.count_code = perceptron(1, _CHANNEL, _CHANNEL, fused=fused)
        # A graph with no edge features has one that is always 0.
        widths = (self.dim, max(1, edge_features), len(self.frequencies), _CHANNEL)
        self.channels = nn.ModuleList(Linear(self.patch * each, _CHANNEL, fused=fused) for each in widths)
        self.layers = nn.ModuleList(_Layer(width, config.heads, fused) for _ in range(2))
        self.output = Linear(width, self.dim, fused=fused)
        self.link = LinkScorer(self.dim, fused=fused)

    def score_pairs(self, roots: Roots, pairs: Pairs) -> Tensor:
        around, (*of_roots, of_pairs) = roots.neighbours, self.channels
        edges = around.edge_features()
        sequences = (  # each begins with the root itself
            torch.cat([roots.memory[:, None], around.states(roots.nodes)], dim=1),
            F.pad(edges, (0, int(not edges.shape[2]), 1, 0)),
            self.time_code(F.pad(around.ages(), (1, 0))),
        )
        # These three do not depend on the other end, so a source's serve all of its pairs.
        own = [channel(self._in_patches(each)) for channel, each in zip(of_roots, sequences, strict=True)]
        shared = of_pairs(self._in_patches(self.count_code(pairs.shared[..., None]).sum(dim=3)))
        tokens = torch.cat([pairs.sides(torch.cat(own, dim=2)), shared], dim=3).flatten(1, 2)
        for layer in self.layers:
            tokens = layer(tokens, roots.dropout)
        sources, destinations = self.output(tokens.unflatten(1, (2, -1)).mean(dim=2)).unbind(1)
        return self.link(sources, destinations)[0]

    def _in_patches(self, sequences: Tensor) -> Tensor:
        if missing := -sequences.shape[-2] % self.patch:
            sequences = F.pad(sequences, (0, 0, 0, missing))
        return sequences.unflatten(-2, (-1, self.patch)).flatten(-2)


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, fused: bool) -> None:
        super().__init__()
        self.heads, self.fused, self.norm = heads, fused, LayerNorm(width, fused=fused)
        self.projections = Linear(width, 3 * width, fused=fused)
        self.output = Linear(width, width, fused=fused)
        self.feed_forward = FeedForward(width, 4 * width, fused=fused)

    def forward(self, tokens: Tensor, dropout: Dropout) -> Tensor:
        (pairs, length, _), fused = tokens.shape, self.fused
        projected = self.projections(self.norm(tokens)).unflatten(2, (3, self.heads, -1))
        attended = self_attention(
            projected, dropout.next_window(pairs, self.heads, length, length), fused=fused
        )
        tokens = dropout_add(self.output(attended), tokens, dropout.next_window(*tokens.shape), fused=fused)
        return self.feed_forward(tokens, dropout)
