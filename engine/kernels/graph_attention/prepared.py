"""A graph's edges, sorted both ways."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels.graph_attention.pieces import COUNTS, Census, Pieces, cut_rows, exact_room
from engine.kernels.graph_attention.sorting import SortedEdges, read_ends, sort_edges
from engine.kernels.graph_attention.watch import Watch

MAX_EDGES = 2**31 - 2**20  # indices are 32-bit, and kernels count a little past the end


class Adjacency:
    """Edges sorted by one end, the *row*. What only some schedules need is made on first use."""

    def __init__(self, edges: SortedEdges, census: Census) -> None:
        self.rows, self.edges, self.max_degree = edges.offsets.shape[0] - 1, census.edges, census.max_degree
        self.offsets, self.other = edges.offsets, edges.other
        self.order = edges.order
        """Each edge's place before it was sorted."""
        self._counts, self._census = edges.counts, census
        self._pieces: dict[int, Pieces] = {}
        self._tiles: dict[int, Tensor] = {}

    @cached_property
    def recipes(self) -> dict[Hashable, Any]:
        """The launches that have been worked out for these edges."""
        return {}

    @cached_property
    def edge_row(self) -> Tensor:
        return torch.repeat_interleave(self.offsets.diff(), output_size=self.edges)

    def pieces(self, length: int) -> Pieces:
        """Each row as equal pieces of at most `length` edges."""
        if length not in self._pieces:
            self._pieces[length] = exact_room(self.offsets, self._census, length)
            cut_rows(self._pieces[length], self.offsets, self._counts, length)
        return self._pieces[length]

    def tiles(self, size: int) -> Tensor:
        """The first row of each tile, then the end. A tile has under `size` edges before its last row."""
        if size not in self._tiles:
            # Rows count too, so that isolated ones do not pile up in one tile.
            work = self.offsets + torch.arange(self.rows + 1, device=self.offsets.device)
            marks = torch.arange(0, self.edges + self.rows + size, size, device=work.device)
            firsts = torch.searchsorted(work, marks, out_int32=True).clamp(max=self.rows)
            self._tiles[size] = firsts.unique_consecutive()
        return self._tiles[size]


class PreparedGraph:
    watch: Watch | None = None
    """On a GPU, for edges that their owner may refill."""

    def __init__(
        self, edge_index: Tensor, sources: int, targets: int, self_loops: bool, training: bool
    ) -> None:
        """The host waits for a GPU once. With `training`, that wait covers the backward pass's edges too."""
        if edge_index.is_cuda and torch.cuda.is_current_stream_capturing():
            raise InputError("Call attention once with this edge_index before capturing it in a CUDA graph.")
        _check_size(edge_index, sources, targets)
        report = torch.zeros(2 * COUNTS + 1, dtype=torch.int32, device=edge_index.device)
        *counts, out_of_range = report.split_with_sizes([COUNTS, COUNTS, 1])
        loops = min(sources, targets) if self_loops else 0
        source, target = read_ends(edge_index, sources, targets, loops, out_of_range).unbind()
        sides = [sort_edges(target, source, targets, counts[0])]
        if training:
            sides.append(sort_edges(sides[0].other, sides[0].rows, sources, counts[1]))
        seen = report.tolist()
        if seen[-1] or not edge_index.is_cuda:
            check_edges(edge_index, sources, targets)
        self.by_target, self._sources = Adjacency(sides[0], Census.of(seen)), sources
        if training:
            self.by_source = Adjacency(sides[1], Census.of(seen[COUNTS:]))

    @cached_property
    def by_source(self) -> Adjacency:
        """Only backward needs it. Its `order` is each edge's place in `by_target`."""
        source, target = self.sorted_edges().int()
        edges = sort_edges(source, target, self._sources, source.new_zeros(COUNTS))
        return Adjacency(edges, Census.of(edges.counts.tolist()))

    def sorted_edges(self) -> Tensor:
        """As an `edge_index`, in the order of `by_target`."""
        return torch.stack([self.by_target.other[: self.by_target.edges], self.by_target.edge_row]).long()

    def gave_nan(self) -> bool:
        return self.watch is not None and self.watch.has_fired()


def check_layout(edge_index: object) -> None:
    if not isinstance(edge_index, Tensor) or edge_index.layout != torch.strided:
        raise InputError(
            "edge_index must be a dense [2, edges] tensor, not a sparse adjacency, an array or a list. For a "
            "transposed adjacency, pass adj_t.to_sparse_coo().coalesce().indices().flip(0), made once."
        )
    shape, dtype = edge_index.shape, edge_index.dtype
    if len(shape) != 2 or shape[0] != 2 or dtype not in (torch.int32, torch.int64):
        raise InputError(f"edge_index must be [2, edges] of int32 or int64, not {list(shape)} of {dtype}.")


def check_edges(edge_index: Tensor, sources: int, targets: int) -> None:
    """A kernel would follow a wrong index into other memory."""
    _check_size(edge_index, sources, targets)
    if not edge_index.numel():
        return
    # The lowest source and target, then the highest.
    for place, node in enumerate(torch.cat(edge_index.aminmax(dim=1)).tolist()):
        name, count = ("q", targets) if place % 2 else ("k", sources)
        if not 0 <= node < count:
            raise InputError(
                f"Row {place % 2} of edge_index holds node {node}, but {name} has {count} nodes. "
                "Row 0 holds sources, which index k and v; row 1 holds targets, which index q."
            )


def _check_size(edge_index: Tensor, sources: int, targets: int) -> None:
    if max(edge_index.shape[1] + min(sources, targets), sources, targets) > MAX_EDGES:
        raise InputError(f"Graph attention takes at most {MAX_EDGES:,} edges, and as many nodes.")
