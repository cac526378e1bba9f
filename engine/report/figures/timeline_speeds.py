"""The speedups at the left of the timelines, so that each run's speed stands beside its reason."""

from collections.abc import Sequence

from engine.analysis.compare.accuracy import cost_words
from engine.analysis.compare.headline import Headline, verdict
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.speedups import axis_top, crown, speedup_hover, speedup_table, verdict_colour
from engine.report.figures.style import RED, hatch_inexact
from engine.report.pace import step_words, why_unlike
from engine.report.view import Window

SHARE = 0.24
"""Of the chart's width."""
ROWS = 2
"""That a run needs, for its bar and the words under it."""

_NUMBER_SHARE = 0.06
_MOST_REACH = 1.3  # of the longest bar; one wild interval would otherwise flatten them all
_TITLE = "<b>Speedup</b>: longer is better"


def add_speeds(
    chart: draw.Chart, runs: Sequence[Run], window: Window, answers: Sequence[Headline], tops: Sequence[float]
) -> None:
    """`tops` are where each run's rows start."""
    table = speedup_table(runs).set_axis([top + 0.5 for top in tops])
    answer_of = {run: each for each in answers for run in (each.baseline, *each.others, *each.inexact)}
    standings = [_standing(run, answer_of[run]) for run in runs]
    bars = draw.row_bars(
        table["speedup"],
        [RED if run in answer_of[run].differing else verdict_colour(run) for run in runs],
        0.84,
        name="speedup",
        showlegend=False,
        xaxis="x2",
        marker_opacity=[1 if crown(run, answer_of[run]) else 0.5 for run in runs],
        marker_pattern=hatch_inexact(runs),
        error_x=draw.whiskers(table, "speedup") | {"width": 0},
        hovertext=list(map(speedup_hover, runs)),
    )
    whiskers = "<br>Whiskers are 95% intervals" * (not all(run.timed_once for run in runs))
    notes = [draw.note(_TITLE + whiskers, 0, 1, yref="paper", yanchor="bottom", align="left", font_size=12)]
    for run, panel, row, standing in zip(runs, window.panels, table.index, standings, strict=True):
        words = " · ".join(filter(None, [standing, step_words(run, panel, window.width_ms)]))
        notes.append(draw.note(f"<b>{run.speedup:.2f}×</b>", 0, row, font_size=15))
        notes.append(draw.note(words, 0, row + 1, font_size=12))
    reach = min(axis_top(runs), _MOST_REACH * table["speedup"].max())
    axis = {"domain": [_NUMBER_SHARE, SHARE], "range": [0, reach], "visible": False, "fixedrange": True}
    chart.add_trace(bars).update_layout(xaxis2=axis)
    chart.layout.annotations += tuple(notes)
    if why := why_unlike(runs, window):
        chart.layout.xaxis.title.text += f". {why}"


def _standing(run: Run, answer: Headline) -> str:
    """It agrees with the verdict, so a longer bar than the winner's is called a tie."""
    if run in answer.differing:
        return f"<b><span style='color:{RED}'>wrong result</span></b>"
    if run is answer.baseline:
        return "baseline"
    if not run.exact:
        return cost_words([run])
    if run.timed_once:
        return "timed only once"
    if verdict(run) == "slower":
        return "slower"
    if verdict(answer.winner) != "faster":
        return "no clear gain"
    if run is answer.winner:
        return crown(run, answer)
    return "tie" if run is answer.fastest or run in answer.tied else ""
