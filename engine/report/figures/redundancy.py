"""Redundancy removed: the rows that each run's batches asked for, and how many it had to read."""

from collections.abc import Sequence

import plotly.graph_objects as go

from engine.analysis.compare.redundancy import redundancy
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures.style import FAINT, figure_by_run, row_notes, text

_PARTS = {
    "read": ("read", STAGE_COLOURS["read"]),
    "forwarded": ("forwarded", STAGE_COLOURS["relay"]),
    "removed": ("repeats removed", FAINT),
}


def redundancy_figure(runs: Sequence[Run]) -> go.Figure:
    counts = [redundancy(run) for run in runs]
    traces = [
        go.Bar(
            name=name,
            orientation="h",
            x=[getattr(count, part) for count in counts],
            y=list(range(len(runs))),
            width=0.7,
            marker={"color": colour, "line_width": 0},
            customdata=[text(run.label) for run in runs],
            hovertemplate=f"<b>{name}</b>: %{{x:,.0f}} rows a step<br>%{{customdata}}<extra></extra>",
        )
        for part, (name, colour) in _PARTS.items()
    ]
    notes = [
        f"{count.removed / (count.requested or 1):.0%} removed · {count.megabytes:,.2f} MB moved"
        for count in counts
    ]
    each = ", for the mean worker" * any(run.config.workers > 1 for run in runs)
    return figure_by_run(
        traces,
        runs,
        30,
        barmode="stack",
        xaxis_title_text=f"Memory rows requested (rows a step{each})",
        **row_notes(notes),
    )
