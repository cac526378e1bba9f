"""A graph's static features, placed once and shared by the runs that use them."""

import numpy as np
import torch

from engine.graphs.events import EventGraph
from engine.state.placement import Placement


class Features:
    def __init__(self, graph: EventGraph, placement: Placement) -> None:
        self.edges, self.nodes = (
            placement.place(torch.from_numpy(np.require(table, np.float32, ["C", "W"])))
            for table in (graph.edge_features, graph.node_features)
        )
        self.staged = placement.on_host and self.edges.shape[1] > 0
        """Whether `fetch` copies a batch's edge features; otherwise kernels read them where they are."""
