"""What the figures share. Their colours suit a light and a dark background, so none asks for the theme."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from engine.profile.run import Run

GREY = "#8A9099"
FAINT = "rgba(138, 144, 153, 0.25)"
BLUE = "#2F86D1"
RED = "#D9480F"
VIOLET = "#8F8BF0"

_STRATEGY_COLOURS = {
    "serial": GREY,
    "dedup": "#B8892B",
    "prefetch": "#C364C5",
    "microbatch": "#0A9184",
    "hierarchical": "#E8743B",
    "lookahead": BLUE,
    "stale": "#6BA82E",
}
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_LABEL_WIDTH = 31
_ROW_PIXELS = 30


def text(name: str) -> str:
    """A name that Plotly shows as it is. It reads tags and links, `%{…}` templates and `$…$` maths."""
    escaped = html.escape(" ".join(name.split()), quote=False)
    return escaped.replace("%", "&#37;").replace("$", "&#36;")


def wrapped(name: str) -> list[str]:
    return [
        text(line)
        for line in textwrap.wrap(name, _LABEL_WIDTH, break_on_hyphens=False, max_lines=4, placeholder="…")
    ]


def figure(traces: Sequence[Any], height: int, **layout: Any) -> go.Figure:
    shared = {
        "height": height,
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
    return go.Figure(list(traces), shared).update_layout(**layout)


def figure_by_run(
    traces: Sequence[Any], runs: Sequence[Run], legend_pixels: int = 0, **layout: Any
) -> go.Figure:
    """A figure whose y is the position of a run, with the first at the top."""
    return figure_by_row(traces, [run.label for run in runs], legend_pixels, **layout)


def figure_by_row(
    traces: Sequence[Any], names: Sequence[str], legend_pixels: int = 0, **layout: Any
) -> go.Figure:
    """A figure whose y is a position in `names`, with the first at the top."""
    labels = [wrapped(name) for name in names]
    row = max(_ROW_PIXELS, 16 * max(map(len, labels)) + 4)
    rows = {
        "tickvals": list(range(len(names))),
        "ticktext": ["<br>".join(lines) for lines in labels],
        "range": [len(names) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
    }
    chart = figure(traces, 60 + legend_pixels + row * len(names), yaxis=rows, xaxis_showgrid=True)
    return chart.update_layout(**layout)


def row_notes(notes: Sequence[str]) -> dict[str, Any]:
    """The layout that puts a note to the right of each row."""
    place = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "align": "left", "showarrow": False}
    return {
        "annotations": [{"text": note, "y": row, **place} for row, note in enumerate(notes)],
        "margin_r": 16 + 7 * max(len(line) for note in notes for line in note.split("<br>")),
    }


def side_legend(names: Sequence[str]) -> dict[str, Any]:
    """The height and layout of a figure whose legend lists long names at its right."""
    lines = sum(name.count("<br>") + 1 for name in names)
    return {
        "height": min(max(320, 70 + 19 * lines), 720),  # beyond that, the legend scrolls
        "showlegend": True,
        "legend": {"orientation": "v", "x": 1.01, "xref": "paper", "yref": "paper"},
    }


def strategy_colour(run: Run) -> str:
    return _STRATEGY_COLOURS.get(run.strategy, VIOLET)


def dash(position: int) -> str:
    return _DASHES[position % len(_DASHES)]


def run_lines(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A colour for each strategy, and a dash for each of its runs."""
    return [
        {
            "color": strategy_colour(run),
            "dash": dash(sum(other.strategy == run.strategy for other in runs[:position])),
            "width": 1.6,
        }
        for position, run in enumerate(runs)
    ]
