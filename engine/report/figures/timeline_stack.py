"""The frame of a timeline, for runs and traces alike: panels on one axis, with their gaps and paths."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from engine.report.figures import draw
from engine.report.figures.style import FAINT, GREY, shorten
from engine.report.figures.timeline_marks import fade_side_lanes, idle_bars, idle_notes, path_line
from engine.report.view import Panel, Window

_LANE_PIXELS, _CROWDED_PIXELS, _ROOMY_LANES = 18, 14, 14
_HEADING_ROWS = 1.55
_LABEL_LETTERS = 40
_BAND = {"type": "rect", "layer": "below", "line_width": 0, "fillcolor": "rgba(138, 144, 153, 0.13)"}


def stack_panels(
    window: Window,
    headings: Sequence[str],
    draw_spans: Callable[[pd.DataFrame], list[go.Bar]],
    columns: Sequence[str],
    axis_title: str,
    reading: str,
    *,
    least_rows: float = 0,
    name_workers: bool = False,
    lane_pixels: int | None = None,
) -> tuple[draw.Chart, list[float]]:
    """The chart, and where each panel's first row begins. `headings` are in Plotly's markup.

    `draw_spans` gets those of all panels, with `y`, and their panel's place as `shown` and title as `run`.
    """
    labels: dict[float, str] = {}
    frames, gaps, notes, shapes, tops = [], [], [], [], []
    top = 0.0
    for shown, (panel, heading) in enumerate(zip(window.panels, headings, strict=True)):
        top += _HEADING_ROWS * (_LANE_PIXELS / lane_pixels if lane_pixels else 1)
        tops.append(top)
        lane_labels, bands = _label_lanes(panel, top, name_workers)
        labels |= lane_labels
        frames.append(panel.spans.assign(y=top + 0.5 + panel.spans["row"], run=panel.title, shown=shown))
        if panel.gaps is not None:
            own = panel.gaps.join(pd.DataFrame(panel.lanes, columns=["worker", "lane"]), "row")
            gaps.append(own.assign(y=top + 0.5 + own["row"], run=panel.title))
            notes += idle_notes(panel, window.width_ms, top)
        notes.append(draw.note(heading, 0, top, yanchor="bottom", font_size=12))
        if panel.end_ms < 0.92 * window.width_ms:  # and there is room to say so
            style = {"xref": "x", "xshift": 4, "font": {"size": 11, "color": GREY}}
            notes.append(draw.note("end of the trace", panel.end_ms, top + len(panel.lanes) / 2, **style))
        top += max(len(panel.lanes), least_rows) + 0.3
        shapes += [*bands, draw.rule(FAINT, **draw.ACROSS, y0=top, y1=top)]

    between, within = idle_bars(pd.concat(gaps)) if gaps else ([], [])
    path = [path_line(window.panels, tops)] * any(panel.path is not None for panel in window.panels)
    title = {"text": axis_title, "font_size": 13, "standoff": 2}
    pixels = lane_pixels or (_LANE_PIXELS if len(labels) <= _ROOMY_LANES else _CROWDED_PIXELS)
    made = draw.chart(
        pd.concat([*frames, *gaps]).filter([*columns, "critical", "cause"]),
        [*between, *draw_spans(pd.concat(frames)), *within, *path],
        round(100 + top * pixels),
        reading,
        barmode="overlay",
        showlegend=True,
        legend_font_size=11,
        dragmode="zoom",
        annotations=notes,
        shapes=shapes,
        # The axis is at the top, where it is seen without scrolling past every panel.
        margin={"t": 88, "r": 62 if gaps else 12},
        xaxis={"title": title, "range": [0, window.width_ms], "showgrid": True, "side": "top"},
        yaxis={**draw.row_axis(labels, top + 0.1), "tickfont_size": 11},
    )
    fade_side_lanes(made, window.panels, tops)
    return made, tops


def _label_lanes(
    panel: Panel, top: float, name_workers: bool
) -> tuple[dict[float, str], list[dict[str, Any]]]:
    """Each row's name, and a band behind every other worker's rows."""
    labels: dict[float, str] = {}
    bands, several = [], len({worker for worker, _ in panel.lanes}) > 1
    for worker, group in groupby(enumerate(panel.lanes), key=lambda row: row[1][0]):
        own = {
            top + 0.5 + row: shorten(lane, _LABEL_LETTERS) + panel.lane_notes.get(lane, "")
            for row, (_, lane) in group
        }
        first, last = min(own), max(own)
        labels |= own | ({first: f"<b>worker {worker}</b>  {own[first]}"} if several and name_workers else {})
        if several and len(own) > 1 and worker % 2 == 0:
            bands.append({**_BAND, **draw.ACROSS, "xref": "x domain", "y0": first - 0.5, "y1": last + 0.5})
    return labels, bands
