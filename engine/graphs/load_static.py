"""The way in for work that needs no times, such as attention over a graph's edges."""

from typing import Any

from engine.graphs.load import read_source
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph


def load_static_graph(source: Any, **reading_options: Any) -> StaticGraph:
    """Read anything that `load_graph` takes as a static graph, in which each event is an edge.

    It also takes an edge list with further columns, none of which looks like a time.
    """
    graph = read_source(source, reading_options, times_wanted=False)
    if isinstance(graph, StaticGraph):
        return graph
    symmetric, note = False, "Each event is an edge; times and edge features are left out."
    if isinstance(graph, SnapshotSequence):
        symmetric = graph.symmetric
        note = "The edges of all the snapshots make one graph; weights and signals are left out."
    return StaticGraph(
        name=graph.name,
        src=graph.src,
        dst=graph.dst,
        nodes=graph.nodes,
        node_features=graph.node_features,
        node_ids=graph.node_ids,
        symmetric=symmetric,
        notes=(*graph.notes, note),
        warnings=graph.warnings,
    )
