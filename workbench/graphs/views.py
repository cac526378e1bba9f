"""The charts and figures of each kind of graph. Each view returns what they mean for training.

What needs Numba is counted last, behind a spinner, in a place that was kept for it.
"""

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from engine.analysis.graph.activity import activity
from engine.analysis.graph.graph_facts import event_facts, graph_degrees, snapshot_sizes
from engine.analysis.workloads import listed
from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.graphs.load import Graph
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph
from engine.report.figures import graphs as figures
from engine.util.words import byte_size, pluralise
from workbench.graphs import verdicts
from workbench.graphs.cache import compute_once
from workbench.widgets.charts import show_chart
from workbench.widgets.layout import metrics
from workbench.widgets.terms import definition

_COMPILING = "The first time, this has to compile."


def show_events(graph: EventGraph) -> str:
    facts, times = compute_once(event_facts, graph), compute_once(activity, graph)
    repeats, over_time = st.columns(2, gap="medium")
    with over_time:
        st.markdown("**Events over time**")
        show_chart(figures.activity_figure(times), "events-over-time")
        first, *_, last = (str(mark)[:10] if times.reading else f"{mark:,.10g}" for mark in times.marks)
        st.caption(
            f"An **event** is a link between two nodes at a time. The first has the timestamp {first}, and "
            f"the last {last}{f', {times.reading}' * bool(times.reading)}."
        )
    metrics(
        [
            _nodes(graph),
            ("Events", f"{graph.events:,}", pluralise(graph.edge_features.shape[1], "feature")),
            ("Time covered", times.span, f"{facts.tied_share:.0%} simultaneous events"),
            ("Repeat an earlier link", f"{facts.repeated_share:.0%}", "of the events"),
            ("Size of the data", byte_size(facts.row_bytes + facts.feature_bytes), "node memory, features"),
        ]
    )
    in_flight, degrees = st.columns(2, gap="medium")
    with degrees:
        _degrees(graph, "How busy the nodes are")
    method = st.expander("How this was counted")
    judgement = _redundancy(graph, repeats, in_flight, method)
    method.markdown(
        f"The data's size is {byte_size(facts.row_bytes)} for TGN's or JODIE's node memory at width "
        f"{RunConfig().dim} and {byte_size(facts.feature_bytes)} for features; a step's buffers come on top."
    )
    return judgement


def show_snapshots(sequence: SnapshotSequence) -> str:
    sizes, signals = snapshot_sizes(sequence), sequence.signals
    task = "links are predicted" if signals is None else f"{pluralise(signals.shape[2], 'signal')} a node"
    spread = f"from {sizes.min():,} to {sizes.max():,}" if np.ptp(sizes) else "the same in all"
    overlap, right = st.columns(2, gap="medium")
    with right:
        st.markdown("**Edges in each snapshot**")
        show_chart(figures.snapshot_size_figure(sizes), "snapshot-sizes")
        st.caption(definition("Snapshot"))
    metrics(
        [
            _nodes(sequence),
            ("Snapshots", f"{sequence.snapshots:,}", task),
            ("Edges in the median snapshot", f"{np.median(sizes):,.0f}", spread),
            ("Edges listed", f"{sequence.edges:,}", _direction(sequence)),
        ]
    )
    _degrees(sequence, "How busy the nodes of the largest snapshot are")
    with overlap:
        return _overlap(sequence)


def show_static(graph: StaticGraph) -> str:
    graphs = 1 if graph.graph_of_node is None else int(graph.graph_of_node.max()) + 1
    largest = compute_once(graph_degrees, graph).largest
    _degrees(graph, "How busy the nodes are")
    metrics(
        [
            _nodes(graph),
            ("Edges listed", f"{graph.edges:,}", _direction(graph)),
            ("Largest degree", f"{largest:,}", None),
            ("Graphs in it", f"{graphs:,}", None),
        ]
    )
    st.caption("A static graph has no times, so it has no batches and cannot be trained on.")
    return verdicts.judge_static(largest, compute_once(_mean_degree, graph))


def _mean_degree(graph: StaticGraph) -> float:
    return (graph.edge_index().shape[1] if graph.symmetric else graph.edges) / max(1, graph.nodes)


def _nodes(graph: Graph) -> tuple[str, str, str]:
    features = pluralise(graph.node_features.shape[1], "feature")
    return "Nodes, of two kinds" if graph.bipartite else "Nodes", f"{graph.nodes:,}", features


def _direction(graph: SnapshotSequence | StaticGraph) -> str:
    return "each goes both ways" if graph.symmetric else "directed"


def _degrees(graph: Graph, title: str) -> None:
    st.markdown(f"**{title}**")
    degrees = compute_once(graph_degrees, graph)
    if not degrees.tails:
        st.caption("There are no edges.")
        return
    show_chart(figures.degree_tail_figure(degrees), "degrees")
    left_out = f" Not drawn: {pluralise(degrees.unconnected, 'node')} with none." * bool(degrees.unconnected)
    st.caption(
        f"A node's **degree** is how many {degrees.counted} it has; the largest is {degrees.largest:,}. "
        f"Both axes are logarithmic.{left_out}"
    )


def _redundancy(
    graph: EventGraph, repeats: DeltaGenerator, in_flight: DeltaGenerator, method: DeltaGenerator
) -> str:
    with repeats:
        st.markdown("**Repeats within a batch**")
        with st.spinner(f"Counting. {_COMPILING}"):
            from engine.analysis.graph.estimate import BATCH_SIZES, batch_redundancies

            counts = compute_once(batch_redundancies, graph)
        show_chart(figures.requests_figure(counts), "requests")
        st.caption(
            f"{definition('Node memory')} The strategy **serial** reads it at every use, and **dedup** "
            "once a batch."
        )
    with in_flight:
        st.markdown("**How often reading ahead gets outdated node memory**")
        show_chart(figures.forwarding_figure(counts), "forwarding")
        st.caption(
            "**Depth** is how many batches are prepared ahead. These nodes are read before earlier batches "
            "have updated them, so **lookahead** must correct them, and **stale** trains on old values."
        )
    sampled = [f"{c.sampled:,} of {c.batches:,} at {c.batch_size:,}" for c in counts if c.sampled < c.batches]
    which = f"Batches are sampled evenly: {listed(sampled)}." if sampled else "Every batch is counted."
    too_large = " Larger batches would exceed the training events." * (len(counts) < len(BATCH_SIZES))
    method.markdown(
        "Reads are counted for TGN's first epoch. A batch uses its sources, its destinations, a "
        f"random destination for each event, and the {RunConfig().neighbours} latest neighbours of each. "
        f"{which}{too_large} An epoch starts with nothing being updated, which lowers that share where it "
        "has few batches."
    )
    return verdicts.judge_events(counts)


def _overlap(sequence: SnapshotSequence) -> str:
    st.markdown("**Overlap with the snapshot before**")
    with st.spinner(f"Comparing consecutive snapshots. {_COMPILING}"):
        from engine.analysis.graph.estimate import snapshot_overlaps

        overlaps = compute_once(snapshot_overlaps, sequence)
    show_chart(figures.overlap_figure(overlaps), "overlap")
    pairs = sequence.snapshots - 1
    which = "every pair" if len(overlaps) == pairs else f"{len(overlaps):,} of {pairs:,} pairs, evenly spread"
    weights = " An edge whose weight has changed is not shared." * (sequence.weights is not None)
    st.caption(f"Training sends only the difference. Counted for {which}.{weights}")
    return verdicts.judge_snapshots(overlaps)
