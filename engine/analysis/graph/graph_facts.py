"""What a graph is like before any training: its repeats, its memory and its degrees."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.analysis.graph.degrees import degree_bins
from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.graphs.load import Graph
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph

_ROW_BYTES = 2 * RunConfig().dim * 4  # a node's memory and its last peer's, in float32


class EventFacts(NamedTuple):
    repeated_share: float
    """Of the events, those whose source has sent to their destination before."""
    tied_share: float
    """Those that share their time with another."""
    row_bytes: int
    """Of TGN's or JODIE's node memory, at the default width."""
    feature_bytes: int


class Degrees(NamedTuple):
    counted: str
    """What a node's degree counts."""
    tails: dict[str, pd.DataFrame]
    """For each kind of node or direction: how many `nodes` have at least each `degree`."""
    largest: int
    unconnected: int


def event_facts(graph: EventGraph) -> EventFacts:
    pairs = graph.src.astype(np.int64) << 32 | graph.dst
    pairs.sort()
    ties = np.pad(graph.times[1:] == graph.times[:-1], 1)
    return EventFacts(
        repeated_share=int(np.count_nonzero(pairs[1:] == pairs[:-1])) / graph.events,
        tied_share=int(np.count_nonzero(ties[1:] | ties[:-1])) / graph.events,
        row_bytes=graph.nodes * _ROW_BYTES,
        feature_bytes=graph.edge_features.nbytes + graph.node_features.nbytes,
    )


def snapshot_sizes(sequence: SnapshotSequence) -> np.ndarray:
    """Each snapshot's edges, as listed."""
    return np.diff(sequence.bounds).ravel()


def graph_degrees(graph: Graph) -> Degrees:
    """A self-loop counts once. A sequence's degrees are those of its largest snapshot."""
    src, dst, counted = graph.src, graph.dst, "events" if isinstance(graph, EventGraph) else "edges"
    if isinstance(graph, SnapshotSequence):
        largest = graph.edges_of(int(snapshot_sizes(graph).argmax()))
        src, dst = src[largest], dst[largest]
    out, into = (np.bincount(ends, minlength=graph.nodes) for ends in (src, dst))
    either = out + into - np.bincount(src[src == dst], minlength=graph.nodes)
    if isinstance(graph, StaticGraph) and graph.symmetric:  # its file may list an edge once or both ways
        series = {"nodes": np.bincount(graph.edge_index()[1], minlength=graph.nodes)}
    elif graph.bipartite:
        series = {"sources": out, "destinations": into}
    elif isinstance(graph, EventGraph) or graph.symmetric:
        series = {"nodes": either}
    else:
        series = {"edges out": out, "edges in": into}
    return Degrees(
        counted,
        {name: _tail(degrees) for name, degrees in series.items() if degrees.any()},
        largest=max(int(degrees.max(initial=0)) for degrees in series.values()),
        unconnected=int(np.count_nonzero(either == 0)),
    )


def _tail(degrees: np.ndarray) -> pd.DataFrame:
    """At each power of two, and at the largest degree."""
    bins, largest = degree_bins(degrees)[1:], degrees.max()
    at_least = dict(zip(bins["low"], bins["nodes"][::-1].cumsum()[::-1], strict=True))
    at_least[largest] = np.count_nonzero(degrees == largest)
    return pd.DataFrame({"degree": list(at_least), "nodes": list(at_least.values())})
