"""The way in for the snapshot models."""

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph
from engine.graphs.windows import cut_snapshots


def as_snapshots(
    graph: EventGraph | SnapshotSequence | StaticGraph, window: str | None = None, stride: str | None = None
) -> SnapshotSequence:
    """Cut events into snapshots, or take a sequence as it is."""
    if isinstance(graph, EventGraph):
        if graph.labels is not None:
            raise InputError("--label is for event models, such as tgn. Choose one, or leave the label out.")
        return cut_snapshots(graph, window, stride)
    if isinstance(graph, StaticGraph):
        raise InputError(
            f"{graph.name} is a static graph: it has no time or snapshot column, so there is no sequence of "
            "snapshots. Give a graph with one, or give its nodes --signals, or time attention on this one "
            "with `dgnn kernels`."
        )
    given = [flag for flag, value in (("--window", window), ("--stride", stride)) if value is not None]
    if given:
        raise InputError(
            f"{graph.name} is already a sequence of {graph.snapshots:,} snapshots, and only timed events are "
            f"cut by window and stride. Leave out {' and '.join(given)}."
        )
    return graph
