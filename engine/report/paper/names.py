"""Which figures a profile has. This module does without matplotlib."""

from engine.interop.timelines import why_no_spans
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile
from engine.profile.schedule_run import BASELINE
from engine.profile.trace_profile import TraceProfile
from engine.util.options import unknown

_OF_TIMINGS, _OF_EVALUATIONS = ("timeline", "speedups", "stages"), ("test", "validation")
_SPELLINGS = {"timelines": "timeline", "speedup": "speedups"}


def figure_choices(profile: AnyProfile) -> tuple[str, ...]:
    """Those that suit its kind, with the default first."""
    return _OF_EVALUATIONS if isinstance(profile, EvaluationProfile) else _OF_TIMINGS


def figure_name(profile: AnyProfile, asked: str | None) -> str:
    choices = figure_choices(profile)
    name = choices[0] if asked is None else _SPELLINGS.get(asked, asked)
    if name not in choices:
        raise unknown("figure", asked, choices)
    return name


def figures_of(profile: AnyProfile) -> list[str]:
    return [name for name in figure_choices(profile) if why_no_figure(profile, name) is None]


def why_no_figure(profile: AnyProfile, name: str) -> str | None:
    """As a clause."""
    if name == "timeline" or (name == "stages" and isinstance(profile, Profile)):
        return why_no_spans(profile)
    if isinstance(profile, TraceProfile):
        return "it is one trace, not a comparison of runs"
    if isinstance(profile, KernelProfile):
        if name == "stages":
            return "it times attention schedules, not a training step"
        if all(run.speedup is None for run in profile.schedules):
            return f"{BASELINE}, the baseline, could not run"
    return None
