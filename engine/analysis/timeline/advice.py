"""What to try against each cause of a slow step. A run is never told to do what it already does."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.analysis.timeline.controls import Change
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.idle import lane_times
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import activity, cause_name
from engine.analysis.timeline.span_arrays import span_arrays
from engine.analysis.timeline.timeline import LAUNCHING, SLOWER_WORKER, START_AND_DRAIN
from engine.config import applies
from engine.profile.run import Run
from engine.strategies.planning import planners
from engine.strategies.strategy import DISK, Edge

_MOVING = ("plan", "fetch", "read", "write")
_DEPTHS = (0, 1, 2, 4, 8, 16)
_FULL_LANE = 0.8
_SHORT_STRETCH = 1024


class Remedy(NamedTuple):
    """Reads as "Try `change`: `reason`"."""

    change: Change
    reason: str
    alters_training: bool = False


def overdue(run: Run) -> Iterator[Remedy]:
    """What helps whichever stage is the longest."""
    config = run.config
    if config.device != "cpu" and config.replay == "off" and config.backend != "gloo":
        reason = "steps then run as CUDA graphs, so the GPU no longer waits for Python"
        yield Remedy(Change("replay", "on"), reason)
    if not run.definition.dedup:
        reason = (
            "it prepares each snapshot once, however many steps use it"
            if config.on_snapshots
            else f"it {'updates' if config.spec.state else 'prepares'} each node once a batch, however "
            "often the batch uses it"
        )
        yield Remedy(Change("strategy", "dedup"), reason)


def remedies(run: Run, cause: str, cores: int) -> Iterator[Remedy]:
    """The likeliest to help comes first."""
    config = run.config
    if cause in _MOVING:
        yield from _hide(run, cause, cores)
        yield from _plan_faster(run, cores) if cause == "plan" else _move_less(run, cause)
    elif cause == DISK:
        reason = "if the features fit in host memory, they need not be read from their file"
        yield Remedy(Change("placement", "host"), reason)
        if run.definition.lanes["plan"] == run.definition.lanes["step"]:
            yield Remedy(Change("strategy", "lookahead"), "the file is then read while the model computes")
    elif cause == "relay" and run.depth:
        shallower = max(depth for depth in _DEPTHS if depth < run.depth)
        yield Remedy(Change("depth", shallower), "less node memory is then read too early and corrected")
    elif cause == "sync":
        if config.spec.state and not run.definition.late_gradients:
            reason = "it sums gradients during the next batch, but trains a slightly different model"
            yield Remedy(Change("strategy", "hierarchical"), reason, True)
        yield from _larger_batch(run, "the workers then sum their gradients less often")
    elif cause == SLOWER_WORKER:
        if config.partition != "balanced":
            yield Remedy(Change("partition", "balanced"), "it shares the busiest nodes evenly among workers")
        if config.device == "cpu" and config.workers > cores:
            yield Remedy(Change("workers", direction="fewer"), "there are more workers than CPU cores")
        yield from _larger_batch(run, "the workers then wait for each other less often")
    elif cause == LAUNCHING:
        if config.device == "cpu" and len(set(run.definition.lanes.values())) > 1:
            reason = "it runs every stage in turn, so it loses no time passing work between threads"
            yield Remedy(Change("strategy", "dedup"), reason)
        yield from _larger_batch(run, "Python's overhead is then shared by more events")
    elif cause == START_AND_DRAIN:
        yield from _longer_stretch(run, "starting and finishing happen only once, so they then count less")
    if cause not in ("plan", DISK, "sync", SLOWER_WORKER, LAUNCHING, START_AND_DRAIN):
        yield from _compute_faster(run, cause, cores)


def _hide(run: Run, stage: str, cores: int) -> Iterator[Remedy]:
    strategy, config = run.definition, run.config
    if stage not in strategy.lanes or (config.device == "cpu" and cores <= config.workers):
        return  # no core is left for a side lane
    lane, doing = strategy.lanes[stage], activity(stage, config.on_snapshots)
    held_by_late_write = stage in ("read", "write") and Edge("write", "backward") in strategy.edges
    deepest = 1 if stage == "plan" else _DEPTHS[-1]  # it leads by one plan buffer at most
    if lane == strategy.lanes["step"] or held_by_late_write:
        yield Remedy(Change("strategy", "lookahead"), f"{doing} then happens while the model computes")
    elif stage == "plan" and _mostly_first_plan(run):
        reason = "training must wait for its first steps to be prepared, which counts less in a longer run"
        yield from _longer_stretch(run, reason)
    elif strategy.uses_depth and run.depth < deepest and _has_slack(run, lane):
        deeper = min(depth for depth in _DEPTHS if depth > run.depth)
        yield Remedy(Change("depth", deeper), f"{doing} can then start more steps ahead")


def _mostly_first_plan(run: Run) -> bool:
    path, spans = critical_path(run_timeline(run)), span_arrays(run)
    lengths = (path.end - path.start)[spans.of("plan")[path.spans]]
    return bool(len(lengths) and 2 * lengths[0] > lengths.sum())


def _has_slack(run: Run, lane: str) -> bool:
    """No depth helps a lane that is hardly ever idle."""
    busiest = max((each.busy for each in lane_times(run_timeline(run)) if each.lane == lane), default=0)
    return busiest < _FULL_LANE * critical_path(run_timeline(run)).wall_ms


def _plan_faster(run: Run, cores: int) -> Iterator[Remedy]:
    config = run.config
    threads, on_gpu = config.threads or 1, config.device != "cpu"
    if planners(threads + 1, on_gpu) > planners(threads, on_gpu):
        yield from _more_threads(run, cores)
    if applies("neighbours", config.model) and config.neighbours > 1:
        reason = "there are then fewer to sample, but the model changes"
        yield Remedy(Change("neighbours", direction="fewer"), reason, True)


def _move_less(run: Run, stage: str) -> Iterator[Remedy]:
    config = run.config
    if config.placement == "host" and not config.on_snapshots:
        reason = "if the graph fits in the GPU's memory, it need not be copied there batch by batch"
        yield Remedy(Change("placement", "device"), reason)
    if config.workers > 1 and stage != "fetch" and config.spec.state:
        yield Remedy(Change("workers", direction="fewer"), "less node memory is then sent between workers")


def _compute_faster(run: Run, stage: str, cores: int) -> Iterator[Remedy]:
    config = run.config
    if config.kernels != "fused":
        yield Remedy(Change("kernels", "fused"), "each fused kernel replaces several PyTorch operations")
    if config.device == "cpu":
        yield from _more_threads(run, cores)
        yield Remedy(Change("device", "cuda"), "this run used only the CPU")
    if stage not in _MOVING:
        yield from _larger_batch(
            run, f"{cause_name(stage)} usually costs less per event when it takes more at once"
        )
    yield Remedy(
        Change("dim", direction="a smaller"), "there is less to compute, but the model changes", True
    )


def _more_threads(run: Run, cores: int) -> Iterator[Remedy]:
    # Half of a machine's cores may be second threads of the others, which add nothing.
    if 2 * (used := (run.config.threads or 1) * run.config.workers) < cores:
        yield Remedy(Change("threads", direction="more"), f"this run used only {used} of {cores} CPU cores")


def _larger_batch(run: Run, effect: str) -> Iterator[Remedy]:
    if "batch_size" in run.config.spec.options:
        yield Remedy(Change("batch_size", direction="a larger"), f"{effect}, though accuracy may drop", True)


def _longer_stretch(run: Run, reason: str) -> Iterator[Remedy]:
    if run.steps < _SHORT_STRETCH:
        yield Remedy(Change("steps", direction="more"), reason)
