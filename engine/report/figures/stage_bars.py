"""Time by stage, for each run."""

from collections.abc import Sequence
from itertools import accumulate

import plotly.graph_objects as go

from engine.analysis.timeline.stage_times import side_stages, stage_ms
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures.style import GREY, figure_by_run, text


def stage_figure(runs: Sequence[Run]) -> go.Figure:
    """Stages on side lanes are thin bars, stacked last: they overlap the rest, and so may pass the step."""
    times = [stage_ms(run) for run in runs]
    starts = [_starts(run, each) for run, each in zip(runs, times, strict=True)]
    rows = list(range(len(runs)))
    labels = [text(run.label) for run in runs]
    present = dict.fromkeys(stage for each in times for stage in each)
    traces = [
        go.Bar(
            name=text(stage),
            meta=text(stage),
            orientation="h",
            x=[each.get(stage) for each in times],
            base=[each.get(stage) for each in starts],
            y=rows,
            width=[0.3 if stage in side_stages(run) else 0.7 for run in runs],
            marker={"color": STAGE_COLOURS.get(stage, GREY), "line_width": 0},
            customdata=[(label, each.get(stage)) for label, each in zip(labels, times, strict=True)],
            hovertemplate="<b>%{meta}</b>: %{customdata[1]:.3~r} ms<br>%{customdata[0]}<extra></extra>",
        )
        for stage in dict.fromkeys([*STAGE_COLOURS, *present])
        if stage in present
    ]
    steps = go.Scatter(
        name="untraced step",
        x=[run.ms_per_step for run in runs],
        y=rows,
        mode="markers",
        marker={"symbol": "diamond", "size": 9, "color": "white", "line": {"color": "#222", "width": 1.5}},
        customdata=labels,
        hovertemplate="<b>untraced step</b>: %{x:.3~r} ms<br>%{customdata}<extra></extra>",
    )
    whose = ", for the mean worker" * any(run.config.workers > 1 for run in runs)
    return figure_by_run(
        [*traces, steps],
        runs,
        30,
        barmode="overlay",
        xaxis={"title_text": f"Time a step (ms{whose})", "rangemode": "tozero"},
    )


def _starts(run: Run, times: dict[str, float]) -> dict[str, float]:
    order = sorted(times, key=side_stages(run).__contains__)
    return dict(zip(order, accumulate(map(times.__getitem__, order), initial=0.0), strict=False))
