"""Where a traced pass's time went, by cause: on the critical path, and on each lane."""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from engine.analysis.timeline.dependencies import (
    FULL_PIPELINE,
    LAUNCHING,
    PREVIOUS_GRAPH,
    SLOWER_WORKER,
    START_AND_DRAIN,
)
from engine.analysis.timeline.difference import step_parts
from engine.analysis.timeline.idle import WAITING_FOR, lane_times
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures.style import FAINT, GREY, figure_by_row, figure_by_run, text

# Colours belong to stages, so the other causes differ by pattern.
_PATTERNS = {
    FULL_PIPELINE: "",
    PREVIOUS_GRAPH: ".",
    SLOWER_WORKER: "x",
    LAUNCHING: "|",
    START_AND_DRAIN: "-",
}
_BUSY = "busy"
_HOVER = "<b>%{meta}</b>: %{x:.3~r} ms a step, %{customdata[1]:.1%}<br>%{customdata[0]}<extra></extra>"


def cause_marker(cause: str) -> dict[str, Any]:
    """A stage at work is solid, and a wait for it is striped in its colour."""
    stage = cause.removeprefix(WAITING_FOR)
    colour = STAGE_COLOURS.get(stage, GREY)
    if (shape := "/" if stage != cause else _PATTERNS.get(cause)) is not None:
        pattern = {"shape": shape, "fgcolor": colour, "bgcolor": FAINT, "size": 7, "solidity": 0.3}
        return {"color": FAINT, "pattern": pattern, "line": {"color": GREY, "width": 0.5}}
    return {"color": "#5B6675" if cause == _BUSY else colour, "line_width": 0}


def path_figure(runs: Sequence[Run]) -> go.Figure:
    """Each run's critical path, which is as long as its traced step."""
    bars = _stacked([run.label for run in runs], [step_parts(run) for run in runs], list(STAGE_COLOURS))
    return figure_by_run(bars, runs, 50, **_layout("Time on the critical path (ms a traced step)"))


def lane_figure(run: Run) -> go.Figure:
    """The run must have spans."""
    lanes = lane_times(run)
    names = [lane.name for lane in lanes]
    rows = [
        {cause: ms / run.steps for cause, ms in ({_BUSY: lane.busy} | lane.idle).items()} for lane in lanes
    ]
    bars = _stacked(names, rows, [_BUSY, *(WAITING_FOR + stage for stage in STAGE_COLOURS)])
    return figure_by_row(bars, names, 50, **_layout("Busy and idle time (ms a traced step)"))


def _layout(title: str) -> dict[str, Any]:
    return {"barmode": "stack", "showlegend": True, "xaxis_title_text": title}


def _stacked(names: Sequence[str], rows: Sequence[Mapping[str, float]], first: Sequence[str]) -> list[go.Bar]:
    present = dict.fromkeys(cause for row in rows for cause in row)
    return [
        go.Bar(
            name=text(cause),
            meta=text(cause),
            orientation="h",
            x=[row.get(cause) for row in rows],
            y=list(range(len(rows))),
            width=0.7,
            marker=cause_marker(cause),
            customdata=[
                (text(name), row[cause] / (sum(row.values()) or 1) if cause in row else None)
                for name, row in zip(names, rows, strict=True)
            ],
            hovertemplate=_HOVER,
        )
        for cause in dict.fromkeys([*first, *_PATTERNS, *present])
        if cause in present
    ]
