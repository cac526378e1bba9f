"""Predictions beside measurements. What is predicted is hatched, or dashed with open points."""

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
from engine.report.view import Window
from engine.util.words import milliseconds

Part = Literal["steps", "start", "whole"]
_STEPS_SHOWN = 3


def predicted_window(measured: Run, prediction: Prediction, part: Part) -> Window:
    """A few steps with the pipeline full, the first few, or all."""
    runs = [measured, _as_run(prediction)]
    first_step = windows.default_first_step(runs) if part == "steps" else 0
    width = _STEPS_SHOWN * max(run.ms_per_step for run in runs)
    if part == "start":  # planning comes first
        width += max(run.spans.loc[run.spans["stage"] == "update", "start_ns"].min() for run in runs) / 1e6
    elif part == "whole":
        width = windows.longest_trace_ms(runs)
    lanes = [[pair for pair in windows.lanes_of(run) if pair[0] == 0] for run in runs]
    return windows.window_from(runs, lanes, windows.step_origins(runs, first_step), width, first_step)


def predicted_timeline_figure(measured: Run, prediction: Prediction, window: Window) -> draw.Chart:
    headings = {
        kind: f"<b>{kind.capitalize()}: {text(run.label)}</b>   {milliseconds(run.ms_per_step)} a step"
        + f" · one of {run.config.workers} workers" * (run.config.workers > 1)
        for kind, run in (("measured", measured), ("predicted", _as_run(prediction)))
    }
    return lanes_figure(window, headings).update_xaxes(title_text=window.axis_title("the start of the pass"))


def sweep_figure(
    along: Literal["depth", "workers"],
    swept: Mapping[int, Prediction],
    asked: Prediction,
    runs: Sequence[Run],
) -> draw.Chart:
    """Step time against depth or workers. A run with no pipeline is a level line across the depths."""
    places = sorted({*swept, *(getattr(run.config, along) for run in runs), getattr(asked.config, along)})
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
    order = {"type": "category", "categoryorder": "array", "categoryarray": list(map(str, places))}
    rows = [("measured", r.label, getattr(r.config, along), r.ms_per_step, *step_interval(r)) for r in runs]
    for place, each in {**swept, getattr(asked.config, along): asked}.items():
        rows.append(("predicted", each.label, place, each.ms_per_step, math.nan, math.nan))
    return draw.chart(
        pd.DataFrame(rows, columns=["kind", "run", along, "ms_per_step", "low", "high"]),
        traces,
        340,
        showlegend=True,
        xaxis={"title_text": "Depth (batches ahead)" if along == "depth" else "Workers", **order},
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
