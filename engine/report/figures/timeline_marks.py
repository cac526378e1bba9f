"""What a timeline shows beside its spans: the idle gaps, and the critical path."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.timeline.timeline import NONE, SLOWER_WORKER
from engine.report.figures import draw
from engine.report.figures.style import text
from engine.report.view import IDLE, INFERRED, Panel

_HOVER = "<b>idle</b>, %{customdata[1]:.3~r} ms<br>%{customdata[0]}<br>%{customdata[2]}<extra></extra>"
_PALE = "rgba(255, 255, 255, 0.65)"
_PATH_LINE = {"color": "#FF45C8", "width": 1.6}
_PATH_DROP = 0.48  # rows below a bar's middle


def bar_id(shown: int, position: int, gap: int = NONE) -> str:
    """Names a bar by its run's place among those shown and its span. A gap's is the span that it held up."""
    return f"{shown} {position} {gap}"


def span_of(name: str) -> tuple[int, int]:
    shown, position, _ = map(int, name.split())
    return shown, position


def idle_bars(gaps: pd.DataFrame) -> tuple[list[go.Bar], list[go.Bar]]:
    """Those to draw under the spans, and those to draw over them. `gaps` are panels', with `y` and `run`."""
    bars = {kind: _bars(kind, own) for kind, own in gaps.groupby("stage")}
    over = [bars.pop(SLOWER_WORKER)] if SLOWER_WORKER in bars else []
    return list(bars.values()), over


def _bars(kind: str, gaps: pd.DataFrame) -> go.Bar:
    details = [(text(gap.cause), gap.idle_ms, text(gap.run)) for gap in gaps.itertuples()]
    hover = {"ids": gaps.get("id"), "customdata": details, "hovertemplate": _HOVER}
    if kind == IDLE:
        return draw.idle_bars(gaps, **hover)
    if kind == INFERRED:
        name = "<b>idle</b>: an inferred wait"
        return draw.idle_bars(gaps, **hover).update(name=name, meta=kind, marker_pattern_shape="x")
    # A pale part of a span means nothing as a legend's swatch.
    return draw.span_bars(gaps, _PALE, 0.6, marker_line_width=0, name=kind, showlegend=False, **hover)


def idle_notes(panel: Panel, width_ms: float, top: float) -> list[dict[str, Any]]:
    """A computing lane's idle share of the window, which counts the gaps that are too narrow to see."""
    if (end := min(width_ms, panel.end_ms)) <= 0:
        return []
    lengths = panel.spans["end_ms"].clip(upper=end) - panel.spans["start_ms"].clip(lower=0)
    lengths *= panel.spans.get("fill", 1)
    busy = lengths.groupby(panel.spans["row"]).sum().reindex(range(len(panel.lanes)), fill_value=0)
    return [
        draw.note(
            f"{np.clip(1 - ms / end, 0, 0.99 if ms else 1):.0%} idle",
            1,
            top + 0.5 + row,
            xshift=4,
            font_size=11,
        )
        for row, ms in enumerate(busy)
        if row not in panel.side_rows
    ]


def path_line(panels: Sequence[Panel], tops: Sequence[float]) -> go.Scatter:
    """It runs under the bars, to leave their colours clear, in a colour that shows in either theme."""
    parts = [np.empty((0, 2))]
    for panel, top in zip(panels, tops, strict=True):
        if panel.path is not None:
            parts += [np.add(panel.path, (0, top + 0.5 + _PATH_DROP)), np.full((1, 2), np.nan)]
    x, y = np.concatenate(parts).T
    legend = {"name": "<b>critical path</b>", "meta": "critical path", "legendrank": 1002}
    return go.Scatter(x=x, y=y, mode="lines", line=_PATH_LINE, hoverinfo="skip", **legend)


def fade_side_lanes(chart: draw.Chart, panels: Sequence[Panel], tops: Sequence[float]) -> None:
    """Their stripes would otherwise drown their short spans. `tops` are where each panel's rows start."""
    side = [top + 0.5 + row for panel, top in zip(panels, tops, strict=True) for row in panel.side_rows]
    for bars in chart.select_traces({"meta": "idle"}):
        bars.marker.opacity = np.where(np.isin(bars.y, side), 0.3, 1)
