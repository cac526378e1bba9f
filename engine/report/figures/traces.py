"""A trace's timeline, the overview of its lanes, and the time in its ranges."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.timeline.trace_summary import NO_RANGE, TraceSummary
from engine.instrument.colours import span_colour
from engine.profile.trace_profile import WORK_KINDS
from engine.report.figures.style import BLUE, FAINT, GREY, RED, figure, figure_by_row, text
from engine.report.trace_window import TraceWindow
from engine.util.words import byte_size

_ROW_PIXELS, LEGEND_NAMES = 22, 12
_LETTERS_ACROSS = 130  # that fit the plot on a small screen
_ROWS = {"showgrid": False, "zeroline": False, "fixedrange": True, "tickfont_size": 11}
_OUTLINE = "rgba(90, 95, 102, 0.6)"
_TIME = "Time since the trace began (ms)"


def range_colour(name: str) -> str:
    return GREY if name == NO_RANGE else span_colour(name)


def trace_timeline(window: TraceWindow, lanes: Sequence[str], summary: TraceSummary) -> go.Figure:
    """Inner ranges hang below outer ones, and GPU work has the colour of the range that launched it."""
    heights = (window.spans.groupby("lane")["row"].max() + 1).reindex(lanes, fill_value=1) + 0.4
    tops = heights.cumsum() - heights
    spans = window.spans.assign(
        y=window.spans["lane"].map(tops) + window.spans["row"] + 0.7,
        under=summary.labels[window.spans.index],
    )
    named = spans["under"].value_counts().index[:LEGEND_NAMES]
    colours = {name: range_colour(name) for name in spans["under"].unique()}
    parts = spans.groupby(
        [spans["under"].where(spans["under"].isin(named), ""), spans["under"].map(colours)], sort=False
    )
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": FAINT, "width": 1}}
    return figure(
        [_bars(name, colour, own, window) for (name, colour), own in parts],
        showlegend=True,
        height=round(95 + _ROW_PIXELS * heights.sum()),
        barmode="overlay",
        shapes=[{**line, "y0": y, "y1": y} for y in heights.cumsum()],
        xaxis={"title_text": _TIME, "range": _ends(window), "showgrid": True, "exponentformat": "none"},
        yaxis={
            **_ROWS,
            "tickvals": list(tops + 0.7),
            "ticktext": [_short(lane, 44) for lane in lanes],
            "range": [heights.sum() + 0.1, 0],
        },
    )


def overview_figure(shares: pd.DataFrame, window: TraceWindow) -> go.Figure:
    rows = list(range(len(shares)))
    heat = go.Heatmap(
        colorbar_title_text="Share in use (%)",
        z=shares.to_numpy() * 100,
        x=shares.columns.to_numpy(),
        y=rows,
        zmin=0,
        zmax=100,
        colorscale=[[0, "rgba(138, 144, 153, 0.1)"], [0.001, "rgba(47, 134, 209, 0.25)"], [1, BLUE]],
        showscale=False,
        ygap=2,
        hovertemplate="in use for %{z:.3~r}% of the time around %{x:,.4~r} ms<extra></extra>",
    )
    end = shares.columns[0] + shares.columns[-1]
    first, last = (min(ms, end) for ms in _ends(window))
    box = {"type": "rect", "x0": first, "x1": last, "yref": "paper", "y0": 0, "y1": 1, "line_color": RED}
    labels = {"tickvals": rows, "ticktext": [_short(lane, 44) for lane in shares.index]}
    return figure(
        [heat],
        height=70 + 16 * len(rows),
        shapes=[box],
        xaxis={"title_text": _TIME, "range": [0, end], "fixedrange": True, "exponentformat": "none"},
        yaxis={**_ROWS, **labels, "range": [len(rows) - 0.5, -0.5]},
    )


def range_figure(ranges: pd.DataFrame, column: str, title: str) -> go.Figure:
    """`ranges` are rows of a summary's."""
    bars = go.Bar(
        name=title,
        orientation="h",
        x=ranges[column].to_numpy(),
        y=list(range(len(ranges))),
        marker_color=[range_colour(name) for name in ranges["range"]],
        hovertemplate="%{x:,.4~r} ms<extra></extra>",
    )
    return figure_by_row([bars], list(ranges["range"]), xaxis_title_text=f"{title} (ms)")


def _ends(window: TraceWindow) -> list[float]:
    return [window.start_ms, window.start_ms + window.width_ms]


def _bars(entry: str, colour: str, spans: pd.DataFrame, window: TraceWindow) -> go.Bar:
    start, end = spans["start_ns"] / 1e6, spans["end_ns"] / 1e6
    room = (end.clip(*_ends(window)) - start.clip(*_ends(window))) / window.width_ms * _LETTERS_ACROSS
    # A grey outline parts wide spans. One of its own colour keeps a span narrower than a pixel in sight.
    outline = {"color": (room > 1).to_numpy(float), "colorscale": [colour, _OUTLINE], "cmin": 0, "cmax": 1}
    return go.Bar(
        name=_short(entry or "others", 24),
        showlegend=bool(entry),
        orientation="h",
        base=start.to_numpy(),
        x=(end - start).to_numpy(),
        y=spans["y"].to_numpy(),
        width=0.88,
        marker={"color": colour, "line": {**outline, "width": 0.8}},
        text=[
            _short(name, int(fit)) if fit >= min(len(name), 5) else ""
            for name, fit in zip(spans["stage"], room, strict=True)
        ],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        textfont_size=11,
        customdata=np.array(
            [_details(span) for span in spans.assign(ms=end - start).to_dict("records")], object
        ),
        hovertemplate="<b>%{customdata[0]}</b><br>%{customdata[1]:.3~r} ms, from %{base:,.3~f} ms"
        "<br>%{customdata[2]}<extra></extra>",
    )


def _details(span: dict) -> tuple[str, float, str]:
    facts = [_short(span["lane"], 60)]
    if span["kind"] in WORK_KINDS:
        under = "no range" if span["parent"] is None else _short(span["under"], 60)
        facts.append(f"launched under {under}" + " (placed by time)" * span["by_time"])
    if span["batch"] is not None:
        facts.append(f"batch {span['batch']}")
    if span["bytes"] is not None:
        facts.append(byte_size(span["bytes"]))
    return _short(span["stage"], 80), span["ms"], "<br>".join(facts)


@functools.lru_cache(maxsize=4096)
def _short(name: str, letters: int) -> str:
    return text(name if len(name) <= letters else name[: letters - 1] + "…")
