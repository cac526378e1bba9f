"""The graph transformer layer of Shi et al. (2021)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from engine.errors import InputError
from engine.kernels.graph_attention.fixed import Edges
from engine.kernels.graph_attention.operator import graph_attention
from engine.kernels.graph_attention.reference import by_edge
from engine.nn.attention_layer import Channels, Features, MultiHeadLayer, Output, widen_under_autocast
from engine.nn.per_edge import attention_weights, enter_reference_path, weighted_sum
from engine.nn.projection import Projection, project_into_heads, projection


class TransformerConv(MultiHeadLayer):
    """Dot-product attention over each node's edges, with the arguments and weights of PyG's layer.

    `schedule` names the kernel schedule. `return_attention_weights` is not fused.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
        *,
        schedule: str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim, schedule, kwargs)
        self.beta = beta and root_weight
        self.root_weight = root_weight
        source_width, target_width = self._input_widths()
        width = heads * out_channels
        self.lin_key = projection(source_width, width, bias=bias)
        self.lin_query = projection(target_width, width, bias=bias)
        self.lin_value = projection(source_width, width, bias=bias)
        self.lin_edge = None if edge_dim is None else projection(edge_dim, width, bias=False)
        # PyG's checkpoints hold this even without `root_weight`.
        self.lin_skip = projection(target_width, self._output_width(), bias=bias)
        self.lin_beta = projection(3 * self._output_width(), 1, bias=False) if self.beta else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for child in self.children():
            if isinstance(child, Projection):
                child.reset_parameters()

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Output:
        x_src, x_dst = self._both_sides(x, edge_index)
        if self.lin_edge is not None and edge_attr is None:
            raise InputError(
                f"TransformerConv was built with edge_dim={self.edge_dim}, so it needs edge_attr."
            )
        q, k, v, skip = self._project(x_src, x_dst)
        shifts = (
            None if edge_attr is None else self._project_edges(self._edge_features(edge_index, edge_attr))
        )
        # PyG's layer returns the weights for False too, and its callers unpack them.
        if return_attention_weights is None:
            out = graph_attention(
                q, k, v, edge_index, shifts=shifts, dropout=self._active_dropout(), schedule=self.schedule
            )
            return self._finish(out, skip)

        src, dst = edge_index = enter_reference_path(self, edge_index, len(k), len(q))
        keys, values = by_edge(k, src), by_edge(v, src)
        if shifts is not None:
            keys, values = keys + shifts, values + shifts
        weights = attention_weights((by_edge(q, dst) * keys).sum(-1) * self.out_channels**-0.5, dst, len(q))
        kept = functional.dropout(weights, self._active_dropout())
        return self._finish(weighted_sum(kept, values, dst, len(q)), skip), (edge_index, weights)

    def _project(self, x_src: Tensor, x_dst: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """Queries, keys and values, in heads; and the skip connection, if there is one."""
        if x_dst is x_src and self.root_weight and self.concat:
            together = (self.lin_query, self.lin_key, self.lin_value, self.lin_skip)
            q, k, v, skip = project_into_heads(x_src, together, self.heads)
            return q, k, v, skip.flatten(1)
        q = self._split_heads(self.lin_query(x_dst))
        k, v = project_into_heads(x_src, (self.lin_key, self.lin_value), self.heads)
        return q, k, v, self.lin_skip(x_dst) if self.root_weight else None

    def _finish(self, attended: Tensor, skip: Tensor | None) -> Tensor:
        # Autocast does PyG's sums in float32 on a GPU only.
        out = self._merge_heads(widen_under_autocast(attended) if attended.is_cuda else attended)
        if skip is None:
            return out
        if self.lin_beta is None:
            return out + skip
        change = out - skip
        return out - self.lin_beta(torch.cat([out, skip, change], dim=1)).sigmoid() * change
