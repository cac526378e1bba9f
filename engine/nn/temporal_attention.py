"""The layer that embeds a root from its latest events."""

from typing import Any

import torch
from torch import Tensor, nn

from engine.kernels.temporal_attention import Neighbourhood, temporal_attention


class NeighbourAttention(nn.Module):
    """Multi-head attention that projects once a root, not once a neighbour.

    Keys and values are linear in x_j, so q·(W_k x_j) = (W_kᵀq)·x_j and Σ a W_v x_j = W_v Σ a x_j.
    """

    def __init__(self, dim: int, neighbour_width: int, heads: int, *, fused: bool) -> None:
        super().__init__()
        self.heads, self.fused = heads, fused
        self.query = nn.Linear(dim, dim)
        self.key = nn.Linear(neighbour_width, dim, bias=False)
        self.value = nn.Linear(neighbour_width, dim, bias=False)

    def by_head(self, roots: Tensor, nodes: Tensor, around: Neighbourhood) -> Tensor:
        """[heads, roots, dim / heads]"""
        by_head = (self.heads, -1)
        queries = self.query(roots).unflatten(1, by_head).transpose(0, 1)
        projected = _ProductByHead.apply(queries, self.key.weight.unflatten(0, by_head))
        summed = temporal_attention(projected, nodes, around, queries.shape[2] ** -0.5, fused=self.fused)
        return _ProductByHead.apply(summed, self.value.weight.unflatten(0, by_head).transpose(1, 2))


class TemporalAttention(NeighbourAttention):
    def __init__(self, dim: int, neighbour_width: int, heads: int, *, fused: bool) -> None:
        super().__init__(dim, neighbour_width, heads, fused=fused)
        self.output = nn.Linear(2 * dim, dim)
        self.norm = nn.LayerNorm(dim)

    def forward(self, roots: Tensor, nodes: Tensor, around: Neighbourhood) -> Tensor:
        return self.norm(self.output(torch.cat([*self.by_head(roots, nodes, around), roots], dim=1)).relu())


class _ProductByHead(torch.autograd.Function):
    """`bmm` of [heads, roots, a] and [heads, a, b].

    The weights' gradient is a small matrix summed over all roots. cuBLAS shares such a sum among
    multiprocessors for a single product but not for a batch of them, so each head gets its own.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weights)
        return torch.bmm(rows, weights)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        rows, weights = ctx.saved_tensors
        d_weights = torch.empty_like(weights)
        for head in range(len(weights)):
            torch.mm(rows[head].T, d_out[head], out=d_weights[head])
        return torch.bmm(d_out, weights.transpose(1, 2)), d_weights
