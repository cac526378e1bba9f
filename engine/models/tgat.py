"""TGAT (Xu et al., 2020): layers of attention over each node's latest events, and no memory."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.config import RunConfig
from engine.errors import InputError
from engine.kernels.linear import linears
from engine.kernels.temporal_attention import Neighbourhood
from engine.models.event_model import EventModel, Roots
from engine.models.specs import MAX_LAYERS
from engine.nn.layer_norm import LayerNorm
from engine.nn.linear import Linear
from engine.nn.temporal_attention import NeighbourAttention


class TGAT(EventModel):
    samples_neighbours, max_layers = True, MAX_LAYERS
    time_width = 100

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.layers = nn.ModuleList(
            _Layer(self.dim, len(self.frequencies), edge_features, config.heads, self.fused)
            for _ in range(config.layers)
        )

    def embed(self, roots: Roots) -> Tensor:
        features = None if self.node_projection is None else roots.targets()
        return roots.through(
            partial(layer, features=features, is_blank=features is None and layer is self.layers[0])
            for layer in self.layers
        )


class _Layer(nn.Module):
    def __init__(self, dim: int, code: int, edge_features: int, heads: int, fused: bool) -> None:
        super().__init__()
        self.code, width = code, dim + code
        if width % heads:
            raise InputError(f"For tgat, --heads ({heads}) must divide the time code's width, {code}.")
        self.attention = NeighbourAttention(width, width + edge_features, heads, fused=fused)
        self.output, self.norm = Linear(width, width, fused=fused), LayerNorm(width, fused=fused)
        self.merge, self.embedding = Linear(width + dim, dim, fused=fused), Linear(dim, dim, fused=fused)

    def forward(
        self, own: Tensor, table: Tensor, around: Neighbourhood, features: Tensor | None, is_blank: bool
    ) -> Tensor:
        """With no features, the first layer's states are all 0. Leaving those out halves its arithmetic."""
        if is_blank:
            own, table = own[:1], table[:, :4]  # four, so that rows stay aligned for wide loads
        query = F.pad(own, (0, self.code), value=1.0)  # φ(0)
        attended = self.output(torch.cat([*self.attention.by_head(query, table, around)], dim=1))
        joined, weight = self.norm(query + attended), self.merge.weight
        if features is None:
            weight = weight[:, : joined.shape[1]].contiguous()
        else:
            joined = torch.cat([joined, features[: len(joined)]], dim=1)
        (hidden,) = linears((joined, weight, self.merge.bias), fused=self.merge.fused)
        return self.embedding(hidden.relu())
