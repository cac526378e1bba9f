"""The layers' reference path, for options that need a tensor with a row for each edge."""

import warnings

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels.graph_attention.fixed import Edges, edge_tensor
from engine.kernels.graph_attention.reference import edge_softmax, sum_by_target, with_self_loops
from engine.util.options import unknown

FillValue = float | Tensor | str | None

_REDUCTIONS = {"mean": "mean", "add": "sum", "sum": "sum", "min": "amin", "max": "amax", "mul": "prod"}


def enter_reference_path(
    layer: object, edges: Edges, edge_attr: Tensor | None, sources: int, targets: int
) -> Tensor:
    """Warn of the cost, and check the edges as the fused path would. Returns a copy, as int64."""
    option = "return_attention_weights" if edge_attr is None else "edge_attr"
    warnings.warn(
        f"{type(layer).__name__} cannot fuse {option}, so it takes the reference path, which is slower and "
        "keeps tensors with a row for each edge.",
        stacklevel=2,
    )
    edge_index = edge_tensor(edges).to(torch.int64, copy=True)
    if edge_attr is not None and len(edge_attr) != edge_index.shape[1]:
        raise InputError(f"edge_attr has {len(edge_attr):,} rows, for {edge_index.shape[1]:,} edges.")
    for ends, count, side in zip(edge_index, (sources, targets), ("source", "target"), strict=True):
        outside = ends[(ends < 0) | (ends >= count)]
        if len(outside):
            raise InputError(f"edge_index names {side} {int(outside[0])}, but there are {count:,} {side}s.")
    return edge_index


def attention_weights(scores: Tensor, targets: Tensor, count: int) -> Tensor:
    """In float32 at least: a half type cannot sum a hub's exponentials."""
    return edge_softmax(scores.to(torch.promote_types(scores.dtype, torch.float32)), targets, count)


def weighted_sum(weights: Tensor, values: Tensor, targets: Tensor, count: int) -> Tensor:
    return sum_by_target(weights[..., None] * values, targets, count).to(values.dtype)


def check_fill_value(fill_value: FillValue) -> None:
    if isinstance(fill_value, str) and fill_value not in _REDUCTIONS:
        raise unknown("fill_value", fill_value, _REDUCTIONS)


def replace_self_loops(
    edge_index: Tensor, edge_attr: Tensor | None, fill_value: FillValue, sources: int, targets: int
) -> tuple[Tensor, Tensor | None]:
    """One self-loop a node, after the other edges. `fill_value` gives the loops' features."""
    loops = min(sources, targets)
    if edge_attr is not None:
        kept = edge_index[0] != edge_index[1]
        edge_attr = edge_attr[kept]
        filled = _loop_features(edge_attr, edge_index[1, kept], targets, fill_value, loops)
        edge_attr = torch.cat([edge_attr, filled])
    return with_self_loops(edge_index, loops), edge_attr


def _loop_features(edge_attr: Tensor, ends: Tensor, targets: int, fill: FillValue, loops: int) -> Tensor:
    width = edge_attr.shape[1:]
    if not isinstance(fill, str):
        value = 1.0 if fill is None else fill
        return torch.as_tensor(value, dtype=edge_attr.dtype, device=edge_attr.device).expand(loops, *width)
    index = ends.view(-1, *[1] * len(width)).expand_as(edge_attr)
    no_edges = edge_attr.new_full((targets, *width), 1 if fill == "mul" else 0)
    return no_edges.scatter_reduce(0, index, edge_attr, _REDUCTIONS[fill], include_self=False)[:loops]
