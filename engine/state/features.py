"""A graph's static features, placed once and shared by the runs that use them."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from engine.distributed.group import ProcessGroup
from engine.graphs.events import EventGraph
from engine.graphs.file_features import FileFeatures
from engine.state.placement import Placement
from engine.state.shared_table import share_table

_VALUES_AT_ONCE = 1 << 24


class Features:
    def __init__(self, graph: EventGraph, placement: Placement, group: ProcessGroup) -> None:
        width = graph.edge_features.shape[1]
        self.on_disk = placement.on_disk and width > 0
        self.edges = _place(graph.edge_features[: 0 if self.on_disk else None], placement, group)
        """On disk it has no rows."""
        self.nodes = _place(graph.node_features, placement, group)
        self.staged = self.on_disk or (placement.on_host and width > 0)
        """Whether `fetch` copies a batch's edge features; otherwise kernels read them where they are."""


def _place(table: np.ndarray | FileFeatures, placement: Placement, group: ProcessGroup) -> Tensor:
    """An array that a CPU can use as it is needs no copy, and local workers map one of it already."""
    in_file, device = isinstance(table, FileFeatures) and table.size > 0, placement.device
    if group.size > 1 and table.size and (placement.pins or (in_file and device.type == "cpu")):
        return placement.adopt(share_table(table.shape, partial(_fill, table), group))
    if not in_file:
        return placement.place(torch.from_numpy(np.require(table, np.float32, ["C", "W"])))
    assert isinstance(table, FileFeatures)
    if placement.pins or device.type == "cpu":
        return placement.filled(table.shape, partial(_fill, table), "the graph's features")
    out, step = torch.empty(table.shape, device=device), max(1, _VALUES_AT_ONCE // table.width)
    for first in range(0, len(table), step):  # the host need not have room for them all
        out[first : first + step] = torch.from_numpy(table[first : first + step].read())
    return out


def _fill(table: np.ndarray | FileFeatures, out: np.ndarray) -> None:
    if isinstance(table, FileFeatures):
        table.read(out)
    else:
        out[:] = table
