"""The graph attention layer of Veličković et al. (2018)."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from engine.errors import InputError
from engine.kernels.gat_terms import dot_by_head, gat_terms
from engine.kernels.graph_attention.fixed import Edges
from engine.kernels.graph_attention.operator import graph_attention
from engine.kernels.graph_attention.reference import by_edge
from engine.nn.additive_layer import AdditiveLayer
from engine.nn.attention_layer import Channels, Features, Output
from engine.nn.loop_features import FillValue

Size = tuple[int | None, int | None]


class GATConv(AdditiveLayer):
    """Attention scored by a number for each end of an edge, with the arguments and weights of PyG's layer.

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
        source_width, target_width = self._input_widths()
        paired = isinstance(in_channels, tuple | list)
        self.lin = None if paired else self._into_heads(source_width)
        self.lin_src = self._into_heads(source_width) if paired else None
        self.lin_dst = self._into_heads(target_width) if paired else None
        self.att_src = self._attention_vector()
        self.att_dst = self._attention_vector()
        self.lin_edge = None if edge_dim is None else self._into_heads(edge_dim)
        self.att_edge = None if edge_dim is None else self._attention_vector()
        self._add_output_terms(residual, bias)
        self.reset_parameters()

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        size: Size | None = None,
        return_attention_weights: bool | None = None,
    ) -> Output:
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        self._check_inputs(edge_index, x_src, x_dst)
        targets = _target_count(x_src, x_dst, size)
        q, k, v = self._project(x_src, x_dst, targets)
        shifts = None
        if edge_attr is not None:
            shifts = dot_by_head(self._edges_in_heads(edge_index, edge_attr, len(v), targets), self.att_edge)
        if not return_attention_weights:
            out = graph_attention(
                q,
                k,
                v,
                edge_index,
                score="gat",
                shifts=shifts,
                negative_slope=self.negative_slope,
                dropout=self._active_dropout(),
                self_loops=self.add_self_loops,
                schedule=self.schedule,
            )
            return self._finish(out, x_dst)

        edge_index, shifts = self._reference_edges(edge_index, shifts, len(v), targets)
        src, dst = edge_index
        scores = by_edge(q, dst) + by_edge(k, src)
        if shifts is not None:
            scores = scores + shifts
        scores = functional.leaky_relu(scores.squeeze(2), self.negative_slope)
        out, weights = self._attend_by_edge(scores, by_edge(v, src), dst, targets)
        return self._finish(out, x_dst), (edge_index, weights)

    def _project(self, x_src: Tensor, x_dst: Tensor | None, targets: int) -> tuple[Tensor, Tensor, Tensor]:
        """The targets' and the sources' terms of the score, each [nodes, heads, 1], and the values."""
        lin_src, lin_dst = (self.lin_src, self.lin_dst) if self.lin is None else (self.lin, self.lin)
        assert lin_src is not None and lin_dst is not None
        v = self._split_heads(lin_src(x_src))
        if x_dst is x_src and lin_dst is lin_src:
            q, k = gat_terms(v, self.att_dst, self.att_src, fused=self.schedule != "unfused")
            return q, k, v
        k = dot_by_head(v, self.att_src)
        if x_dst is None:
            return k.new_zeros(targets, self.heads, 1), k, v
        return dot_by_head(self._split_heads(lin_dst(x_dst)), self.att_dst), k, v


def _target_count(x_src: Tensor, x_dst: Tensor | None, size: Size | None) -> int:
    sources, targets = (None, None) if size is None else size
    for stated, x, side in ((sources, x_src, "sources"), (targets, x_dst, "targets")):
        if stated is not None and x is not None and stated != x.shape[0]:
            raise InputError(f"size gives {stated} {side}, but their features have {x.shape[0]} rows.")
    if x_dst is not None:
        return x_dst.shape[0]
    return x_src.shape[0] if targets is None else targets
