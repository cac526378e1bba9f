"""`prepare_graph`: edges that nobody can change, and that attention therefore need not compare."""

import torch
from torch import Tensor

from engine.kernels.graph_attention.cache import trust
from engine.kernels.graph_attention.prepared import check_edges, check_layout


class FixedGraph:
    """A private copy of an `edge_index`. It holds only a tensor, so `torch.compile` sees through it."""

    def __init__(self, edge_index: Tensor) -> None:
        with torch.inference_mode(False):  # so that it serves training too
            self._edge_index = torch.empty(edge_index.shape, dtype=edge_index.dtype, device=edge_index.device)
        trust(self._edge_index.copy_(edge_index))

    def __reduce__(self) -> tuple[type["FixedGraph"], tuple[Tensor]]:
        return FixedGraph, (self._edge_index,)

    def __repr__(self) -> str:
        return f"FixedGraph({self._edge_index.shape[1]:,} edges on {self._edge_index.device})"


Edges = Tensor | FixedGraph


def prepare_graph(edge_index: Edges, nodes: int | tuple[int, int] | None = None) -> FixedGraph:
    """A private copy of the edges, which the layers and `graph_attention` take in place of `edge_index`.

    The first call that uses it sorts it, and later ones do no work on the edges. With `nodes`, or a pair
    (sources, targets), an index out of range is refused here rather than by that call.
    """
    edge_index = edge_tensor(edge_index)
    check_layout(edge_index)
    if nodes is not None:
        check_edges(edge_index, *(nodes if isinstance(nodes, tuple | list) else (nodes, nodes)))
    return FixedGraph(edge_index)


def edge_tensor(edges: Edges) -> Tensor:
    """For reading only: a fixed graph's tensor must never reach a user."""
    return edges._edge_index if isinstance(edges, FixedGraph) else edges
