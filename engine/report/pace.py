"""Words for where the steps that a timeline draws are quicker or slower than a run's stated average."""

import math
from collections.abc import Sequence

from engine.analysis.timeline.stage_times import stage_ms
from engine.profile.run import Run
from engine.report.view import Panel, Window
from engine.report.window import drawn_pace, traced_pace
from engine.util.words import milliseconds, three_digits

_NOTICEABLE = math.log(1.08)


def step_words(run: Run, panel: Panel, width_ms: float) -> str:
    """The stated time, and the drawn one where the eye could tell them apart."""
    drawn = _pace_if_unlike(run, panel, width_ms)
    return f"{milliseconds(run.ms_per_step)} a step" + (f" ({three_digits(drawn)} drawn)" if drawn else "")


def why_unlike(runs: Sequence[Run], window: Window) -> str:
    """A sentence on the largest cause of such gaps; empty where there is none."""
    causes = {"planning": 0.0, "window": 0.0, "pass": 0.0}
    for run, panel in zip(runs, window.panels, strict=True):
        if drawn := _pace_if_unlike(run, panel, window.width_ms):
            whole = traced_pace(run)
            missed_plan = 0 < whole - drawn <= 2 * stage_ms(run).get("plan", 0)
            causes["planning" if missed_plan else "window"] += abs(math.log(drawn / whole))
            causes["pass"] += abs(math.log(whole / run.ms_per_step))
    reasons = {
        "planning": "Averages also count planning that is out of view.",
        "window": "These few steps differ from the average by chance.",
        "pass": "Drawn from one extra pass, so noisier than the averages.",
    }
    return reasons[max(causes, key=causes.__getitem__)] * any(causes.values())


def _pace_if_unlike(run: Run, panel: Panel, width_ms: float) -> float | None:
    drawn = drawn_pace(run, panel, width_ms)
    return drawn if drawn and abs(math.log(drawn / run.ms_per_step)) > _NOTICEABLE else None
