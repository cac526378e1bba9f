"""A graph before any training: its events or snapshots over time, its degrees and its redundancy."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from engine.analysis.graph.activity import Activity
from engine.analysis.graph.graph_facts import Degrees
from engine.report.figures.style import BLUE, GREY, dash, figure

if TYPE_CHECKING:  # it brings Numba, for which the first chart does not wait
    from engine.analysis.graph.estimate import BatchRedundancy

_HEIGHT = 270
_COLOURS = (BLUE, "#E8743B", GREY)
_SYMBOLS = ("circle", "square", "diamond")
_MOST_POINTS = 2000
_BATCH_AXIS = {"title_text": "Batch size (events)", "type": "category"}


def activity_figure(activity: Activity) -> go.Figure:
    """Each bar has the colour of the split in which its middle lies."""
    splits = np.searchsorted(activity.marks[1:3], activity.middles, side="right")
    bars = [
        go.Bar(
            name=name,
            x=activity.middles[splits == split].tolist(),
            y=activity.events[splits == split],
            marker={"color": _COLOURS[split], "line_width": 0},
            hovertemplate="%{y:,} events around %{x}<extra></extra>",
        )
        for split, name in enumerate(("training", "validation", "test"))
    ]
    width = activity.width.removeprefix("1 ").replace("unit", "time unit")
    return figure(
        bars,
        _HEIGHT,
        showlegend=True,
        barmode="stack",
        bargap=0.1,
        xaxis_title_text="Date (UTC)" if activity.reading else "Time (the graph's own units)",
        yaxis_title_text=f"Events per {width}",
    )


def degree_tail_figure(degrees: Degrees) -> go.Figure:
    hover = f"%{{y:,}} nodes have %{{x:,}} {degrees.counted} or more"
    lines = [
        _line(name, tail["degree"], tail["nodes"], position, hover)
        for position, (name, tail) in enumerate(degrees.tails.items())
    ]
    most_nodes = max(tail["nodes"].max() for tail in degrees.tails.values())
    return figure(
        lines,
        _HEIGHT,
        showlegend=len(lines) > 1,
        xaxis={"title_text": f"Degree ({degrees.counted} at a node)", **_decades(degrees.largest)},
        yaxis={"title_text": "Nodes of at least this degree", **_decades(most_nodes)},
    )


def requests_figure(counts: Sequence["BatchRedundancy"]) -> go.Figure:
    ratios = [count.requests_a_row for count in counts]
    bars = go.Bar(
        name="rows requested for each unique row",
        x=_batch_sizes(counts),
        y=ratios,
        marker_color=BLUE,
        texttemplate="%{y:,.1f}",
        textposition="outside",
        customdata=[(count.sampled, count.batches) for count in counts],
        hovertemplate="%{y:,.2f}, in %{customdata[0]:,} of %{customdata[1]:,} batches<extra></extra>",
    )
    axis = {"title_text": "Requests for each unique row", "range": [0, 1.15 * max(ratios)]}
    return figure([bars], _HEIGHT, xaxis=_BATCH_AXIS, yaxis=axis)


def forwarding_figure(counts: Sequence["BatchRedundancy"]) -> go.Figure:
    lines = [
        _line(
            f"depth {depth}",
            _batch_sizes(counts),
            [100 * count.forwarded_share(depth) for count in counts],
            position,
            "%{y:.1f}% at batch %{x}",
        )
        for position, depth in enumerate(counts[0].forwarded)
    ]
    axis = {"title_text": "Rows forwarded (%)", "range": [0, 103]}
    return figure(lines, _HEIGHT, showlegend=True, xaxis=_BATCH_AXIS, yaxis=axis)


def snapshot_size_figure(sizes: np.ndarray) -> go.Figure:
    """A long sequence is drawn as means, and the axis says so."""
    group = -(-len(sizes) // _MOST_POINTS)
    firsts = np.arange(0, len(sizes), group)
    means = np.add.reduceat(sizes, firsts) / np.diff(firsts, append=len(sizes))
    line = _line("edges", firsts, means, 0, "%{y:,.0f} edges at snapshot %{x:,}").update(mode="lines")
    title = "Edges" if group == 1 else f"Edges (mean of {group:,} snapshots)"
    axis = {"title_text": title, "range": [0, 1.08 * max(1, means.max())]}
    return figure([line], _HEIGHT, xaxis_title_text="Snapshot", yaxis=axis)


def overlap_figure(overlaps: Mapping[int, float]) -> go.Figure:
    shares = [100 * share for share in overlaps.values()]
    line = _line("shared", list(overlaps), shares, 0, "%{y:.1f}% of snapshot %{x:,}").update(marker_size=4)
    axis = {"title_text": "Edges shared (%)", "range": [-3, 103]}
    return figure([line], _HEIGHT, xaxis_title_text="Snapshot", yaxis=axis)


def _batch_sizes(counts: Sequence["BatchRedundancy"]) -> list[str]:
    return [f"{count.batch_size:,}" for count in counts]


def _decades(largest: float) -> dict[str, Any]:
    top = max(1.0, math.log10(largest))
    ticks = {"dtick": 1 + int(top // 6), "tickformat": "~s" if top >= 4 else ",d"}
    return {"type": "log", "range": [-0.04 * top, 1.05 * top], "showgrid": True, **ticks}


def _line(name: str, x: Any, y: Any, position: int, hover: str) -> go.Scatter:
    return go.Scatter(
        name=name,
        x=list(x),
        y=list(y),
        mode="lines+markers",
        line={"color": _COLOURS[position], "dash": dash(position), "width": 2},
        marker_symbol=_SYMBOLS[position],
        hovertemplate=f"{hover}<extra></extra>",
    )
