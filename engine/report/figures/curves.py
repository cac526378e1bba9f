"""A line a run: losses against steps, and a counter against time."""

from collections.abc import Sequence

import plotly.graph_objects as go

from engine.analysis.compare.counters import samples
from engine.profile.run import COUNTERS, Run
from engine.report.figures.style import figure, run_lines, side_legend, text, wrapped

Points = tuple[Sequence[float], Sequence[float]]

_LOSSES = {"links": "binary cross-entropy", "signals": "mean squared error"}


def loss_figure(runs: Sequence[Run], task: str = "links") -> go.Figure:
    """`runs` are all of a profile's. Those of one task are drawn, since each task has its own loss."""
    drawn = [run for run in runs if run.graph.task == task]
    points = [(range(1, len(run.losses) + 1), run.losses) for run in drawn]
    chart = _lines(
        drawn, points, "step %{x}: %{y:.7f}", "Step of the timed stretch", f"Loss ({_LOSSES[task]})"
    )
    # Exact runs lie on one another, so a broad pale baseline shows that there are several.
    for trace, run in zip(chart.data, drawn, strict=True):
        if run is runs[run.baseline]:
            trace.update(line_width=7, opacity=0.35)
    return chart


def counter_figure(runs: Sequence[Run], name: str) -> go.Figure:
    """A run without this counter has no line."""
    title, unit = COUNTERS[name]
    points = [(frame["seconds"], frame["value"]) for frame in (samples(run, name) for run in runs)]
    chart = _lines(
        runs, points, f"%{{y:,.1f}} {text(unit)} at %{{x:.2f}} s", "Time sampled (s)", f"{title} ({unit})"
    )
    return chart.update_traces(mode="lines+markers", marker_size=3).update_yaxes(rangemode="tozero")


def _lines(
    runs: Sequence[Run], points: Sequence[Points], hover: str, x_title: str, y_title: str
) -> go.Figure:
    traces = [
        go.Scatter(
            name="<br>".join(wrapped(run.label)),
            meta=text(run.label),
            x=list(x),
            y=list(y),
            mode="lines",
            line=line,
            hovertemplate="<b>%{meta}</b><br>" + hover + "<extra></extra>",
        )
        for run, (x, y), line in zip(runs, points, run_lines(runs), strict=True)
        if len(x)
    ]
    legend = side_legend([trace.name for trace in traces])
    return figure(traces, xaxis_title_text=x_title, yaxis_title_text=y_title, **legend)
