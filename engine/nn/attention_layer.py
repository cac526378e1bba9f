"""What the graph attention layers share: PyG's conventions for arguments, and the checks on them."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from engine.errors import InputError
from engine.kernels.graph_attention.fixed import Edges, edge_tensor
from engine.kernels.graph_attention.prepared import check_layout
from engine.nn.pyg_tools import refuse_pyg_tools
from engine.strategies.schedules import SCHEDULES
from engine.util.options import unknown

Channels = int | tuple[int, int]
Features = Tensor | tuple[Tensor, Tensor | None]
Output = Tensor | tuple[Tensor, tuple[Tensor, Tensor]]
"""With attention weights: (output, (edge_index, weights [edges, heads]))."""

# The keywords of PyG's `MessagePassing`: the values that describe what the kernels do, and the remedy.
_MESSAGE_PASSING: dict[str, tuple[tuple[Any, ...], str]] = {
    "aggr": (("add", "sum"), "the kernels sum the weighted values. Use PyG's layer for another aggregation"),
    "aggr_kwargs": ((None, {}), "a sum takes no arguments. Leave it out"),
    "flow": (("source_to_target",), "sources are in row 0. Make edge_index.flip(0) once, and pass that"),
    "node_dim": ((0, -2), "features are [nodes, channels]. Leave it out"),
    "decomposed_layers": ((1,), "no tensor has a row for each edge, so none needs splitting. Leave it out"),
}


def widen_under_autocast(x: Tensor) -> Tensor:
    """Where PyG's layer mixes a half type with float32, and so returns float32."""
    return x.float() if x.dtype.itemsize < 4 and torch.is_autocast_enabled(x.device.type) else x


class AttentionLayer(nn.Module):
    def __init__(self, schedule: str, message_passing: dict[str, Any]) -> None:
        super().__init__()
        layer = type(self).__name__
        for name, value in message_passing.items():
            if name not in _MESSAGE_PASSING:
                raise TypeError(f"{layer} got an unexpected keyword argument {name!r}")
            honoured, reason = _MESSAGE_PASSING[name]
            if value not in honoured:
                raise InputError(f"{layer} cannot take {name}={value!r}: {reason}.")
        if schedule not in (known := ("auto", *SCHEDULES)):
            raise unknown("schedule", schedule, known)
        self.schedule = schedule

    def named_modules(self, *arguments: Any, **options: Any) -> Iterator[tuple[str, nn.Module]]:
        if not torch.compiler.is_compiling():
            refuse_pyg_tools(self, inspect.currentframe())
        return super().named_modules(*arguments, **options)

    def _check_inputs(self, edge_index: Edges, *features: Tensor | None) -> None:
        layer = type(self).__name__
        check_layout(edge_tensor(edge_index))
        for x in features:
            if x is not None and x.dim() != 2:
                raise InputError(f"{layer} takes features of shape [nodes, channels], not {list(x.shape)}.")


class MultiHeadLayer(AttentionLayer):
    """A layer that projects its input into heads."""

    lin_edge: nn.Module | None

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int,
        concat: bool,
        dropout: float,
        edge_dim: int | None,
        schedule: str,
        message_passing: dict[str, Any],
    ) -> None:
        super().__init__(schedule, message_passing)
        if heads < 1 or out_channels < 1:
            raise InputError(f"heads and out_channels must be at least 1, not {heads} and {out_channels}.")
        if not 0 <= dropout <= 1:
            raise InputError(f"dropout must be from 0 to 1, not {dropout}.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.heads = heads
        self.concat = concat
        self.dropout = dropout
        self.edge_dim = edge_dim

    def _input_widths(self) -> tuple[int, int]:
        """Of the sources, and of the targets."""
        widths = self.in_channels
        return widths if isinstance(widths, tuple | list) else (widths, widths)

    def _output_width(self) -> int:
        return self.out_channels * (self.heads if self.concat else 1)

    def _active_dropout(self) -> float:
        return self.dropout if self.training else 0.0

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.view(x.shape[0], self.heads, self.out_channels)

    def _merge_heads(self, x: Tensor) -> Tensor:
        return x.flatten(1) if self.concat else x.mean(1)

    def _both_sides(self, x: Features, edge_index: Edges) -> tuple[Tensor, Tensor]:
        """The features of the sources and of the targets."""
        sources, targets = (x, x) if isinstance(x, Tensor) else x
        if targets is None:
            raise InputError(f"{type(self).__name__} needs the targets' features: pass (x_src, x_dst).")
        self._check_inputs(edge_index, sources, targets)
        return sources, targets

    def _edge_features(self, edge_index: Edges, edge_attr: Tensor) -> Tensor:
        """As [edges, features]."""
        if self.lin_edge is None:
            raise InputError(
                f"{type(self).__name__} was given edge_attr, but built without edge_dim, so it cannot use "
                "it. Set edge_dim, or leave edge_attr out."
            )
        rows, edges = edge_attr.shape[0], edge_tensor(edge_index).shape[1]
        if rows != edges:
            raise InputError(f"edge_attr has {rows:,} rows, for {edges:,} edges.")
        return edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr

    def _project_edges(self, features: Tensor) -> Tensor:
        assert self.lin_edge is not None
        return self._split_heads(self.lin_edge(features))

    def __repr__(self) -> str:
        schedule = "" if self.schedule == "auto" else f", schedule={self.schedule!r}"
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, heads={self.heads}{schedule})"
