"""Sorts edges by one end, with no wait for a GPU. It follows no index, so wrong ones do no harm yet.

On a small graph each call to torch takes longer than its work, so csrc/sort_edges.cu does all but the sort.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from engine.kernels import cuda

_NO_NODE = 2**31 - 1
_THREADS = 256


class SortedEdges(NamedTuple):
    """Those that were dropped come last."""

    rows: Tensor
    other: Tensor
    order: Tensor
    offsets: Tensor
    counts: Tensor


def read_ends(edge_index: Tensor, sources: int, targets: int, loops: int, out_of_range: Tensor) -> Tensor:
    """The edges as int32, and then the new self-loops. A GPU sets `out_of_range` if it finds such an index.

    Old self-loops stay, as edges of no node, since the host would have to wait to remove them.
    """
    if not edge_index.is_cuda:
        ends = edge_index.int()
        if not loops:
            return ends
        new_loops = torch.arange(loops, device=ends.device, dtype=ends.dtype).expand(2, -1)
        return torch.cat([ends.masked_fill(torch.eq(*ends), _NO_NODE), new_loops], dim=1)
    edges = edge_index.shape[1]
    ends = out_of_range.new_empty(2, edges + loops)
    given = (ends, out_of_range, edge_index.contiguous(), edges, loops, sources, targets)
    _launch(f"read_int{8 * edge_index.element_size()}", edges + loops, *given)
    return ends


def sort_edges(ends: Tensor, others: Tensor, count: int, counts: Tensor) -> SortedEdges:
    """`counts` starts at 0, and gets the census of the `count` rows."""
    rows, places = ends.sort(stable=True)
    if not ends.is_cuda:
        bounds = torch.arange(count + 1, device=rows.device, dtype=rows.dtype)
        offsets = torch.searchsorted(rows, bounds, out_int32=True)
        if count:
            counts[0], counts[1] = offsets[-1], offsets.diff().max()
        return SortedEdges(rows, others.index_select(0, places), places.int(), offsets, counts)
    edges = rows.shape[0]
    made = SortedEdges(rows, rows.new_empty(edges), rows.new_empty(edges), rows.new_empty(count + 1), counts)
    _launch("index_rows", max(edges, count + 1), *made[1:], rows, places, others, edges, count)
    return made


def _launch(kernel: str, items: int, first: Tensor, *rest: cuda.Argument) -> None:
    blocks = cuda.blocks_for(items, _THREADS)
    cuda.module("sort_edges", first.device).launch(kernel, blocks, _THREADS, first, *rest)
