"""DySAT (Sankar et al., 2020): GAT within each snapshot, then self-attention over each node's snapshots."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.config import RunConfig
from engine.kernels.graph_attention.tuning import Shape
from engine.kernels.snapshot_attention import snapshot_attention
from engine.models.snapshot_model import SnapshotModel, SnapshotView, of_nodes


class DySAT(SnapshotModel):
    def __init__(self, config: RunConfig, features: int) -> None:
        super().__init__(config, features)
        dim, self.by_head = config.dim, (config.heads, config.dim // config.heads)
        self.attention = Shape(config.heads, 1, dim // config.heads, torch.float32)

        def glorot(*shape: int) -> nn.Parameter:
            return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))

        self.projection, self.bias = glorot(dim, features), nn.Parameter(torch.zeros(dim))
        self.att_dst, self.att_src = glorot(*self.by_head), glorot(*self.by_head)
        self.positions = glorot(config.snapshots, dim)
        self.query, self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(3))
        self.feed_forward = nn.Linear(dim, dim)

    def forward(self, snapshots: Sequence[SnapshotView], nodes: Tensor | None) -> Tensor:
        # A score's terms are linear in X, so each is one product with it.
        heads = self.projection.unflatten(0, self.by_head)
        terms = [torch.einsum("hw,hwf->hf", att, heads) for att in (self.att_dst, self.att_src)]
        history = []
        for snapshot in snapshots:
            q, k = (F.linear(snapshot.features, term)[..., None] for term in terms)
            v = F.linear(snapshot.features, self.projection).unflatten(1, self.by_head)
            attended = snapshot_attention(q, k, v, snapshot.graph, fused=self.fused).flatten(1)
            history.append(F.elu(of_nodes(attended, nodes) + self.bias))
        return self._over_time(torch.stack(history) + self.positions[:, None])

    def _over_time(self, history: Tensor) -> Tensor:
        """Only the last position is read. It sees every snapshot, so causal attention masks nothing."""
        keys, values = (layer(history).unflatten(2, self.by_head) for layer in (self.key, self.value))
        query = self.query(history[-1]).unflatten(1, self.by_head) * self.by_head[1] ** -0.5
        weights = (keys * query).sum(dim=3, keepdim=True).softmax(dim=0)
        attended = (weights * values).sum(dim=0).flatten(1)
        return history[-1] + attended + self.feed_forward(attended).relu()
