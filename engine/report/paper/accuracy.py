"""An evaluation's scores against its training time."""

from itertools import accumulate
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from engine.analysis.evaluation import SECONDS, baseline_rows, model_rows
from engine.profile.evaluation_profile import METRICS, EvaluationProfile
from engine.report.evaluation_table import caption
from engine.report.figures.accuracy import needs_log_scale
from engine.report.figures.style import GREY, SERIES_COLOURS
from engine.report.paper.sheet import LINE_CHARACTERS, Sheet

_MARKERS, _DASHES = "osD^Xv", ("-", "--", ":", "-.")
_HEIGHT_INCHES = 1.7


def draw_validation(sheet: Sheet, profile: EvaluationProfile) -> None:
    times = [seconds for run in profile.runs for seconds in accumulate(run.seconds)]
    axes = _axes(sheet, times, "Seconds of training", f"Validation {METRICS[profile.validation_metric]}")
    legend: dict[str, Artist] = {}
    for place, row in enumerate(model_rows(profile)):
        dash = _DASHES[place // len(SERIES_COLOURS) % len(_DASHES)]
        for run in row.runs:
            seconds = list(accumulate(run.seconds))
            (legend[row.label],) = axes.plot(
                seconds, run.validation, lw=0.8, ls=dash, markevery=[run.best_epoch], **_style(place)
            )
    _finish(sheet, axes, legend, "A line is a seed, and its mark is its best epoch.")


def draw_test(sheet: Sheet, profile: EvaluationProfile) -> None:
    rows, score = model_rows(profile), f"test_{profile.metric}"
    times = [row.figures[SECONDS].value for row in rows]
    axes = _axes(sheet, times, "Seconds to best", f"Test {METRICS[profile.metric]}")
    legend: dict[str, Artist] = {}
    for place, row in enumerate(rows):
        x, y = row.figures[SECONDS], row.figures[score]
        axes.errorbar(x.value, y.value, y.deviation, x.deviation, lw=0.7, **_style(place))
        legend[row.label] = Line2D([], [], ls="", **_style(place))
    for place, row in enumerate(baseline_rows(profile), start=1):
        dash = _DASHES[place % len(_DASHES)]
        legend[row.label] = axes.axhline(row.figures[score].value, color=GREY, lw=0.8, ls=dash)
    _finish(sheet, axes, legend, caption(profile))


def _style(place: int) -> dict[str, Any]:
    """As on the page. Shapes tell the rows apart in print."""
    colour = SERIES_COLOURS[place % len(SERIES_COLOURS)]
    return {"color": colour, "marker": _MARKERS[place % len(_MARKERS)], "ms": 4, "mew": 0}


def _axes(sheet: Sheet, times: list[float], x_title: str, y_title: str) -> Axes:
    axes = sheet.axes(_HEIGHT_INCHES, x_title + " (log scale)" * needs_log_scale(times))
    axes.set_ylabel(y_title)
    axes.grid(axis="y")
    axes.margins(y=0.1)
    if needs_log_scale(times):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")  # the default is mathematics, which the sheet does not set
    return axes


def _finish(sheet: Sheet, axes: Axes, legend: dict[str, Artist], note: str) -> None:
    if axes.get_xscale() == "linear":
        axes.set_xlim(0, 1.05 * axes.dataLim.x1)
    sheet.legend(legend, LINE_CHARACTERS, lines=3)  # rows often differ only at the end of their names
    sheet.note(note)
