"""A graph's edges, sorted both ways."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels.graph_attention.reference import with_self_loops
from engine.kernels.graph_attention.watch import Watch

MAX_EDGES = 2**31 - 2**20  # indices are 32-bit, and kernels count a little past the end


class Pieces(NamedTuple):
    """See csrc/attention_split.cu."""

    pieces: Tensor
    cut_rows: Tensor
    slots: int


class Adjacency:
    """Edges sorted by one end, the *row*. What only some schedules need is made on first use."""

    def __init__(self, rows: Tensor, others: Tensor, count: int) -> None:
        """`rows` is sorted."""
        self.rows, self.edges = count, len(rows)
        self.other = others.contiguous()
        bounds = torch.arange(count + 1, device=rows.device, dtype=rows.dtype)
        self.offsets = torch.searchsorted(rows, bounds, out_int32=True)
        self.max_degree = int(self.offsets.diff().max()) if count else 0
        self._pieces: dict[int, Pieces] = {}
        self._tiles: dict[int, Tensor] = {}

    @cached_property
    def edge_row(self) -> Tensor:
        return torch.repeat_interleave(self.offsets.diff(), output_size=self.edges)

    def pieces(self, length: int) -> Pieces:
        """Each row as equal pieces of at most `length` edges."""
        if length not in self._pieces:
            self._pieces[length] = self._cut(length)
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

    def _cut(self, length: int) -> Pieces:
        pieces, cut_rows, slots = padded_pieces(self.offsets, self.edges, length)
        pieces, cut_rows = pieces[pieces[:, 3] != slots - 1], cut_rows[cut_rows[:, 1] < cut_rows[:, 2]]
        return Pieces(pieces, cut_rows, int((pieces[:, 3] >= 0).sum()))


def padded_pieces(offsets: Tensor, edges: int, length: int) -> Pieces:
    """Pieces whose number depends on no tensor's values, so that a CUDA graph can make them.

    `edges` is an upper bound. Those that pad are empty, and leave their state in the last slot.
    """
    starts, degrees = offsets[:-1].long(), offsets.diff().long()
    counts = ((degrees + length - 1) // length).clamp(min=1)
    rows, most_cut = len(counts), edges // length
    numbers = torch.arange(rows + most_cut, device=offsets.device)
    row = torch.searchsorted(counts.cumsum(0), numbers, right=True)
    real, row = row < rows, row.clamp(max=rows - 1)
    place = numbers - (counts.cumsum(0) - counts)[row]
    begin, end = (real * (starts[row] + degrees[row] * (place + side) // counts[row]) for side in (0, 1))
    cut = real & (counts[row] > 1)
    slot = torch.where(cut, cut.cumsum(0) - 1, torch.where(real, -1, 2 * most_cut))
    # Long pieces go first, so that none is left running alone, and beside their like, since a warp's
    # teams keep step. Within a class the order stays, which keeps neighbouring rows' reads in cache.
    classes = torch.frexp((end - begin).float()).exponent
    pieces = torch.stack([row, begin, end, slot], dim=1).int()[
        classes.sort(descending=True, stable=True).indices
    ]

    cut_row = torch.searchsorted((counts > 1).cumsum(0), numbers[:most_cut], right=True)
    real, cut_row = cut_row < rows, cut_row.clamp(max=rows - 1)
    slots = real * counts[cut_row]
    ends = slots.cumsum(0)
    return Pieces(pieces, torch.stack([cut_row, ends - slots, ends], dim=1).int(), 2 * most_cut + 1)


class PreparedGraph:
    watch: Watch | None = None
    """On a GPU, for edges that their owner may refill."""

    def __init__(self, edge_index: Tensor, sources: int, targets: int, self_loops: bool) -> None:
        if edge_index.is_cuda and torch.cuda.is_current_stream_capturing():
            raise InputError("Call attention once with this edge_index before capturing it in a CUDA graph.")
        check_edges(edge_index, sources, targets)
        if self_loops:
            edge_index = with_self_loops(edge_index, min(sources, targets))
        source, target = edge_index.int()
        rows, order = target.sort(stable=True)
        self.by_target = Adjacency(rows, source[order], targets)
        self._sources = sources

    @cached_property
    def by_source(self) -> tuple[Adjacency, Tensor]:
        """Only backward needs it. With it comes each edge's place in `by_target`."""
        rows, twin = self.by_target.other.sort(stable=True)
        targets = torch.searchsorted(self.by_target.offsets, twin.int(), right=True, out_int32=True) - 1
        return Adjacency(rows, targets, self._sources), twin.int()

    def sorted_edges(self) -> Tensor:
        """As an `edge_index`, in the order of `by_target`."""
        return torch.stack([self.by_target.other, self.by_target.edge_row]).long()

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
    if max(edge_index.shape[1] + min(sources, targets), sources, targets) > MAX_EDGES:
        raise InputError(f"Graph attention takes at most {MAX_EDGES:,} edges, and as many nodes.")
    if edge_index.numel() == 0:
        return
    lows, highs = torch.stack(edge_index.aminmax(dim=1)).tolist()
    for row, (name, count) in enumerate((("k", sources), ("q", targets))):
        if lows[row] < 0 or highs[row] >= count:
            wrong = lows[row] if lows[row] < 0 else highs[row]
            raise InputError(
                f"Row {row} of edge_index holds node {wrong}, but {name} has {count} nodes. "
                "Row 0 holds sources, which index k and v; row 1 holds targets, which index q."
            )
