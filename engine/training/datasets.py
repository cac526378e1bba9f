"""Gives each run the dataset that its model needs, made once for all the runs that can share it."""

import dataclasses
from typing import Any

from engine.config import RunConfig
from engine.graphs.chosen_split import chosen_split, refit_features
from engine.graphs.load import read_source, require_events
from engine.graphs.load_snapshots import as_snapshots
from engine.training.events.dataset import Dataset
from engine.training.snapshots.snapshot_dataset import SnapshotDataset

AnyDataset = Dataset | SnapshotDataset


class Datasets:
    def __init__(self, source: Any, **reading_options: Any) -> None:
        self.graph: Any = read_source(source, reading_options, times_wanted=True)
        self._made: dict[object, AnyDataset] = {}

    def __getitem__(self, config: RunConfig) -> AnyDataset:
        key = (
            (config.window, config.stride, config.snapshots, config.horizon)
            if config.on_snapshots
            else config.split
        )
        if key not in self._made:
            self._made[key] = self._make(config)
        return self._made[key]

    def _make(self, config: RunConfig) -> AnyDataset:
        if not config.on_snapshots:
            graph = require_events(self.graph)
            if config.split is None:
                return Dataset(graph)
            ends = chosen_split(graph, config.split)
            return Dataset(refit_features(graph, ends[0]), ends=ends)
        sequence = as_snapshots(self.graph, config.window, config.stride)
        if getattr(self.graph, "edge_features", None) is not None and self.graph.edge_features.shape[1]:
            unused = "Snapshot models do not read edge features, so the graph's are left out."
            sequence = dataclasses.replace(sequence, warnings=(*sequence.warnings, unused))
        return SnapshotDataset(sequence, config.snapshots, config.horizon)
