"""Redundancy removed: the rows that each run's batches asked for, and how many it had to read."""

from collections.abc import Sequence

import pandas as pd

from engine.analysis.compare.redundancy import redundancy
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.style import FAINT, text

_PARTS = {
    "read": ("read", STAGE_COLOURS["read"]),
    "forwarded": ("forwarded", STAGE_COLOURS["relay"]),
    "removed": ("repeats removed", FAINT),
}
_READING = "A shorter coloured part is better: the pale part is work that was saved"


def redundancy_figure(runs: Sequence[Run]) -> draw.Chart:
    counts = [redundancy(run) for run in runs]
    table = pd.DataFrame(counts, [run.label for run in runs]).reset_index(names="run")
    hover = "<b>%{meta}</b>: %{x:,.0f} rows a step<br>%{customdata}<extra></extra>"
    labels = list(map(text, table["run"]))
    traces = [
        draw.row_bars(table[part], colour, name=name, meta=name, customdata=labels, hovertemplate=hover)
        for part, (name, colour) in _PARTS.items()
    ]
    notes = [
        f"{count.removed / (count.requested or 1):.0%} removed · {count.megabytes:,.2f} MB moved"
        for count in counts
    ]
    each = ", for the mean worker" * any(run.config.workers > 1 for run in runs)
    made = draw.row_chart(table, traces, table["run"], 30, _READING, barmode="stack", **draw.row_notes(notes))
    return made.update_xaxes(title_text=f"Rows requested (rows a step{each})")
