"""Which figures a profile has. This module does without matplotlib."""

from engine.errors import InputError
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile
from engine.profile.schedule_run import BASELINE
from engine.util.options import unknown

FIGURES = ("timeline", "speedups", "stages")
_SPELLINGS = {"timelines": "timeline", "speedup": "speedups"}
_NO_SPANS = "it has no spans"


def figures_of(profile: AnyProfile) -> list[str]:
    lacking = _lacking(profile)
    return [name for name in FIGURES if name not in lacking]


def figure_name(profile: AnyProfile, asked: str | None) -> str:
    name = FIGURES[0] if asked is None else _SPELLINGS.get(asked, asked)
    if name not in FIGURES:
        raise unknown("figure", asked, FIGURES)
    if reason := _lacking(profile).get(name):
        own = ", ".join(figures_of(profile))
        remedy = f"Give --figure one of: {own}." if own else "Use --format html."
        raise InputError(f"This profile has no figure {name!r}: {reason}. {remedy}")
    return name


def _lacking(profile: AnyProfile) -> dict[str, str]:
    """Figure → why it cannot be drawn."""
    if isinstance(profile, Profile):
        traced = any(len(run.spans) for run in profile.runs)
        return {} if traced else dict.fromkeys(("timeline", "stages"), _NO_SPANS)
    if isinstance(profile, KernelProfile):
        traced = any(len(run.spans) for run in profile.schedules)
        lacking = {"stages": "it times attention schedules, not a training step"}
        if all(run.speedup is None for run in profile.schedules):
            lacking["speedups"] = f"{BASELINE}, the baseline, could not run"
    else:
        traced = len(profile.spans) > 0
        lacking = dict.fromkeys(("speedups", "stages"), "it is one trace, not a comparison of runs")
    return lacking if traced else {**lacking, "timeline": _NO_SPANS}
