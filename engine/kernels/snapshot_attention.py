"""GAT's attention over a snapshot, on the fused kernels, from buffers that are filled again and again."""

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.kernels.graph_attention import fused as kernels
from engine.kernels.graph_attention import tuning
from engine.kernels.graph_attention.pieces import Pieces, cut_rows, room_for_any, take_census
from engine.kernels.graph_attention.prepared import Adjacency, PreparedGraph
from engine.kernels.snapshot_rows import Rows
from engine.kernels.sum_sources import by_entry, sum_entries

_SLOPE = 0.2


class _Refilled(Adjacency):
    """Its sizes are upper bounds, so every snapshot gets the same launches."""

    def __init__(self, rows: Rows, order: Tensor, largest_row: int, shape: tuning.Shape) -> None:
        self.rows, self.edges, self.max_degree = rows.nodes, len(rows.other), largest_row
        self.offsets, self.other, self.order = rows.offsets, rows.other, order
        self._pieces: dict[int, Pieces] = {}
        if self.offsets.is_cuda and tuning.auto_schedule(shape, self) == "split":
            length = tuning.piece_length(shape, self)
            self._pieces[length] = room_for_any(self.offsets, self.edges, length)
            self.refresh()

    def refresh(self) -> None:
        for length, room in self._pieces.items():
            cut_rows(room, self.offsets, take_census(self.offsets), length)


class SnapshotGraph(PreparedGraph):
    def __init__(
        self, rows: Rows, by_source: Rows, twin: Tensor, largest_row: int, shape: tuning.Shape
    ) -> None:
        self.rows = rows
        self._both = [
            _Refilled(*side, largest_row, shape) for side in ((rows, rows.places), (by_source, twin))
        ]
        self.by_target, self.by_source = self._both

    def refresh(self) -> None:
        """Call when the rows have changed."""
        for adjacency in self._both:
            adjacency.refresh()

    def sorted_edges(self) -> Tensor:
        return torch.stack([self.rows.other, self.rows.row])[:, : int(self.rows.offsets[-1])].long()


def snapshot_attention(q: Tensor, k: Tensor, v: Tensor, graph: SnapshotGraph, *, fused: bool) -> Tensor:
    """As `graph_attention` with the score "gat": `q` and `k` are [nodes, heads, 1]."""
    if fused:
        return kernels.attend(q, k, v, None, None, graph, True, _SLOPE, 0.0, False, "auto")
    rows = graph.rows
    scores = F.leaky_relu(by_entry(q[..., 0], rows.row) + by_entry(k[..., 0], rows.other), _SLOPE)
    tops = scores.new_zeros(rows.nodes + 1, scores.shape[1])
    tops.scatter_reduce_(
        0, rows.row.long()[:, None].expand_as(scores), scores.detach(), "amax", include_self=False
    )
    powers = (scores - tops[rows.row]).exp()
    messages = powers[..., None] * by_entry(v.flatten(1), rows.other).unflatten(1, v.shape[1:])
    return sum_entries(messages.flatten(1), rows).view_as(v) / sum_entries(powers, rows)[..., None]
