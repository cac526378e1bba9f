"""A figure that keeps the table which it draws, and the parts that figures are made of."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from engine.interop.span_csv import inert
from engine.report.figures.style import GREY, wrap

ACROSS: dict[str, Any] = {"xref": "paper", "x0": 0, "x1": 1}
HIGHER, LOWER = "Higher is better", "Lower is better"
LONGER, SHORTER = "Longer is better", "Shorter is better"
PREDICTED = {
    "type": "rect",
    "xref": "x domain",
    "x0": 0,
    "x1": 1,
    "line": {"color": GREY, "dash": "dash", "width": 1.5},
}
"""The frame around the rows of a prediction."""

_ROW_PIXELS, _READING_PIXELS = 30, 18
_READING = {
    **{"x": 0, "xref": "container", "xanchor": "left", "y": 0, "yref": "container", "yanchor": "bottom"},
    **{"automargin": True, "pad": {"b": 5, "t": 2, "l": 2}, "font": {"size": 12}},
}
_STRIPES = {"shape": "/", "fgcolor": GREY, "bgcolor": "rgba(138, 144, 153, 0.1)", "size": 5, "solidity": 0.3}
_LAYOUT = {
    "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
    "legend": {
        "orientation": "h",
        "x": 0,
        "xref": "container",
        "y": 1,
        "yref": "container",
        "yanchor": "top",
        "traceorder": "normal",
    },
    "hoverlabel": {"align": "left"},
    "xaxis": {"automargin": True, "title": {"standoff": 8}},
    "yaxis": {"automargin": True, "title": {"standoff": 14}},
}


class Chart(go.Figure):
    table = pd.DataFrame()
    """What it draws, with names as plain text."""

    def to_csv(self) -> str:
        cells = self.table.astype(object).map(inert)
        return cells.to_csv(index=False, float_format="%.12g", lineterminator="\r\n")


def chart(table: pd.DataFrame, traces: Sequence[Any], height: int, reading: str, **layout: Any) -> Chart:
    """`reading` says in a few words whether high is good, or what it means where it is neither."""
    made = Chart(list(traces), _LAYOUT)
    made.table = table
    return made.update_layout(height=height + _READING_PIXELS, title={"text": reading, **_READING}, **layout)


def row_chart(
    table: pd.DataFrame,
    traces: Sequence[Any],
    names: Iterable[str],
    extra_pixels: int,
    reading: str,
    **layout: Any,
) -> Chart:
    """One whose y is a position in `names`, with the first at the top."""
    labels = [wrap(name) for name in names]
    row = max(_ROW_PIXELS, 16 * max(map(len, labels)) + 4)
    axis = row_axis(dict(enumerate(map("<br>".join, labels))), len(labels) - 0.5, -0.5)
    height = 60 + extra_pixels + row * len(labels)
    return chart(table, traces, height, reading, yaxis=axis, xaxis_showgrid=True).update_layout(**layout)


def ticks(labels: Mapping[Any, str]) -> dict[str, Any]:
    return {"tickvals": list(labels), "ticktext": list(labels.values())}


def row_axis(labels: Mapping[Any, str], bottom: float, top: float = 0) -> dict[str, Any]:
    return {**ticks(labels), "range": [bottom, top], "showgrid": False, "zeroline": False, "fixedrange": True}


def row_bars(lengths: pd.Series, colour: Any, width: Any = 0.7, **trace: Any) -> go.Bar:
    """A bar in each row that the index of `lengths` names."""
    place = {"orientation": "h", "x": list(lengths), "y": list(lengths.index), "width": width}
    return go.Bar(marker={"color": colour, "line_width": 0}, hoverinfo="text", **place, **trace)


def upright_bars(x: Iterable[Any], y: Iterable[Any], colour: str, hover: str, **trace: Any) -> go.Bar:
    marker = {"color": colour, "line_width": 0}
    return go.Bar(x=list(x), y=list(y), marker=marker, hovertemplate=f"{hover}<extra></extra>", **trace)


def span_bars(spans: pd.DataFrame, colour: str, width: float = 0.84, **trace: Any) -> go.Bar:
    """From `start_ms` to `end_ms`, at `y`. The outline keeps a span narrower than a pixel in sight."""
    place = {"base": spans["start_ms"], "x": spans["end_ms"] - spans["start_ms"], "y": spans["y"]}
    marker = {"color": colour, "line": {"color": colour, "width": 0.5}}
    return go.Bar(orientation="h", width=width, marker=marker, hoverinfo="text", **place, **trace)


def idle_bars(gaps: pd.DataFrame, **trace: Any) -> go.Bar:
    """Striped, as all waits are. A tint alone is lost on either theme, and a solid grey is `plan`."""
    legend = {"name": "<b>idle</b>: waiting", "meta": "idle", "legendrank": 1001}
    return span_bars(gaps, GREY, 0.4, marker_pattern=_STRIPES, marker_line_width=0.7, **legend, **trace)


def points(x: Iterable[Any], y: Iterable[Any], mode: str = "markers", **trace: Any) -> go.Scatter:
    return go.Scatter(x=list(x), y=list(y), mode=mode, hoverinfo="text", **trace)


def whiskers(table: pd.DataFrame, column: str, colour: str = GREY) -> dict[str, Any]:
    """From the table's `low` to its `high`."""
    reach = {"array": list(table["high"] - table[column]), "arrayminus": list(table[column] - table["low"])}
    return {**reach, "color": colour, "thickness": 1.5, "width": 4}


def rule(colour: str = GREY, **place: Any) -> dict[str, Any]:
    return {"type": "line", "line": {"color": colour, "width": 1}, **place}


def note(words: str, x: float, y: float, **style: Any) -> dict[str, Any]:
    """Words that start at `x`, which is a share of the plot's width unless `xref` says otherwise."""
    return {"text": words, "x": x, "y": y, "xref": "paper", "xanchor": "left", "showarrow": False, **style}


def row_notes(notes: Sequence[str]) -> dict[str, Any]:
    """The layout that puts a note to the right of each row."""
    return {
        "annotations": [note(words, 1, row, xshift=4, align="left") for row, words in enumerate(notes)],
        "margin_r": 16
        + 7 * max(len(line) for words in notes for line in re.sub("</?b>", "", words).split("<br>")),
    }


def side_legend(traces: Sequence[Any]) -> dict[str, Any]:
    """The height and layout of a chart whose legend lists long names at its right."""
    lines = sum(trace.name.count("<br>") + 1 for trace in traces)
    return {
        "height": min(max(320, 70 + 19 * lines), 720),  # beyond that, the legend scrolls
        "showlegend": True,
        "legend": {"orientation": "v", "x": 1.01, "xref": "paper", "yref": "paper"},
    }
