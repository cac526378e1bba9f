"""Speedups over the baseline: a bar for each run, with its interval, or for each schedule."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from engine.analysis.compare.accuracy import cost_words
from engine.analysis.compare.speedups import NO_INTERVAL
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import Profile
from engine.profile.schedule_run import BASELINE
from engine.report.figures.schedules import schedule_colour
from engine.report.figures.speedups import axis_top
from engine.report.figures.style import strategy_colour
from engine.report.paper.sheet import INK, Sheet
from engine.report.schedule_table import on_its_device, ratio_text

_HATCH = "//////"


def draw_speedups(sheet: Sheet, profile: Profile | KernelProfile) -> None:
    if isinstance(profile, Profile):
        _of_runs(sheet, profile)
    else:
        _of_schedules(sheet, profile)


def _of_runs(sheet: Sheet, profile: Profile) -> None:
    runs = profile.runs
    axes = sheet.rows([run.label for run in runs], "Speedup over the baseline (×)")
    notes = []
    for row, run in enumerate(runs):
        hatch = None if run.exact else _HATCH
        axes.barh(row, run.speedup, 0.68, color=strategy_colour(run), hatch=hatch, edgecolor="white", lw=0)
        if run is runs[run.baseline]:
            notes.append("baseline")
        else:
            if not run.timed_once:
                reach = [[max(0, run.speedup - run.speedup_low)], [max(0, run.speedup_high - run.speedup)]]
                axes.errorbar(run.speedup, row, xerr=reach, color=INK, lw=0.7, capsize=1.6, capthick=0.7)
            notes.append(f"{run.speedup:.2f}×")
    _finish(axes, notes, axis_top(runs))

    legend: dict[str, Artist] = {}
    remarks = []
    if all(run.timed_once for run in runs):
        remarks.append(f"Each run was {NO_INTERVAL}.")
    else:
        legend["95% interval"] = Line2D([], [], color=INK, lw=0.7)
    if inexact := [run for run in runs if not run.exact]:
        legend["inexact"] = Patch(facecolor="grey", edgecolor="white", hatch=_HATCH, lw=0)
        remarks.append(f"Inexact runs train another model: {cost_words(inexact)}.")
    if len({run.baseline for run in runs}) > 1:
        remarks.append("Each graph and model has its own baseline.")
    if any(run.interval[1] > axis_top(runs) for run in runs):
        remarks.append("Some intervals leave the chart.")
    if any(run.contended for run in runs):
        remarks.append("Another process was using the GPU.")
    if differing := sum(run.exact and runs[run.baseline].exact and run.matches is False for run in runs):
        remarks.append(f"{differing} of the exact runs did not match the baseline's losses.")
    if legend:
        sheet.legend(legend)
    if remarks:
        sheet.note(" ".join(remarks))


def _of_schedules(sheet: Sheet, profile: KernelProfile) -> None:
    runs = on_its_device(profile)
    known = {row: run.speedup for row, run in enumerate(runs) if run.speedup is not None}
    axes = sheet.rows([run.name for run in runs], f"Speedup over {BASELINE} (×)")
    axes.barh(list(known), list(known.values()), 0.68, color=[schedule_colour(runs[row]) for row in known])
    notes = [
        ratio_text(known[row]) + ", failed its check" * (run.correct is False)
        if row in known
        else "cannot run"
        for row, run in enumerate(runs)
    ]
    _finish(axes, notes, max(known.values()))
    sheet.note("Forward plus backward; ratios of median times.")


def _finish(axes: Axes, notes: Sequence[str], top: float) -> None:
    axes.axvline(1, color=INK, lw=0.5, ls=(0, (3, 2)))
    axes.set_xlim(0, 1.03 * top)
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(notes)), notes)
    right.spines["right"].set_visible(False)
