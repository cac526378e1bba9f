"""Score against training time: epoch by epoch on validation, and at the end on test."""

from collections.abc import Collection
from itertools import accumulate
from typing import Any

import pandas as pd

from engine.analysis.evaluation import SECONDS, Row, baseline_rows, model_rows
from engine.profile.evaluation_profile import ERRORS, METRICS, EvaluationProfile
from engine.report.figures import draw
from engine.report.figures.style import GREY, SERIES_COLOURS, dash, text, wrap

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star")
_HEIGHT, _LEGEND_LETTERS = 290, 130
_WIDE_SPREAD = 30
"""Times that differ by more than this factor get a logarithmic axis."""


def needs_full_width(profile: EvaluationProfile) -> bool:
    """Whether a legend above half a page's width would leave the plot no room."""
    labels = [row.label for row in model_rows(profile)]
    return len(labels) * max(map(len, labels)) > _LEGEND_LETTERS


def needs_log_scale(times: Collection[float]) -> bool:
    return bool(max(times) > _WIDE_SPREAD * min(times) > 0)


def validation_figure(profile: EvaluationProfile) -> draw.Chart:
    """A line for each seed, in its row's colour, with a mark on its best epoch."""
    rows, title = model_rows(profile), f"Validation {METRICS[profile.validation_metric]}"
    records, traces = [], []
    for place, row in enumerate(rows):
        for run in row.runs:
            epochs = list(enumerate(zip(accumulate(run.seconds), run.validation, strict=True), start=1))
            records += [(row.label, run.config.seed, epoch, *point) for epoch, point in epochs]
            name = f"<b>{text(row.label)}</b><br>seed {run.config.seed}"
            sizes = [9 if epoch == run.best_epoch + 1 else 3 for epoch, _ in epochs]
            trace = draw.points(
                accumulate(run.seconds),
                run.validation,
                "lines+markers",
                hovertext=[f"{name}, epoch {epoch}: {y:.4f} after {x:,.2f} s" for epoch, (x, y) in epochs],
                line={"width": 1.4, "dash": dash(place // len(SERIES_COLOURS))},
                showlegend=run is row.runs[0],
                **_style(row, place, sizes),
            )
            traces.append(trace)
    table = pd.DataFrame(records, columns=["row", "seed", "epoch", "Seconds of training", title])
    reading = f"{_direction(profile)}. A line is a seed; a large mark is its best."
    return _chart(table, traces, profile, reading, "Seconds of training", title)


def final_figure(profile: EvaluationProfile) -> draw.Chart:
    """A point for each row, with its deviations, and a line for each baseline."""
    rows, score = model_rows(profile), f"test_{profile.metric}"
    title, traces = f"Test {METRICS[profile.metric]}", []
    records: list[tuple[object, ...]] = []
    for place, row in enumerate(rows):
        x, y = row.figures[SECONDS], row.figures[score]
        records.append((row.label, *x, *y))
        whiskers: dict[str, Any] = {
            f"error_{axis}": {"array": [mean.deviation], "thickness": 1.2, "width": 3}
            for axis, mean in (("x", x), ("y", y))
            if mean.deviation is not None
        }
        hover = f"<b>{text(row.label)}</b><br>{y.value:.4f} after {x.value:,.2f} s"
        traces.append(
            draw.points([x.value], [y.value], hovertext=hover, **whiskers, **_style(row, place, 11))
        )
    baselines = baseline_rows(profile)
    records += [(row.label, None, None, *row.figures[score]) for row in baselines]
    columns = ["row", "Seconds to best", "Seconds to best, deviation", title, f"{title}, deviation"]
    reading = f"{_direction(profile)}. Whiskers are a deviation each way."
    table = pd.DataFrame(records, columns=columns)
    made = _chart(table, traces, profile, reading, "Seconds to best", title)
    for place, row in enumerate(baselines):
        line = {"color": GREY, "width": 1.5, "dash": dash(place + 1)}
        made.add_hline(row.figures[score].value, line=line, name=_name(row), showlegend=True)
    # Left to itself, Plotly puts a baseline on the very edge, and gives a lone point a range of 2.
    reach = table[f"{title}, deviation"].astype(float).fillna(0)
    low, high = (table[title] - reach).min(), (table[title] + reach).max()
    margin = 0.1 * (high - low) or 0.01
    return made.update_yaxes(range=[low - margin, high + margin])


def _style(row: Row, place: int, size: Any) -> dict[str, Any]:
    """Shapes tell the rows apart where colours do not."""
    colour = SERIES_COLOURS[place % len(SERIES_COLOURS)]
    marker = {"color": colour, "symbol": _SYMBOLS[place % len(_SYMBOLS)], "size": size, "opacity": 1}
    return {
        "name": _name(row),
        "legendgroup": place,
        "marker": marker | {"line_width": 0},
        "line_color": colour,
    }


def _name(row: Row) -> str:
    return "<br>".join(wrap(row.label))


def _direction(profile: EvaluationProfile) -> str:
    return f"{'Lower' if profile.metric in ERRORS else 'Upper'} left is better"


def _chart(
    table: pd.DataFrame,
    traces: list[Any],
    profile: EvaluationProfile,
    reading: str,
    x_title: str,
    y_title: str,
) -> draw.Chart:
    is_wide = needs_log_scale(table[x_title].dropna())
    scale = {"type": "log", "dtick": "D2", "tickformat": "~g"} if is_wide else {"rangemode": "tozero"}
    layout: dict[str, Any] = {"height": _HEIGHT, "showlegend": True}
    if needs_full_width(profile):
        layout = draw.side_legend([trace for trace in traces if trace.showlegend is not False])
    axes = {
        "xaxis": {"title_text": x_title + " (log scale)" * is_wide, **scale},
        "yaxis_title_text": y_title,
    }
    return draw.chart(table, traces, reading=reading, **layout).update_layout(legend_tracegroupgap=0, **axes)
