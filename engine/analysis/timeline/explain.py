"""`engine.explain`: where each run's time went."""

import os
from dataclasses import dataclass

from engine.analysis.timeline.controls import Controls
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.idle import lane_times
from engine.analysis.timeline.verdict import run_verdict
from engine.errors import InputError
from engine.instrument import machine
from engine.profile.profile import AnyProfile, Profile, load_profile
from engine.profile.run import Run


@dataclass(frozen=True)
class Explanation:
    """Of one run's traced pass. Times are in ms, over all its steps. Without spans, the tables are empty."""

    label: str
    strategy: str
    depth: int
    steps: int
    wall_ms: float | None
    critical_path: dict[str, float]
    """Cause → ms. They sum to `wall_ms`."""
    busy: dict[str, float]
    idle: dict[str, dict[str, float]]
    """Lane → cause → ms. With the lane's `busy` time, they sum to `wall_ms`."""
    bound: str | None
    """The largest cause on the critical path."""
    verdict: str


def explain(profile: AnyProfile | str | os.PathLike[str]) -> list[Explanation]:
    """Explain each run of a comparison's profile, or of the one in a `.dgnn` file."""
    compared = comparison(profile)
    return [explain_run(run, compared) for run in compared.runs]


def comparison(given: AnyProfile | str | os.PathLike[str]) -> Profile:
    """The profile, if it is of the kind that records what each span waited for."""
    profile = load_profile(given) if isinstance(given, str | os.PathLike) else given
    if isinstance(profile, Profile):
        return profile
    if not isinstance(kind := getattr(profile, "kind", None), str):
        raise InputError(f"Cannot explain a {type(given).__name__}. Give a profile, or a .dgnn file's path.")
    raise InputError(
        f"This profile is of the kind {kind!r}, which does not record what each stage waited for. "
        "Give one from `dgnn compare`, or open this one in `dgnn app`."
    )


def explain_run(run: Run, profile: Profile) -> Explanation:
    """Its advice names flags. It needs a GPU only if the profile used one, or this machine has one."""
    has_gpu = profile.machine.gpu is not None or machine.gpu_available()
    verdict = run_verdict(run, profile, Controls(has_gpu))
    path, lanes = (critical_path(run), lane_times(run)) if len(run.spans) else (None, [])
    return Explanation(
        label=run.label,
        strategy=run.strategy,
        depth=run.depth,
        steps=run.steps,
        wall_ms=path.wall_ms if path else None,
        critical_path=dict(path.parts) if path else {},
        busy={lane.name: lane.busy for lane in lanes},
        idle={lane.name: dict(lane.idle) for lane in lanes},
        bound=verdict.bound,
        verdict=verdict.text,
    )
