"""Predictions beside measurements. What is predicted is dashed: in its frame, or its line."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.compare.across import step_interval
from engine.analysis.compare.speedups import interval_words
from engine.analysis.simulate.predict import Prediction
from engine.profile.run import WAIT_COLUMNS, Run, table
from engine.report import window as windows
from engine.report.figures import draw
from engine.report.figures.lanes import lanes_figure
from engine.report.figures.style import strategy_colour, text
from engine.report.pace import step_words, why_unlike
from engine.report.view import Panel, Window
from engine.util.words import milliseconds

Part = Literal["steps", "start", "whole"]
Kind = Literal["measured", "predicted", "real"]

_HEADINGS = {"measured": "Starting point", "predicted": "Predicted", "real": "Real run"}
_AVERAGE = "average step"
_AVERAGE_COLOUR = "#6B7A94"
_AVERAGE_SHARE, _LABEL_SHARE = 0.17, 0.075  # of the chart's width
_SLOWEST_STEPS, _FASTEST_STEPS = 3, 5


def timeline_runs(start: Run, prediction: Prediction, real: Run | None) -> dict[Kind, Run]:
    runs: dict[Kind, Run] = {"measured": start, "predicted": _as_run(prediction)}
    return runs if real is None else {**runs, "real": real}


def predicted_window(shown: Mapping[Kind, Run], part: Part) -> Window:
    """A few steps with the pipeline full, the first few, or all."""
    runs = list(shown.values())
    traced = [run for run in runs if len(run.spans)]
    slowest, fastest = (pick(run.ms_per_step for run in runs) for pick in (max, min))
    width = slowest * min(max(1, round(_FASTEST_STEPS * fastest / slowest)), _SLOWEST_STEPS)
    if part == "start":  # planning comes first
        width += (
            max(
                run.spans.loc[run.spans["stage"].isin(["update", "embed"]), "start_ns"].min()
                for run in traced
            )
            / 1e6
        )
    elif part == "whole":
        width = windows.longest_trace_ms(traced)
    first_step = windows.default_first_step(traced, width) if part == "steps" else 0
    lanes = [[pair for pair in windows.lanes_of(run) if pair[0] == 0] for run in runs]
    return windows.window_from(runs, lanes, windows.step_origins(runs, first_step), width, first_step)


def predicted_timeline_figure(shown: Mapping[Kind, Run], window: Window) -> draw.Chart:
    runs = list(shown.values())
    headings: dict[str, str] = {
        kind: f"<b>{_HEADINGS[kind]}: {text(run.label)}</b>"
        + f" · one of {run.config.workers} workers" * (run.config.workers > 1)
        + " · no timeline was recorded" * (not len(run.spans))
        for kind, run in shown.items()
    }
    numbered = dataclasses.replace(window, panels=list(map(_number_steps, runs, window.panels)))
    made, tops = lanes_figure(numbered, headings, any(run.config.on_snapshots for run in runs))
    title = ". ".join(filter(None, [window.axis_title("the first step began"), why_unlike(runs, window)]))
    made.update_xaxes(title_text=title, title_font_size=13, domain=[_AVERAGE_SHARE + _LABEL_SHARE, 1])
    _add_averages(made, shown, window, tops)
    return made


def _number_steps(run: Run, panel: Panel) -> Panel:
    """As the axis counts them: from the trace's first, wherever in the graph that lies."""
    first = run.spans.loc[run.spans["stage"] == "step", "batch"].min()
    return dataclasses.replace(panel, spans=panel.spans.assign(step=panel.spans["batch"] - first + 1))


def _add_averages(
    chart: draw.Chart, shown: Mapping[Kind, Run], window: Window, tops: Sequence[float]
) -> None:
    """On an axis of their own. A window may miss a plan, so the spans alone can hide an error."""
    times = pd.Series([run.ms_per_step for run in shown.values()], [top + 0.5 for top in tops])
    hovers = [
        f"<b>{_HEADINGS[kind]}</b><br>{milliseconds(ms)} a step"
        for kind, ms in zip(shown, times, strict=True)
    ]
    bars = draw.row_bars(
        times, _AVERAGE_COLOUR, name=_AVERAGE, showlegend=False, xaxis="x2", hovertext=hovers
    )
    title = {"text": "Average step: shorter is better", "font_size": 12}
    axis = {"domain": [0, _AVERAGE_SHARE], "range": [0, times.max()], "fixedrange": True, "title": title}
    chart.add_trace(bars).update_layout(xaxis2={**axis, "showticklabels": False, "showgrid": False})
    chart.layout.annotations += tuple(
        draw.note(step_words(run, panel, window.width_ms), 0, row + 0.9, font_size=12)
        for run, panel, row in zip(shown.values(), window.panels, times.index, strict=True)
    )
    averages = {"run": [run.label for run in shown.values()], "kind": list(shown), "lane": _AVERAGE}
    chart.table = pd.concat([chart.table, pd.DataFrame({**averages, "start_ms": 0.0, "end_ms": bars.x})])


