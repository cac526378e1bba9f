"""Step times with their intervals, which can stand side by side whatever the runs' baselines."""

from collections.abc import Sequence

import pandas as pd

from engine.analysis.compare.across import step_interval
from engine.analysis.compare.speedups import interval_words
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.style import hatch_inexact, strategy_colour, text
from engine.util.words import milliseconds


def step_time_figure(runs: Sequence[Run]) -> draw.Chart:
    rows = [(run.label, run.ms_per_step, *step_interval(run)) for run in runs]
    table = pd.DataFrame(rows, columns=["run", "ms_per_step", "low", "high"])
    bars = draw.row_bars(
        table["ms_per_step"],
        list(map(strategy_colour, runs)),
        0.62,
        marker_opacity=0.6,
        marker_pattern=hatch_inexact(runs),
        error_x=draw.whiskers(table, "ms_per_step"),
        hovertext=[
            f"<b>{text(label)}</b><br>{interval_words(low, high, milliseconds)}"
            for label, _, low, high in rows
        ],
    )
    made = draw.row_chart(
        table,
        [bars],
        table["run"],
        0,
        draw.SHORTER,
        **draw.row_notes(list(map(milliseconds, table["ms_per_step"]))),
    )
    return made.update_xaxes(title_text="Time a step (ms)", rangemode="tozero")
