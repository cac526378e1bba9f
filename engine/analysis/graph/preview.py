"""Tells before a run whether its snapshot options fit a graph."""

import functools

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.load_snapshots import as_snapshots
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.split import split_counts


def check_snapshots(name: str, graph: EventGraph | SnapshotSequence, config: RunConfig) -> None:
    count = _count_snapshots(graph, config.window, config.stride)
    predicted = count - 1  # the last snapshot is no step's input
    if min(split_counts(max(1, predicted))[0], predicted) < config.snapshots:
        raise InputError(
            f"{name} has {count:,} snapshots, too few to train on {config.snapshots} a step. "
            f"Take fewer a step{', or shorten the stride' * isinstance(graph, EventGraph)}."
        )


@functools.lru_cache(maxsize=32)
def _count_snapshots(graph: EventGraph | SnapshotSequence, window: str | None, stride: str | None) -> int:
    return as_snapshots(graph, window, stride).snapshots