def sweep_figure(
    along: Literal["depth", "workers"],
    swept: Mapping[int, Prediction],
    asked: Prediction,
    runs: Sequence[Run],
    real: Sequence[Run],
) -> draw.Chart:
    """Step time against depth or workers. A run with no pipeline is a level line across the depths.

    `real` are the runs that were made to check predictions.
    """
    configs = [asked.config, *(run.config for run in (*runs, *real))]
    places = sorted({*swept, *(getattr(config, along) for config in configs)})
    traces = []
    for name in dict.fromkeys(run.strategy for run in runs):
        own = [run for run in runs if run.strategy == name]
        level = along == "depth" and not own[0].definition.uses_depth
        traces.append(_measured_points(own, along, places if level else []))
        # A run that keeps the repeats is so much slower that it would flatten the rest.
        if asked.definition.dedup and not own[0].definition.dedup:
            traces[-1].visible = "legendonly"
    colour = strategy_colour(_as_run(asked))
    line = {"color": colour, "dash": "dash"}
    traces += [
        _predicted_points(swept, f"{asked.definition.name}, predicted", mode="lines+markers", line=line),
        _predicted_points({getattr(asked.config, along): asked}, "your choice, predicted", mode="markers"),
    ]
    traces[-1].update(marker={"size": 18, "color": colour, "line_width": 2})
    if real:
        star = {"symbol": "star", "size": 14, "color": colour}
        traces.append(_measured_points(real, along, []).update(name="your real run", marker=star))
    order = {"type": "category", "categoryorder": "array", "categoryarray": list(map(str, places))}
    rows = [
        (kind, run.label, getattr(run.config, along), run.ms_per_step, *step_interval(run))
        for kind, group in (("measured", runs), ("real", real))
        for run in group
    ]
    for place, each in {**swept, getattr(asked.config, along): asked}.items():
        rows.append(("predicted", each.label, place, each.ms_per_step, math.nan, math.nan))
    return draw.chart(
        pd.DataFrame(rows, columns=["kind", "run", along, "ms_per_step", "low", "high"]),
        traces,
        340,
        draw.LOWER,
        showlegend=True,
        xaxis={"title_text": "Depth (batches prepared ahead)" if along == "depth" else "Workers", **order},
        yaxis={"title_text": "Time a step (ms)", "rangemode": "tozero"},
    )


def _measured_points(runs: Sequence[Run], along: str, across: Sequence[int]) -> go.Scatter:
    """Each run at its own place; or the first as a level, `across` those places."""
    places = across or [getattr(run.config, along) for run in runs]
    runs = [runs[0]] * len(across) or runs
    intervals = [step_interval(run) for run in runs]
    colour = strategy_colour(runs[0])
    return draw.points(
        map(str, places),
        [run.ms_per_step for run in runs],
        "lines" if len(across) > 1 else "markers",
        name=f"{text(runs[0].strategy)}{' (inexact)' * (not runs[0].definition.exact)}, measured",
        line={"color": colour, "width": 1.6},
        marker={"color": colour, "size": 8, "symbol": "circle" if runs[0].exact else "diamond"},
        hovertext=[
            f"<b>{text(run.label)}</b><br>measured {milliseconds(run.ms_per_step)}"
            f"<br>{interval_words(low, high, milliseconds)}"
            for run, (low, high) in zip(runs, intervals, strict=True)
        ],
    )


def _predicted_points(swept: Mapping[int, Prediction], name: str, **style: Any) -> go.Scatter:
    times = [each.ms_per_step for each in swept.values()]
    hovers = [f"<b>{text(p.label)}</b><br>predicted {milliseconds(p.ms_per_step)}" for p in swept.values()]
    marker = {"symbol": "circle-open", "size": 9}
    return draw.points(map(str, swept), times, name=text(name), marker=marker, hovertext=hovers, **style)


def _as_run(prediction: Prediction) -> Run:
    """Only so that it can be cut and coloured as a run is."""
    own = {
        name: getattr(prediction, name) for name in ("label", "config", "definition", "ms_per_step", "spans")
    }
    return dataclasses.replace(prediction.based_on, waits=table(WAIT_COLUMNS), **own)
