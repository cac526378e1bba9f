"""What a model remembers of the graph that trained it, and how another graph is made to fit."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from engine.errors import InputError
from engine.graphs.columns.column_features import Scales
from engine.graphs.events import EventGraph
from engine.graphs.file_features import FileFeatures
from engine.graphs.load import load_graph
from engine.graphs.options import ReadOptions, ScaledFeatures, UnreadLabel
from engine.graphs.snapshots import SnapshotSequence
from engine.training.checkpoint.trained_times import TrainedTimes
from engine.training.datasets import AnyDataset
from engine.training.events.dataset import Dataset
from engine.training.snapshots.signal_scales import SignalScales

_HASHED_VALUES, _SAMPLED_ROWS = 2**22, 1024
# What a file's values mean holds for the next file too. Its delimiter, rows and other files do not.
_MEANINGS = (
    "columns",
    "bipartite",
    "random_edge_features",
    "date_order",
    "decimal",
    "missing",
    "label",
    "signal_columns",
    "signal_header",
)


Hashing = Literal["whole", "sample", None]


def kept_reading(reading: Mapping[str, Any]) -> dict[str, Any]:
    """The reading options that a model keeps, as plain data."""
    options = ReadOptions.of(reading)
    kept = {name: getattr(options, name) for name in _MEANINGS}
    kept["columns"] = {role: str(column) for role, column in options.chosen_columns().items()} or None
    kept["signal_columns"] = options.chosen_signal_columns() or None
    kept["label"] = None if options.label is None else str(options.label)
    kept["bipartite"] = None if options.bipartite is None else bool(options.bipartite)  # it may be NumPy's
    return {name: value for name, value in kept.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Provenance:
    name: str
    fingerprint: str
    bipartite: bool
    features: str | None
    """A hash of the features, which the fingerprint leaves out. Only what needs this very graph has one."""
    edge_features: int
    node_features: int
    feature_scales: tuple[tuple[str, float, float], ...]
    """The name, mean and divisor of each column that the reader standardised."""
    edge_feature_names: tuple[str, ...]
    node_feature_names: tuple[str, ...]
    times: TrainedTimes | None
    """None for a snapshot model, and for one of format 1."""
    reading: dict[str, Any]
    sampled_features: str | None = None
    """Likewise a hash, of a few events' features. It stands alone where they stayed on disk."""
    node_feature_scales: tuple[tuple[str, float, float], ...] = ()
    positive: str | None = None
    """For a classifier of events, the class that it finds."""
    signals: SignalScales | None = dataclasses.field(default=None, repr=False, compare=False)
    """For a forecaster. They are stored beside its weights, and format 1 has none."""

    @classmethod
    def of(
        cls,
        graph: EventGraph | SnapshotSequence,
        reading: dict[str, Any],
        hashed: Hashing,
        times: TrainedTimes | None = None,
    ) -> Self:
        return cls(
            name=graph.name,
            fingerprint=graph.fingerprint,
            bipartite=bool(graph.bipartite),
            features=_hash_features(graph) if hashed == "whole" else None,
            sampled_features=_hash_features(graph, _SAMPLED_ROWS) if hashed else None,
            edge_features=graph.edge_features.shape[1] if isinstance(graph, EventGraph) else 0,
            node_features=graph.node_features.shape[1],
            feature_scales=graph.feature_scales if isinstance(graph, EventGraph) else (),
            edge_feature_names=graph.edge_feature_names if isinstance(graph, EventGraph) else (),
            node_feature_names=graph.node_feature_names if isinstance(graph, EventGraph) else (),
            node_feature_scales=graph.node_feature_scales if isinstance(graph, EventGraph) else (),
            positive=graph.positive if isinstance(graph, EventGraph) else None,
            times=times,
            reading=reading,
        )

    @classmethod
    def of_dataset(cls, dataset: AnyDataset, reading: dict[str, Any], hashed: Hashing) -> Self:
        if isinstance(dataset, Dataset):
            return cls.of(dataset.graph, reading, hashed, times=TrainedTimes.of(dataset))
        known = cls.of(dataset.graph, reading, hashed="whole")  # it scores links only on this very graph
        return dataclasses.replace(known, signals=dataset.scales if dataset.channels else None)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        scales = {
            key: tuple((str(name), float(mean), float(divisor)) for name, mean, divisor in data.get(key, ()))
            for key in ("feature_scales", "node_feature_scales")
        }
        reading = {name: data["reading"][name] for name in _MEANINGS if name in data["reading"]}
        names = {key: tuple(map(str, data[key])) for key in ("edge_feature_names", "node_feature_names")}
        times = data["times"] and TrainedTimes.from_dict(data["times"])
        data = data | {"reading": reading, "times": times, "signals": None, **scales, **names}
        return cls(**data)

    def reading_for(self, source: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """A table is read as training's was, and onto its scale, unless the given options say otherwise."""
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            return dict(given)
        scales = ScaledFeatures({name: (mean, divisor) for name, mean, divisor in self.feature_scales})
        options = {**self.reading, **given}
        if "label" in self.reading and options["label"] == self.reading["label"]:
            options.setdefault("positive", self.positive)
        named = {str(name) for name in ReadOptions(features=given.get("features")).chosen_features()}
        return options | {"features": scales} if scales and named in (set(), set(scales)) else options

    def read(self, source: Any, given: Mapping[str, Any]) -> Any:
        """A graph to ask the model about."""
        options = self.reading_for(source, given)
        if options.get("label") is not None:
            options["label"] = UnreadLabel(options["label"])
        if isinstance(source, EventGraph) and options.get("bipartite") is source.bipartite:
            del options["bipartite"]  # it only answers the question below
        graph = load_graph(source, **options)
        if self.bipartite and not getattr(graph, "bipartite", True) and given.get("bipartite") is None:
            raise InputError(
                f"The model was trained on a bipartite graph, and {graph.name} has nodes on both sides. If "
                "equal ids on the two sides are different nodes, read it with --bipartite; otherwise, pass "
                "--no-bipartite."
            )
        return graph

    def require_same(self, other: Self, why: str) -> None:
        if other.fingerprint != self.fingerprint:
            raise InputError(
                f"The model was trained on {self.name}, with fingerprint {self.fingerprint}, and "
                f"{other.name} has {other.fingerprint}. {why}: give the same file and reading options."
            )
        self.require_like_features(other)
        if other.positive != self.positive:
            raise InputError(f"{other.name} has other labels than the model was trained on. {why}.")
        hashes = [(self.features, other.features), (self.sampled_features, other.sampled_features)]
        if any(own != theirs for own, theirs in hashes if own and theirs):
            raise InputError(
                f"{other.name} has other feature values than the model was trained on. {why}: give the same "
                "files and reading options."
            )

    def fit_features(self, graph: EventGraph) -> EventGraph:
        """Put columns that have names in training's order, and standardised ones on training's scale."""
        self.require_like_features(self.of(graph, {}, hashed=None))
        trained, own = self.edge_feature_names, graph.edge_feature_names
        if not (trained and own):  # the standardised columns, which lead, always have names
            trained, own = (tuple(name for name, _, _ in each.feature_scales) for each in (self, graph))
        edges = _reorder(graph.edge_features, own, trained, f"edge features of {graph.name}")
        edges = _rescale(edges, graph.feature_scales, self.feature_scales)
        names = (graph.node_feature_names, self.node_feature_names)
        nodes = _reorder(graph.node_features, *names, f"node features of {graph.name}")
        if graph.node_feature_scales and self.node_feature_scales:
            is_mean = nodes == 0  # as a value that was missing is
            nodes = np.where(is_mean, 0, _rescale(nodes, graph.node_feature_scales, self.node_feature_scales))
        return dataclasses.replace(graph, edge_features=edges, node_features=nodes)

    def require_like_features(self, other: Self) -> None:
        if other._features_in_words() != self._features_in_words():
            raise InputError(
                f"The model was trained with {self._features_in_words()}, and {other.name} has "
                f"{other._features_in_words()}. Give the feature options that training had."
            )

    def _features_in_words(self) -> str:
        columns = ",".join(sorted(name for name, _, _ in self.feature_scales))
        named = f" (--features {columns})" * bool(columns)
        return f"{self.edge_features} edge features{named} and {self.node_features} node features"


def _rescale(table: Any, own: Scales, trained: Scales) -> np.ndarray:
    """The leading columns, which are in training's order, from their own scale to training's."""
    if own == trained:
        return table
    table, scales = np.array(table), {name: scale for name, *scale in own}
    for column, (name, mean, divisor) in enumerate(trained):
        values = table[:, column].astype(np.float64) * scales[name][1] + scales[name][0]
        table[:, column] = (values - mean) / divisor
    return table


def _reorder(table: Any, own: Sequence[str], trained: Sequence[str], what: str) -> Any:
    """The leading columns, from their own order to training's. Those without names go by position."""
    if not own or not trained or own == trained:
        return table
    if set(own) != set(trained):
        lacking, extra = ([name for name in a if name not in b] for a, b in [(trained, own), (own, trained)])
        raise InputError(
            f"The {what} lack {lacking[0]!r}, which the model was trained with, and have {extra[0]!r}. "
            "Features are matched by name: give the columns the names that training's had."
        )
    return np.take(table, [*map(own.index, trained), *range(len(own), table.shape[1])], axis=1)


def _hash_features(graph: EventGraph | SnapshotSequence, sample: int | None = None) -> str:
    digest = hashlib.sha256()
    tables: list[np.ndarray | FileFeatures] = [graph.edge_features] if isinstance(graph, EventGraph) else []
    if isinstance(graph, EventGraph) and graph.labels is not None:
        tables.append(graph.labels[:, None])
    for table in [*tables, graph.node_features]:
        rows = table[:: -(-len(table) // sample) or 1] if sample else table
        step = _HASHED_VALUES // max(1, table.shape[1]) + 1
        for start in range(0, len(rows), step):
            digest.update(np.asarray(rows[start : start + step], "<f4").tobytes())
    return digest.hexdigest()[:16]
