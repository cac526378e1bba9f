"""The layer that embeds a root from its latest events."""

import torch
from torch import Tensor, nn

from engine.kernels.attention_layer import Weights, attend_and_mix
from engine.kernels.layer_norm import relu_norm
from engine.kernels.linear import product_by_head
from engine.kernels.take_rows import slots_taken
from engine.kernels.temporal_attention import Neighbourhood, temporal_attention
from engine.nn.linear import Linear
from engine.nn.plain import is_plain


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

    def by_head(self, roots: Tensor, nodes: Tensor, around: Neighbourhood) -> Tensor:
        """[heads, roots, dim / heads]. One root stands for all, and `nodes` may lack leading columns of 0."""
        # The kernels give frequencies no gradient.
        fused, by_head = self.fused and not around.frequencies.requires_grad, (self.heads, -1)
        # A CPU projects once for all of a node's roots. On a GPU, summing their gradients would cost as much.
        askers = slots_taken(roots, nodes) if fused and not nodes.is_cuda else None
        if askers is not None:
            roots = nodes[: int(askers.row.max()) + 1]  # the plan gives roots the first rows
        queries = self.query(roots).unflatten(1, by_head).transpose(0, 1)
        key, value = self.key.weight, self.value.weight
        if lacking := key.shape[1] - nodes.shape[1] - around.features.shape[1] - len(around.frequencies):
            key, value = key[:, lacking:].contiguous(), value[:, lacking:].contiguous()
        projected = product_by_head(queries, key.unflatten(0, by_head), fused=fused)
        if askers is None and len(roots) < len(around.age):
            projected = projected.expand(-1, len(around.age), -1)
        summed = temporal_attention(projected, nodes, around, queries.shape[2] ** -0.5, askers, fused=fused)
        return product_by_head(summed, value.unflatten(0, by_head).mT, fused=fused)


class TemporalAttention(NeighbourAttention):
    def __init__(self, dim: int, neighbour_width: int, heads: int, *, fused: bool) -> None:
        super().__init__(dim, neighbour_width, heads, fused=fused)
        self.output = Linear(2 * dim, dim, fused=fused)
        self.norm = nn.LayerNorm(dim)

    def forward(self, roots: Tensor, nodes: Tensor, around: Neighbourhood) -> Tensor:
        if self._is_one_step(roots, nodes, around):
            query, output = self.query, self.output
            weights = Weights(
                query.weight, query.bias, self.key.weight, self.value.weight, output.weight, output.bias
            )
            mixed = attend_and_mix(roots, nodes, around, weights)
        else:
            mixed = self.output(torch.cat([*self.by_head(roots, nodes, around), roots], dim=1))
        return relu_norm(mixed, self.norm, fused=self.fused and is_plain(self.norm, nn.LayerNorm))

    def _is_one_step(self, roots: Tensor, nodes: Tensor, around: Neighbourhood) -> bool:
        """Whatever is not is left to the layers, which take it or say what is wrong."""
        if not (self.fused and nodes.is_cuda) or around.frequencies.requires_grad:
            return False
        dim, width = self.key.weight.shape
        return (
            all(is_plain(layer, Linear) and layer.bias is not None for layer in (self.query, self.output))
            and roots.is_cuda
            and roots.dtype == nodes.dtype == torch.float32
            and (*roots.shape, self.heads) == (len(around.age), dim, around.dropout_mask.shape[1])
            and self.output.weight.shape == (dim, 2 * dim)
            and nodes.shape[1] + around.features.shape[1] + len(around.frequencies) == width
        )
