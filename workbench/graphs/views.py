"""The figures and charts of each kind of graph. What needs Numba comes last, behind a spinner of its own."""

import numpy as np
import streamlit as st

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
from workbench.graphs.cache import compute_once
from workbench.widgets.charts import show_chart
from workbench.widgets.layout import metrics

_COMPILING = "The first time, the planner has to compile."


def show_events(graph: EventGraph) -> None:
    facts, times = compute_once(event_facts, graph), compute_once(activity, graph)
    metrics(
        [
            _nodes(graph),
            ("Events", f"{graph.events:,}", pluralise(graph.edge_features.shape[1], "feature")),
            ("Time span", times.span, f"{facts.tied_share:.0%} tied times"),
            ("Repeated pairs", f"{facts.repeated_share:.0%}", "of the events"),
            ("Memory to train", byte_size(facts.row_bytes + facts.feature_bytes), "rows and features"),
        ]
    )
    left, right = st.columns(2, gap="medium")
    with left:
        st.markdown("**Events over time**")
        show_chart(figures.activity_figure(times), "events-over-time")
        first, *_, last = (str(mark)[:10] if times.reading else f"{mark:,.10g}" for mark in times.marks)
        reading = times.reading or "in units that are neither dates nor Unix times"
        st.caption(f"From {first} to {last}, {reading}.")
    with right:
        _degrees(graph, "Degrees")
    st.caption(
        "A pair is repeated if that source has sent to that destination before, and a time is tied if "
        f"another event has it. Memory is {byte_size(facts.row_bytes)} for TGN's or JODIE's rows at width "
        f"{RunConfig.dim} and {byte_size(facts.feature_bytes)} for features; a step's buffers come on top."
    )
    _redundancy(graph)


def show_snapshots(sequence: SnapshotSequence) -> None:
    sizes, signals = snapshot_sizes(sequence), sequence.signals
    task = "links are predicted" if signals is None else f"{pluralise(signals.shape[2], 'signal')} a node"
    spread = f"from {sizes.min():,} to {sizes.max():,}" if np.ptp(sizes) else "the same in all"
    metrics(
        [
            _nodes(sequence),
            ("Snapshots", f"{sequence.snapshots:,}", task),
            ("Edges in the median snapshot", f"{np.median(sizes):,.0f}", spread),
            ("Edges listed", f"{sequence.edges:,}", _direction(sequence)),
        ]
    )
    left, right = st.columns(2, gap="medium")
    with left:
        st.markdown("**Edges in each snapshot**")
        show_chart(figures.snapshot_size_figure(sizes), "snapshot-sizes")
    with right:
        _degrees(sequence, "Degrees in the largest snapshot")
    _overlap(sequence)


def show_static(graph: StaticGraph) -> None:
    graphs = 1 if graph.graph_of_node is None else int(graph.graph_of_node.max()) + 1
    metrics(
        [
            _nodes(graph),
            ("Edges listed", f"{graph.edges:,}", _direction(graph)),
            ("Largest degree", f"{compute_once(graph_degrees, graph).largest:,}", None),
            ("Graphs in it", f"{graphs:,}", None),
        ]
    )
    _degrees(graph, "Degrees")
    st.caption("A static graph has no times, so it has no batches and cannot be trained on.")


def _nodes(graph: Graph) -> tuple[str, str, str]:
    features = pluralise(graph.node_features.shape[1], "feature")
    return "Nodes, bipartite" if graph.bipartite else "Nodes", f"{graph.nodes:,}", features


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
    st.caption(f"Both axes are logarithmic. The largest degree is {degrees.largest:,}.{left_out}")


def _redundancy(graph: EventGraph) -> None:
    with st.spinner(f"Counting each batch size's redundancy. {_COMPILING}"):
        from engine.analysis.graph.estimate import BATCH_SIZES, batch_redundancies

        counts = compute_once(batch_redundancies, graph)
    left, right = st.columns(2, gap="medium")
    with left:
        st.markdown("**Redundancy within a batch**")
        show_chart(figures.requests_figure(counts), "requests")
        st.caption(
            f"A batch asks for the memory rows of its roots and of their {RunConfig.neighbours} latest "
            "neighbours. **serial** handles every request; **dedup** handles each row once."
        )
    with right:
        st.markdown("**Rows that batches in flight overwrite**")
        show_chart(figures.forwarding_figure(counts), "forwarding")
        st.caption(
            "Of the unique rows. **lookahead** forwards these, and **stale** reads them out of date. An "
            "epoch starts with nothing in flight, which lowers the share where it has few batches."
        )
    sampled = [f"{c.sampled:,} of {c.batches:,} at {c.batch_size:,}" for c in counts if c.sampled < c.batches]
    which = f"Batches are sampled evenly: {listed(sampled)}." if sampled else "Every batch is counted."
    too_large = " Larger batches would exceed the training events." * (len(counts) < len(BATCH_SIZES))
    st.caption(f"Counted by the planner, for TGN's first epoch. {which}{too_large}")


def _overlap(sequence: SnapshotSequence) -> None:
    with st.spinner(f"Comparing consecutive snapshots. {_COMPILING}"):
        from engine.analysis.graph.estimate import snapshot_overlaps

        overlaps = compute_once(snapshot_overlaps, sequence)
    st.markdown("**Overlap with the snapshot before**")
    show_chart(figures.overlap_figure(overlaps), "overlap")
    pairs = sequence.snapshots - 1
    which = "every pair" if len(overlaps) == pairs else f"{len(overlaps):,} of {pairs:,} pairs, evenly spread"
    weights = " An edge whose weight has changed is not shared." * (sequence.weights is not None)
    st.caption(
        f"Counted by the planner, for {which}. Where the overlap is large, training sends only the "
        f"difference.{weights}"
    )
