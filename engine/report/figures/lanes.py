"""Small timelines whose bars bear their batch's number: a strategy's diagram, and a predicted run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.simulate.schematic import schematic
from engine.instrument.colours import STAGE_COLOURS
from engine.report.figures.style import FAINT, GREY, figure, text
from engine.strategies.strategy import Strategy

_LANE_PIXELS = 21
_HEADING_ROWS = 1.3
_NUMBERED_SHARE = 1 / 80  # of the axis; a narrower bar has no room for its number
_DARK_STAGES = ("read", "write", "backward", "step")


class Panel(NamedTuple):
    heading: str
    """In Plotly's markup."""
    spans: pd.DataFrame
    """With `stage`, `batch`, `batches`, `lane`, `start_ms` and `end_ms`."""
    lanes: list[str]
    kind: str
    """"measured", "predicted" or "schematic"."""


def diagram_figure(strategy: Strategy, width: float | None = None) -> go.Figure:
    """Diagrams that are given one `width` can be compared by eye."""
    spans = schematic(strategy)
    panel = Panel("", spans, list(dict.fromkeys(strategy.lanes.values())), "schematic")
    axis = {"showticklabels": False, "showgrid": False, "title_text": "Time (schematic) →"}
    return lanes_figure([panel], width or spans["end_ms"].max()).update_layout(xaxis=axis)


def lanes_figure(panels: Sequence[Panel], width: float, **layout: Any) -> go.Figure:
    """One under another, on one time axis."""
    ticks: dict[float, str] = {}
    bars: list[go.Bar] = []
    notes, top = [], 0.0
    for panel in panels:
        if panel.heading:
            top += _HEADING_ROWS
            place = {"xref": "paper", "x": 0, "xanchor": "left", "y": top, "yanchor": "bottom"}
            notes.append({"text": panel.heading, "showarrow": False, "font_size": 13, **place})
        rows = {lane: top + number + 0.5 for number, lane in enumerate(panel.lanes)}
        ticks |= {row: text(lane) for lane, row in rows.items()}
        for stage, spans in panel.spans.groupby("stage"):
            bars.append(_bars(str(stage), spans, rows, panel.kind, width))
        top += len(rows)
    drawn = {bar.legendgroup for bar in bars}
    # The legend names colours alone, so it has bars of its own that are never hatched.
    legend = [
        go.Bar(name=stage, legendgroup=stage, x=[None], y=[None], orientation="h", marker_color=colour)
        for stage, colour in STAGE_COLOURS.items()
        if stage in drawn
    ]
    return figure(
        [*bars, *legend],
        round(84 + _LANE_PIXELS * top),
        barmode="overlay",
        showlegend=True,
        legend_font_size=11,
        annotations=notes,
        xaxis={"range": [0, width], "showgrid": True, "gridcolor": FAINT},
        yaxis={
            "tickvals": list(ticks),
            "ticktext": list(ticks.values()),
            "range": [top, 0],
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
    ).update_layout(**layout)


def _bars(stage: str, spans: pd.DataFrame, rows: dict[str, float], kind: str, width: float) -> go.Bar:
    lengths, colour = spans["end_ms"] - spans["start_ms"], STAGE_COLOURS.get(stage, GREY)
    seen = spans["end_ms"].clip(upper=width) - spans["start_ms"].clip(lower=0)
    numbers = [
        f"{first}" + f"–{first + count - 1}" * (count > 1)
        for first, count in zip(spans["batch"], spans["batches"], strict=True)
    ]
    # An outline parts a diagram's chunks; elsewhere it keeps a span narrower than a pixel in sight.
    outline = "white" if kind == "schematic" else colour
    marker: dict[str, Any] = {"color": colour, "line": {"color": outline, "width": 0.5}}
    if kind == "predicted":
        hatch = {"fillmode": "overlay", "fgcolor": "white", "fgopacity": 0.55, "size": 6, "solidity": 0.35}
        marker["pattern"] = {"shape": "/", **hatch}
    times = ["" if kind == "schematic" else f"<br>{length:.3g} ms" for length in lengths]
    ink = "white" if stage in _DARK_STAGES else "black"
    return go.Bar(
        name=f"{text(stage)}, {kind}",
        legendgroup=stage,
        showlegend=False,
        orientation="h",
        base=spans["start_ms"].to_numpy(),
        x=lengths.to_numpy(),
        y=spans["lane"].map(rows).to_numpy(),
        width=0.84,
        marker=marker,
        text=[
            number * bool(part >= _NUMBERED_SHARE * width * len(number))
            for number, part in zip(numbers, seen, strict=True)
        ],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        constraintext="none",
        textfont={
            "size": 11,
            "color": ink,
            "shadow": f"0 0 2px {colour}, 0 0 2px {colour}, 0 0 3px {colour}",
        },
        hovertext=[
            f"<b>{text(stage)}</b>, batch{'es' * ('–' in number)} {number}{time}<br>{kind}"
            for number, time in zip(numbers, times, strict=True)
        ],
        hoverinfo="text",
    )
