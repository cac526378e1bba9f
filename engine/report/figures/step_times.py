"""Step times with their intervals, which can stand side by side whatever the runs' baselines."""

from collections.abc import Sequence

import plotly.graph_objects as go

from engine.analysis.compare.across import step_interval
from engine.profile.run import Run
from engine.report.figures.style import GREY, figure_by_run, row_notes, strategy_colour, text
from engine.util.words import milliseconds


def step_time_figure(runs: Sequence[Run]) -> go.Figure:
    times, intervals = [run.ms_per_step for run in runs], [step_interval(run) for run in runs]
    bars = go.Bar(
        orientation="h",
        x=times,
        y=list(range(len(runs))),
        width=0.62,
        marker={
            "color": [strategy_colour(run) for run in runs],
            "opacity": 0.6,
            "pattern": {"shape": ["" if run.exact else "/" for run in runs], "size": 6, "solidity": 0.45},
        },
        error_x={
            "array": [high - time for time, (_, high) in zip(times, intervals, strict=True)],
            "arrayminus": [time - low for time, (low, _) in zip(times, intervals, strict=True)],
            "color": GREY,
        },
        hovertext=[
            f"<b>{text(run.label)}</b><br>95% interval {milliseconds(low)} to {milliseconds(high)}"
            for run, (low, high) in zip(runs, intervals, strict=True)
        ],
        hoverinfo="text",
    )
    axis = {"title_text": "Time a step (ms)", "rangemode": "tozero"}
    return figure_by_run([bars], runs, xaxis=axis, **row_notes(list(map(milliseconds, times))))
