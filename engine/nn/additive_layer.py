"""What GAT and GATv2 share: self-loops, the residual, the bias, and the end of the reference path."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.kernels.graph_attention.fixed import Edges, edge_tensor
from engine.kernels.graph_attention.reference import drop_old_loops, with_self_loops
from engine.nn.attention_layer import Channels, MultiHeadLayer, widen_under_autocast
from engine.nn.loop_features import FillValue, append_loop_features, check_fill_value
from engine.nn.per_edge import attention_weights, enter_reference_path, weighted_sum
from engine.nn.projection import Projection, glorot_, projection


class AdditiveLayer(MultiHeadLayer):
    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int,
        concat: bool,
        negative_slope: float,
        dropout: float,
        add_self_loops: bool,
        edge_dim: int | None,
        fill_value: FillValue,
        schedule: str,
        message_passing: dict[str, Any],
    ) -> None:
        super().__init__(
            in_channels, out_channels, heads, concat, dropout, edge_dim, schedule, message_passing
        )
        check_fill_value(fill_value)
        self.negative_slope = negative_slope
        self.add_self_loops = add_self_loops
        self.fill_value = fill_value

    def _into_heads(self, width: int, bias: bool = False) -> Projection:
        return projection(width, self.heads * self.out_channels, bias=bias, glorot=True)

    def _attention_vector(self) -> nn.Parameter:
        return nn.Parameter(torch.empty(1, self.heads, self.out_channels))

    def _add_output_terms(self, residual: bool, bias: bool) -> None:
        """Called last: an optimiser's saved state finds parameters by their order, which must be PyG's."""
        width = self._output_width()
        self.residual = residual
        self.res = projection(self._input_widths()[1], width, bias=False, glorot=True) if residual else None
        self.bias = nn.Parameter(torch.empty(width)) if bias else None

    def reset_parameters(self) -> None:
        # Not `children`, which would skip a shared projection's second draw, and so leave PyG's stream.
        for child in self._modules.values():
            if isinstance(child, Projection):
                child.reset_parameters()
        for name, parameter in self.named_parameters(recurse=False):
            if name.startswith("att"):
                glorot_(parameter)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def _edges_in_heads(self, edge_index: Edges, edge_attr: Tensor, sources: int, targets: int) -> Tensor:
        """With a row for each edge, and then for each new self-loop."""
        features = self._edge_features(edge_index, edge_attr)
        if self.add_self_loops:
            features = append_loop_features(
                features, edge_tensor(edge_index), self.fill_value, min(sources, targets)
            )
        return self._project_edges(features)

    def _reference_edges(
        self, edge_index: Edges, shifts: Tensor | None, sources: int, targets: int
    ) -> tuple[Tensor, Tensor | None]:
        edge_index = enter_reference_path(self, edge_index, sources, targets)
        if not self.add_self_loops:
            return edge_index, shifts
        shifts = None if shifts is None else drop_old_loops(shifts, edge_index)
        return with_self_loops(edge_index, min(sources, targets)), shifts

    def _attend_by_edge(
        self, scores: Tensor, values: Tensor, dst: Tensor, targets: int
    ) -> tuple[Tensor, Tensor]:
        """The sums, and the weights after dropout."""
        weights = functional.dropout(attention_weights(scores, dst, targets), self._active_dropout())
        return weighted_sum(weights, values, dst, targets), weights

    def _finish(self, attended: Tensor, x_dst: Tensor | None) -> Tensor:
        out = self._merge_heads(attended)
        if self.res is not None and x_dst is not None:
            out = out + self.res(x_dst)
        return widen_under_autocast(out) if self.bias is None else out + self.bias
