"""A graph before any training: its events or snapshots over time, its degrees and its redundancy."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.graph.activity import Activity
from engine.analysis.graph.graph_facts import Degrees
from engine.report.figures import draw
from engine.report.figures.style import BLUE, GREY, dash

if TYPE_CHECKING:  # it brings Numba, for which the first chart does not wait
    from engine.analysis.graph.estimate import BatchRedundancy

_HEIGHT = 270
_COLOURS = (BLUE, "#E8743B", GREY)
_SYMBOLS = ("circle", "square", "diamond")
_MOST_POINTS = 2000
_SPLITS = ("training", "validation", "test")
_BATCH_AXIS = {"title_text": "Batch size (events)", "type": "category"}


def activity_figure(activity: Activity) -> draw.Chart:
    """Each bar has the colour of the split in which its middle lies."""
    splits = np.searchsorted(activity.marks[1:3], activity.middles, side="right")
    middles, events, hover = activity.middles, activity.events, "%{y:,} events around %{x}"
    bars = [
        draw.upright_bars(middles[splits == n].tolist(), events[splits == n], _COLOURS[n], hover, name=name)
        for n, name in enumerate(_SPLITS)
    ]
    width = activity.width.removeprefix("1 ").replace("unit", "time unit")
    return draw.chart(
        pd.DataFrame({"split": np.take(_SPLITS, splits), "time": middles, "events": events}),
        bars,
        _HEIGHT,
        "Higher is busier, and neither better nor worse",
        showlegend=True,
        barmode="stack",
        bargap=0.1,
        xaxis_title_text="Date (UTC)" if activity.reading else "Time (the graph's own units)",
        yaxis_title_text=f"Events per {width}",
    )


def degree_tail_figure(degrees: Degrees) -> draw.Chart:
    hover = f"%{{y:,}} nodes have %{{x:,}} {degrees.counted} or more"
    lines = [
        _line(name, tail["degree"], tail["nodes"], position, hover)
        for position, (name, tail) in enumerate(degrees.tails.items())
    ]
    table = pd.concat(tail.assign(series=name) for name, tail in degrees.tails.items())
    return draw.chart(
        table.rename(columns={"nodes": "nodes_of_at_least_this_degree"}),
        lines,
        _HEIGHT,
        "A long tail to the right means hubs, which are hard to share out",
        showlegend=len(lines) > 1,
        xaxis={"title_text": f"Degree ({degrees.counted} at a node)", **_decades(degrees.largest)},
        yaxis={"title_text": "Nodes of at least this degree", **_decades(table["nodes"].max())},
    )


def requests_figure(counts: Sequence["BatchRedundancy"]) -> draw.Chart:
    ratios = [count.requests_a_row for count in counts]
    hover = "%{y:,.2f}, in %{customdata[0]:,} of %{customdata[1]:,} batches"
    bars = draw.upright_bars(_batch_sizes(counts), ratios, BLUE, hover, texttemplate="%{y:,.1f}")
    bars.update(textposition="outside", customdata=[(count.sampled, count.batches) for count in counts])
    axis = {"title_text": "Times each node is used", "range": [0, 1.15 * max(ratios)]}
    table = pd.DataFrame({"batch_size": [count.batch_size for count in counts], "requests_per_row": ratios})
    return draw.chart(
        table, [bars], _HEIGHT, "Higher means more repeats for dedup to save", xaxis=_BATCH_AXIS, yaxis=axis
    )


def forwarding_figure(counts: Sequence["BatchRedundancy"]) -> draw.Chart:
    percents = [{depth: 100 * count.forwarded_share(depth) for depth in count.forwarded} for count in counts]
    table = pd.DataFrame(percents, [count.batch_size for count in counts])
    lines = [
        _line(f"depth {depth}", _batch_sizes(counts), table[depth], place, "%{y:.1f}% at batch %{x}")
        for place, depth in enumerate(table)
    ]
    table = table.add_prefix("percent_forwarded_at_depth_").reset_index(names="batch_size")
    axis = {"title_text": "Nodes read too early (%)", "range": [0, 103]}
    return draw.chart(table, lines, _HEIGHT, draw.LOWER, showlegend=True, xaxis=_BATCH_AXIS, yaxis=axis)


def snapshot_size_figure(sizes: np.ndarray) -> draw.Chart:
    """A long sequence is drawn as means, and the axis says so."""
    group = -(-len(sizes) // _MOST_POINTS)
    firsts = np.arange(0, len(sizes), group)
    means = np.add.reduceat(sizes, firsts) / np.diff(firsts, append=len(sizes))
    line = _line("edges", firsts, means, 0, "%{y:,.0f} edges at snapshot %{x:,}").update(mode="lines")
    title = "Edges" if group == 1 else f"Edges (mean of {group:,} snapshots)"
    axis = {"title_text": title, "range": [0, 1.08 * max(1, means.max())]}
    table = pd.DataFrame({"snapshot": firsts, title: means})
    return draw.chart(
        table, [line], _HEIGHT, "Higher means more work for a step", xaxis_title_text="Snapshot", yaxis=axis
    )


def overlap_figure(overlaps: Mapping[int, float]) -> draw.Chart:
    shares = [100 * share for share in overlaps.values()]
    line = _line("shared", list(overlaps), shares, 0, "%{y:.1f}% of snapshot %{x:,}").update(marker_size=4)
    axis = {"title_text": "Edges shared (%)", "range": [-3, 103]}
    table = pd.DataFrame({"snapshot": list(overlaps), "percent_shared": shares})
    return draw.chart(table, [line], _HEIGHT, draw.HIGHER, xaxis_title_text="Snapshot", yaxis=axis)


def _batch_sizes(counts: Sequence["BatchRedundancy"]) -> list[str]:
    return [f"{count.batch_size:,}" for count in counts]


def _decades(largest: float) -> dict[str, Any]:
    top = max(1.0, math.log10(largest))
    spacing = {"dtick": 1 + int(top // 6), "tickformat": "~s" if top >= 4 else ",d"}
    return {"type": "log", "range": [-0.04 * top, 1.05 * top], "showgrid": True, **spacing}


def _line(name: str, x: Any, y: Any, position: int, hover: str) -> go.Scatter:
    line = {"color": _COLOURS[position], "dash": dash(position), "width": 2}
    style = {"line": line, "marker_symbol": _SYMBOLS[position], "hovertemplate": f"{hover}<extra></extra>"}
    return draw.points(x, y, "lines+markers", name=name, **style)
