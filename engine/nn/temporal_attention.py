"""The layer that embeds a root from its latest events."""

import torch
from torch import Tensor, nn

from engine.kernels.linear import product_by_head
from engine.kernels.relu_norm import relu_norm
from engine.kernels.temporal_attention import Neighbourhood, temporal_attention
from engine.nn.linear import Linear


class NeighbourAttention(nn.Module):
    """Multi-head attention that projects once a root, not once a neighbour.

    Keys and values are linear in x_j, so q·(W_k x_j) = (W_kᵀq)·x_j and Σ a W_v x_j = W_v Σ a x_j.
    """

    def __init__(self, dim: int, neighbour_width: int, heads: int, *, fused: bool) -> None:
        super().__init__()
        self.heads, self.fused = heads, fused
        self.query = Linear(dim, dim, fused=fused)
        self.key = nn.Linear(neighbour_width, dim, bias=False)
        self.value = nn.Linear(neighbour_width, dim, bias=False)

    def by_head(
        self, roots: Tensor, nodes: Tensor, around: Neighbourhood, *, own_rows: bool = False
    ) -> Tensor:
        """[heads, roots, dim / heads]

        `own_rows` says that each root is its row of `nodes`, unchanged. A CPU then projects once for all of
        a node's roots. On a GPU, summing their gradients would cost what that saves.
        """
        fused, by_head = self.fused, (self.heads, -1)
        askers = around.roots if own_rows and fused and not nodes.is_cuda else None
        if askers is not None:
            roots = nodes[: int(askers.row.max()) + 1]  # the plan gives roots the first rows
        queries = self.query(roots).unflatten(1, by_head).transpose(0, 1)
        projected = product_by_head(queries, self.key.weight.unflatten(0, by_head), fused=fused)
        summed = temporal_attention(projected, nodes, around, queries.shape[2] ** -0.5, askers, fused=fused)
        values = self.value.weight.unflatten(0, by_head).mT
        return product_by_head(summed, values, fused=fused, side_by_side=True)


class TemporalAttention(NeighbourAttention):
    def __init__(self, dim: int, neighbour_width: int, heads: int, *, fused: bool) -> None:
        super().__init__(dim, neighbour_width, heads, fused=fused)
        self.output = Linear(2 * dim, dim, fused=fused)
        self.norm = nn.LayerNorm(dim)

    def forward(
        self, roots: Tensor, nodes: Tensor, around: Neighbourhood, *, own_rows: bool = False
    ) -> Tensor:
        heads = self.by_head(roots, nodes, around, own_rows=own_rows)
        parts = [heads.transpose(0, 1).flatten(1)] if self.fused else list(heads)
        return relu_norm(self.output(torch.cat([*parts, roots], dim=1)), self.norm, fused=self.fused)
