"""The GATv2 layer of Brody, Alon and Yahav (2022)."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from engine.kernels.graph_attention.fixed import Edges
from engine.kernels.graph_attention.operator import graph_attention
from engine.kernels.graph_attention.reference import by_edge
from engine.nn.additive_layer import AdditiveLayer
from engine.nn.attention_layer import Channels, Features, Output
from engine.nn.loop_features import FillValue


class GATv2Conv(AdditiveLayer):
    """Attention scored after the two ends are mixed, with the arguments and weights of PyG's layer.

    `schedule` names the kernel schedule. `return_attention_weights` is not fused.
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: FillValue = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        *,
        schedule: str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            heads,
            concat,
            negative_slope,
            dropout,
            add_self_loops,
            edge_dim,
            fill_value,
            schedule,
            kwargs,
        )
        self.share_weights = share_weights
        source_width, target_width = self._input_widths()
        self.lin_l = self._into_heads(source_width, bias)
        self.lin_r = self.lin_l if share_weights else self._into_heads(target_width, bias)
        self.att = self._attention_vector()
        self.lin_edge = None if edge_dim is None else self._into_heads(edge_dim)
        self._add_output_terms(residual, bias)
        self.reset_parameters()

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Output:
        x_src, x_dst = self._both_sides(x, edge_index)
        k = self._split_heads(self.lin_l(x_src))
        q = k if self.share_weights and x_dst is x_src else self._split_heads(self.lin_r(x_dst))
        shifts = None if edge_attr is None else self._edges_in_heads(edge_index, edge_attr, len(k), len(q))
        if not return_attention_weights:
            out = graph_attention(
                q,
                k,
                k,
                edge_index,
                score="gatv2",
                att=self.att.squeeze(0),
                shifts=shifts,
                negative_slope=self.negative_slope,
                dropout=self._active_dropout(),
                self_loops=self.add_self_loops,
                schedule=self.schedule,
            )
            return self._finish(out, x_dst)

        edge_index, shifts = self._reference_edges(edge_index, shifts, len(k), len(q))
        src, dst = edge_index
        values = by_edge(k, src)
        mixed = by_edge(q, dst) + values
        if shifts is not None:
            mixed = mixed + shifts
        scores = (functional.leaky_relu(mixed, self.negative_slope) * self.att).sum(-1)
        out, weights = self._attend_by_edge(scores, values, dst, len(q))
        return self._finish(out, x_dst), (edge_index, weights)
