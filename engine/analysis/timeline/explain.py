"""Where a run's time went."""

from dataclasses import dataclass

from engine.analysis.timeline.controls import Controls
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.idle import lane_times
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.verdict import run_verdict
from engine.instrument import machine
from engine.profile.profile import Profile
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


def explain_run(run: Run, profile: Profile) -> Explanation:
    """Its advice names flags. It needs a GPU only if the profile used one, or this machine has one."""
    has_gpu = profile.machine.gpu is not None or machine.gpu_available()
    verdict = run_verdict(run, profile, Controls(has_gpu))
    path, lanes = (
        (critical_path(run_timeline(run)), lane_times(run_timeline(run))) if len(run.spans) else (None, [])
    )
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
