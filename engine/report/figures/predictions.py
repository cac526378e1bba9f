"""Predictions beside measurements. What is predicted is hatched, or dashed with open points."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import plotly.graph_objects as go

from engine.analysis.compare.across import step_interval
from engine.analysis.simulate.predict import Prediction
from engine.profile.run import WAIT_COLUMNS, Run, table
from engine.report import window as windows
from engine.report.figures.lanes import Panel, lanes_figure
from engine.report.figures.style import figure, strategy_colour, text
from engine.util.words import milliseconds

Part = Literal["steps", "start", "whole"]
_STEPS_SHOWN = 3


def predicted_window(measured: Run, prediction: Prediction, part: Part) -> windows.Window:
    """A few steps with the pipeline full, the first few, or all."""
    runs = [measured, _as_run(prediction)]
    first_step = windows.default_first_step(runs) if part == "steps" else 0
    width = _STEPS_SHOWN * max(run.ms_per_step for run in runs)
    if part == "start":  # planning comes first
        width += max(run.spans.loc[run.spans["stage"] == "update", "start_ns"].min() for run in runs) / 1e6
    elif part == "whole":
        width = windows.longest_trace_ms(runs)
    origins = windows.cut_window(runs, first_step, width).origins_ns
    lanes = [[pair for pair in windows.lanes_of(run) if pair[0] == 0] for run in runs]
    return windows.window_from(runs, lanes, origins, width, first_step)


def predicted_timeline_figure(measured: Run, prediction: Prediction, window: windows.Window) -> go.Figure:
    panels = []
    sources = (("measured", measured), ("predicted", _as_run(prediction)))
    for (kind, run), spans, lanes in zip(sources, window.spans, window.lanes, strict=True):
        heading = f"<b>{kind.capitalize()}: {text(run.label)}</b>   {milliseconds(run.ms_per_step)} a step"
        heading += f" · one of {run.config.workers} workers" * (run.config.workers > 1)
        panels.append(Panel(heading, spans, [lane for _, lane in lanes], kind))
    start = "the start of the pass" if window.first_step == 0 else f"step {window.first_step} ended"
    return lanes_figure(panels, window.width_ms, xaxis_title_text=f"Time since {start} (ms)")


def sweep_figure(
    along: Literal["depth", "workers"],
    swept: Mapping[int, Prediction],
    asked: Prediction,
    runs: Sequence[Run],
) -> go.Figure:
    """Step time against depth or workers. A run with no pipeline is a level line across the depths."""
    places = sorted({*swept, *(getattr(run.config, along) for run in runs), getattr(asked.config, along)})
    traces = []
    for name in dict.fromkeys(run.strategy for run in runs):
        own = [run for run in runs if run.strategy == name]
        level = along == "depth" and not own[0].definition.uses_depth
        spots = (
            [(place, own[0]) for place in places] if level else [(getattr(r.config, along), r) for r in own]
        )
        traces.append(_measured([(str(place), run) for place, run in spots], level and len(places) > 1))
        # A run that keeps the repeats is so much slower that it would flatten the rest.
        if asked.definition.dedup and not own[0].definition.dedup:
            traces[-1].visible = "legendonly"
    colour = strategy_colour(_as_run(asked))
    line = {"color": colour, "dash": "dash"}
    traces += [
        _predicted(swept, f"{asked.definition.name}, predicted", mode="lines+markers", line=line),
        _predicted({getattr(asked.config, along): asked}, "your choice, predicted", mode="markers"),
    ]
    traces[-1].update(marker={"size": 18, "color": colour, "line_width": 2})
    order = {"type": "category", "categoryorder": "array", "categoryarray": list(map(str, places))}
    return figure(
        traces,
        340,
        showlegend=True,
        xaxis={"title_text": "Depth (batches ahead)" if along == "depth" else "Workers", **order},
        yaxis={"title_text": "Time a step (ms)", "rangemode": "tozero"},
    )


def _measured(spots: Sequence[tuple[str, Run]], level: bool) -> go.Scatter:
    places, runs = zip(*spots, strict=True)
    intervals = [step_interval(run) for run in runs]
    colour = strategy_colour(runs[0])
    return go.Scatter(
        name=f"{text(runs[0].strategy)}{' (inexact)' * (not runs[0].definition.exact)}, measured",
        x=places,
        y=[run.ms_per_step for run in runs],
        mode="lines" if level else "markers",
        line={"color": colour, "width": 1.6},
        marker={"color": colour, "size": 8, "symbol": "circle" if runs[0].exact else "diamond"},
        hovertext=[
            f"<b>{text(run.label)}</b><br>measured {milliseconds(run.ms_per_step)}"
            f"<br>95% interval {milliseconds(low)} to {milliseconds(high)}"
            for run, (low, high) in zip(runs, intervals, strict=True)
        ],
        hoverinfo="text",
    )


def _predicted(points: Mapping[int, Prediction], name: str, **style: Any) -> go.Scatter:
    return go.Scatter(
        name=text(name),
        x=list(map(str, points)),
        y=[each.ms_per_step for each in points.values()],
        marker={"symbol": "circle-open", "size": 9},
        hovertext=[
            f"<b>{text(each.label)}</b><br>predicted {milliseconds(each.ms_per_step)}"
            for each in points.values()
        ],
        hoverinfo="text",
        **style,
    )


def _as_run(prediction: Prediction) -> Run:
    """Only so that it can be cut and coloured as a run is."""
    own = {
        name: getattr(prediction, name) for name in ("label", "config", "definition", "ms_per_step", "spans")
    }
    return dataclasses.replace(prediction.based_on, waits=table(WAIT_COLUMNS), **own)
