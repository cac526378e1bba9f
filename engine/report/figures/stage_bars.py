"""Time by stage, for each run."""

from collections.abc import Sequence

import pandas as pd

from engine.analysis.timeline.stage_times import side_stages, stage_ms
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.style import GREY, stage_hover, stage_key, text


def stage_table(runs: Sequence[Run]) -> pd.DataFrame:
    """By the run's position. Side lanes' stages come last: they overlap the rest, and may pass the step."""
    rows = []
    for row, run in enumerate(runs):
        times, aside, start = stage_ms(run), side_stages(run), 0.0
        for stage in sorted(times, key=aside.__contains__):
            rows.append((row, run.label, stage, stage in aside, start, times[stage]))
            start += times[stage]
    return pd.DataFrame(rows, columns=["row", "run", "stage", "side_lane", "start_ms", "ms"]).set_index("row")


def stage_figure(runs: Sequence[Run]) -> draw.Chart:
    table, labels = stage_table(runs), [run.label for run in runs]
    on_snapshots = all(run.config.on_snapshots for run in runs)
    traces = [
        draw.row_bars(
            own["ms"],
            STAGE_COLOURS.get(stage, GREY),
            [0.3 if aside else 0.7 for aside in own["side_lane"]],
            base=list(own["start_ms"]),
            name=stage_key(stage, on_snapshots),
            meta=text(stage),
            customdata=list(zip(map(text, own["run"]), own["ms"], strict=True)),
            hovertemplate=stage_hover(stage, on_snapshots, ": %{customdata[1]:.3~r} ms<br>%{customdata[0]}"),
        )
        for stage in dict.fromkeys([*STAGE_COLOURS, *table["stage"]])
        if len(own := table[table["stage"] == stage])
    ]
    steps = pd.DataFrame({"run": labels, "stage": "untraced step", "ms": [run.ms_per_step for run in runs]})
    diamonds = draw.points(
        steps["ms"],
        steps.index,
        name="<b>a whole step</b>, as timed",
        marker={"symbol": "diamond", "size": 9, "color": "white", "line": {"color": "#222", "width": 1.5}},
        customdata=list(map(text, labels)),
        hovertemplate="<b>a whole step</b>: %{x:.3~r} ms<br>%{customdata}<extra></extra>",
    )
    whose = ", for the mean worker" * any(run.config.workers > 1 for run in runs)
    axis = {"title_text": f"Time a step (ms{whose})", "rangemode": "tozero"}
    return draw.row_chart(
        pd.concat([table, steps]),
        [*traces, diamonds],
        labels,
        50,
        draw.SHORTER,
        barmode="overlay",
        xaxis=axis,
    )
