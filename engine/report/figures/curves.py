"""A line a run: losses against steps, and a counter against time."""

from collections.abc import Sequence

import pandas as pd

from engine.analysis.compare.counters import samples
from engine.profile.run import COUNTERS, Run
from engine.report.figures import draw
from engine.report.figures.style import run_lines, text, wrap

_LOSSES = {"links": "binary cross-entropy", "labels": "binary cross-entropy", "signals": "mean squared error"}
_SAME_MODEL = "Lower is better, and runs that train the same model lie on one curve"
_BUSIER = "Higher means working harder, which is better only if the run is also faster"


def loss_figure(runs: Sequence[Run], task: str = "links") -> draw.Chart:
    """`runs` are all of a profile's. Those of one task are drawn, since each task has its own loss."""
    drawn = [run for run in runs if run.graph.task == task]
    curves = [pd.Series(run.losses, range(1, len(run.losses) + 1)) for run in drawn]
    made = _lines(drawn, curves, "step %{x}: %{y:.7f}", "Timed step", f"Loss ({_LOSSES[task]})", _SAME_MODEL)
    # Exact runs lie on one another, so a broad pale baseline shows that there are several.
    for trace, run in zip(made.data, drawn, strict=True):
        if run is runs[run.baseline]:
            trace.update(line_width=7, opacity=0.35)
    return made


def counter_figure(runs: Sequence[Run], name: str) -> draw.Chart:
    """A run without this counter has no line."""
    title, unit = COUNTERS[name]
    curves = [samples(run, name).set_index("seconds")["value"] for run in runs]
    hover = f"%{{y:,.1f}} {text(unit)} at %{{x:.2f}} s"
    reading = _BUSIER if unit.startswith(("%", "MHz")) else "Lower is better, at the same speed"
    made = _lines(runs, curves, hover, "Time sampled (s)", f"{title} ({unit})", reading)
    return made.update_traces(mode="lines+markers", marker_size=3).update_yaxes(rangemode="tozero")


def _lines(
    runs: Sequence[Run], curves: Sequence[pd.Series], hover: str, x_title: str, y_title: str, reading: str
) -> draw.Chart:
    template = f"<b>%{{meta}}</b><br>{hover}<extra></extra>"
    rows, traces = [], []
    for run, curve, line in zip(runs, curves, run_lines(runs), strict=True):
        rows += [(run.label, *point) for point in curve.items()]
        if len(curve):
            names = {"name": "<br>".join(wrap(run.label)), "meta": text(run.label)}
            traces.append(
                draw.points(curve.index, curve, "lines", line=line, hovertemplate=template, **names)
            )
    table = pd.DataFrame(rows, columns=["run", x_title, y_title])
    return draw.chart(
        table,
        traces,
        reading=reading,
        xaxis_title_text=x_title,
        yaxis_title_text=y_title,
        **draw.side_legend(traces),
    )
