"""The buffers that hold one snapshot on the device, and what is derived from it without weights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from engine.kernels.graph_attention.tuning import Shape
from engine.kernels.snapshot_attention import SnapshotGraph
from engine.kernels.snapshot_rows import Rows, rebuild, transpose
from engine.kernels.sum_sources import sum_sources
from engine.plan.snapshots.builder import SnapshotBuilder


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What all the snapshots of a run have in common."""

    builder: SnapshotBuilder
    places: Tensor
    fixed_features: Tensor
    channels: int
    """Of the signals. With none, the log degree is the feature that varies."""
    horizon: int
    transposed: bool
    """Whether gradients flow along edges whose reverse may be missing."""
    attention: Shape | None
    """That of a model which attends, and so reads X. Any other reads ÂX."""
    fused: bool


class Snapshot:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        builder, places, fixed = shared.builder, shared.places, shared.fixed_features
        nodes = builder.nodes
        # What `fetch` fills.
        self.record = places.new_zeros(builder.max_words)
        self.signal = fixed.new_zeros(nodes, shared.channels)
        self.target = fixed.new_zeros(shared.horizon, nodes, shared.channels)

        self._rows = self._by_source = Rows.empty(nodes, builder.weighted, places)
        if shared.transposed or shared.attention:
            self._by_source = Rows.empty(nodes, builder.weighted, places)
            self._twin = torch.zeros_like(places)
        self._degree, self._scale = (fixed.new_zeros(nodes, 1) for _ in range(2))
        self.features = fixed.new_zeros(nodes, max(1, shared.channels) + fixed.shape[1])
        if shared.attention:
            both = (self._rows, self._by_source, self._twin)
            self.graph = SnapshotGraph(*both, builder.largest_row, shared.attention)

    def rebuild(self, previous: "Snapshot") -> None:
        rows, fused = self._rows, self._shared.fused
        rebuild(rows, self.record, previous._rows, fused=fused)
        if self._by_source is not rows:
            transpose(self._by_source, self._twin, rows, fused=fused)
        if self._shared.attention:
            self.graph.refresh()
        if len(rows.weight):
            self._degree.copy_(sum_sources(torch.ones_like(self._degree), rows, rows, fused=fused))
        else:
            self._degree.copy_(rows.offsets.diff()[:, None])
        self._scale.copy_(self._degree.rsqrt().nan_to_num_(posinf=0))  # weights may all be 0

    def describe(self) -> None:
        """Fill `features`."""
        varying = self.signal if self._shared.channels else self._degree.clamp(min=1).log()
        features = torch.cat([varying, self._shared.fixed_features], dim=1)
        self.features.copy_(features if self._shared.attention else self.propagate(features))

    def propagate(self, values: Tensor) -> Tensor:
        """Â × values, where Â = D^-½ A D^-½ and D sums the weights into each node."""
        summed = sum_sources(values * self._scale, self._rows, self._by_source, fused=self._shared.fused)
        return summed * self._scale
