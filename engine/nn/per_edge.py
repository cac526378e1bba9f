"""The layers' reference path, which returns each edge's attention weight."""

import warnings

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels.graph_attention.fixed import Edges, edge_tensor
from engine.kernels.graph_attention.reference import edge_softmax, sum_by_target


def enter_reference_path(layer: object, edges: Edges, sources: int, targets: int) -> Tensor:
    """Warn of the cost, and check the edges as the fused path would. Returns a copy, as int64."""
    warnings.warn(
        f"{type(layer).__name__} cannot fuse return_attention_weights, so it takes the reference path, "
        "which is slower and keeps tensors with a row for each edge.",
        stacklevel=2,
    )
    edge_index = edge_tensor(edges).to(torch.int64, copy=True)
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
