"""Small timelines whose bars bear their step's number: a strategy's diagram, and a predicted run."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.simulate.schematic import schematic
from engine.instrument.colours import STAGE_COLOURS
from engine.report.figures import draw
from engine.report.figures.style import FAINT, GREY, stage_key, text
from engine.report.figures.timeline_marks import fade_side_lanes
from engine.report.view import Panel, Window
from engine.strategies.stage_words import stage_words
from engine.strategies.strategy import Strategy

_LANE_PIXELS = 21
_HEADING_ROWS, _LEAST_ROWS = 1.5, 2
_NUMBERED_SHARE = 1 / 85  # of the axis; a narrower bar has no room for its number
_DARK_STAGES = ("read", "write", "backward", "step")


def diagram_figure(strategy: Strategy, width: float | None = None) -> draw.Chart:
    """Diagrams that are given one `width` can be compared by eye."""
    spans, lanes = schematic(strategy), list(dict.fromkeys(strategy.lanes.values()))
    spans, end = (
        spans.assign(row=spans["lane"].map(lanes.index), step=spans["batch"]),
        spans["end_ms"].max(),
    )
    panel = Panel(strategy.name, [(0, lane) for lane in lanes], spans, end)
    axis = {"showticklabels": False, "showgrid": False, "title_text": "Time (schematic) →"}
    on_snapshots = "sync" not in strategy.lanes  # such a model has one worker
    made, _ = lanes_figure(Window([panel], width or end, len(spans)), {"schematic": ""}, on_snapshots)
    return made.update_xaxes(axis)


def lanes_figure(
    window: Window, headings: Mapping[str, str], on_snapshots: bool
) -> tuple[draw.Chart, list[float]]:
    """The chart, and where each panel's first row begins.

    `headings` are in Plotly's markup, under each panel's kind: "measured", "predicted" or "schematic".
    Each span has its `step`, counted from 1. A predicted panel gets a dashed frame, since stripes mean idle.
    """
    labels: dict[float, str] = {}
    frames, tracks, notes, shapes, tops, top = [], [], [], [], [], 0.0
    for panel, (kind, heading) in zip(window.panels, headings.items(), strict=True):
        if heading:
            top += _HEADING_ROWS
            notes.append(draw.note(heading, 0, top, yanchor="bottom", font_size=13))
        tops.append(top)
        labels |= {top + row + 0.5: text(lane) for row, (_, lane) in enumerate(panel.lanes)}
        frames.append(panel.spans.assign(run=panel.title, kind=kind, y=top + panel.spans["row"] + 0.5))
        rows = [top + row + 0.5 for row in range(len(panel.lanes))]
        tracks += [(0.0, min(panel.end_ms, window.width_ms), row) for row in rows]
        if kind == "predicted":
            shapes.append({**draw.PREDICTED, "y0": top - 0.1, "y1": top + len(panel.lanes) + 0.1})
        top += max(len(panel.lanes), _LEAST_ROWS * bool(heading))
    spans = pd.concat(frames)
    groups = spans.groupby(["kind", "stage"])
    bars = [_bars(kind, stage, own, window.width_ms) for (kind, stage), own in groups]
    # It lies under the whole lane, and shows wherever no span does.
    idle = draw.idle_bars(pd.DataFrame(tracks, columns=["start_ms", "end_ms", "y"])).update(hoverinfo="skip")
    # The legend names each stage once, so it has bars of its own.
    legend = [
        go.Bar(
            name=stage_key(stage, on_snapshots),
            legendgroup=stage,
            x=[None],
            y=[None],
            orientation="h",
            marker_color=colour,
        )
        for stage, colour in STAGE_COLOURS.items()
        if stage in set(spans["stage"])
    ]
    made = draw.chart(
        spans[["run", "kind", "lane", "stage", "step", "batch", "batches", "start_ms", "end_ms"]],
        [idle, *bars, *legend],
        round(104 + _LANE_PIXELS * top),
        "More steps in the same time is better. Bars marked #5 belong to step 5",
        barmode="overlay",
        showlegend=True,
        legend_font_size=11,
        annotations=notes,
        shapes=shapes,
        xaxis={"range": [0, window.width_ms], "showgrid": True, "gridcolor": FAINT},
        yaxis=draw.row_axis(labels, top + 0.2),
    )
    fade_side_lanes(made, window.panels, tops)
    return made, tops


def _bars(kind: str, stage: str, spans: pd.DataFrame, width: float) -> go.Bar:
    lengths, colour = spans["end_ms"] - spans["start_ms"], STAGE_COLOURS.get(stage, GREY)
    seen = spans["end_ms"].clip(upper=width) - spans["start_ms"].clip(lower=0)
    numbers = [
        f"#{first}" + f"–{first + count - 1}" * (count > 1)
        for first, count in zip(spans["step"], spans["batches"], strict=True)
    ]
    times = ["" if kind == "schematic" else f"<br>{length:.3g} ms" for length in lengths]
    ink = "white" if stage in _DARK_STAGES else "black"
    return draw.span_bars(
        spans,
        colour,
        name=f"{text(stage)}, {kind}",
        legendgroup=stage,
        showlegend=False,
        marker_line_color="white" if kind == "schematic" else colour,  # to part a diagram's chunks
        text=[
            number * bool(part >= _NUMBERED_SHARE * width * len(number))
            for number, part in zip(numbers, seen, strict=True)
        ],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        constraintext="none",
        textfont={"size": 11, "color": ink},
        hovertext=[
            f"<b>{text(stage_words(stage).name)}</b>, step{'s' * ('–' in number)} {number}{time}<br>{kind}"
            for number, time in zip(numbers, times, strict=True)
        ],
    )
