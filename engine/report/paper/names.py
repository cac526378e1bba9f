"""Which figures a profile has. This module does without matplotlib."""

from engine.interop.timelines import why_no_spans
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile
from engine.profile.schedule_run import BASELINE
from engine.profile.trace_profile import TraceProfile
from engine.util.options import unknown

FIGURES = ("timeline", "speedups", "stages")
_SPELLINGS = {"timelines": "timeline", "speedup": "speedups"}


def figure_name(asked: str | None) -> str:
    name = FIGURES[0] if asked is None else _SPELLINGS.get(asked, asked)
    if name not in FIGURES:
        raise unknown("figure", asked, FIGURES)
    return name


def figures_of(profile: AnyProfile) -> list[str]:
    return [name for name in FIGURES if why_no_figure(profile, name) is None]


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
