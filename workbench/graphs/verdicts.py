"""One sentence, in Markdown, on what a graph is and what that means for training."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.graphs.load import Graph
from engine.graphs.snapshots import SnapshotSequence
from engine.util.words import pluralise
from workbench.widgets.markup import escape

if TYPE_CHECKING:  # it brings Numba, for which the first words do not wait
    from engine.analysis.graph.estimate import BatchRedundancy

_FEW_REPEATS = 1.25
_HALF = 0.5
"""Below this overlap, the edges that leave and come are about as many as the snapshot's own."""
_HUB = 20
"""Times the mean degree."""


def introduce(name: str, graph: Graph) -> str:
    if isinstance(graph, EventGraph):
        what = f"has {pluralise(graph.events, 'timed event')} among"
    elif isinstance(graph, SnapshotSequence):
        what = f"has {pluralise(graph.snapshots, 'snapshot')} of"
    else:
        what = f"is static, with {pluralise(graph.edges, 'edge')} among"
    return f"The graph “{escape(name)}” {what} {pluralise(graph.nodes, 'node')}"


def judge_events(counts: Sequence["BatchRedundancy"]) -> str:
    usual = min(counts, key=lambda count: abs(count.batch_size - RunConfig.batch_size))
    times, batch = usual.requests_a_row, f"a batch of {usual.batch_size:,}"
    if times < _FEW_REPEATS:
        return f"{batch} seldom needs a node twice, so **skipping repeats saves little**"
    saved = min(1 - 1 / times, 0.99)
    return (
        f"{batch}, with its sampled neighbours, uses each of its nodes {times:,.1f} times, so "
        f"**skipping the repeats saves {saved:.0%} of the reads of node memory**"
    )


def judge_snapshots(overlaps: Mapping[int, float]) -> str:
    shares = [share for share in overlaps.values() if not np.isnan(share)]
    if not shares:
        return "**no two can be compared**, so training sends each whole"
    shared = float(np.mean(shares))
    gain = "saves most of the copying" if shared > 0.8 else "saves some copying"
    return (
        f"each shares {shared:.0%} of its edges with the one before, so **sending only what changed "
        f"{gain if shared > _HALF else 'saves little or nothing'}**"
    )


def judge_static(largest: int, mean: float) -> str:
    busiest = f"its busiest node has {pluralise(largest, 'edge')}, against {mean:,.1f} on average"
    if largest > _HUB * max(mean, 1):
        return f"{busiest}, so **a few nodes can hold up attention** unless their work is split"
    return f"{busiest}, so **attention's work is spread fairly evenly**"
