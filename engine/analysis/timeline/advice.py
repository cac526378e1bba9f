"""What to try against each cause of a slow step. A run is never told to do what it already does."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.dependencies import LAUNCHING, SLOWER_WORKER, START_AND_DRAIN
from engine.analysis.timeline.idle import lane_times
from engine.analysis.timeline.span_arrays import span_arrays
from engine.config import MAX_DEPTH, applies
from engine.profile.run import Run
from engine.strategies.planning import planners
from engine.strategies.strategy import Edge

_MOVING = ("plan", "fetch", "read", "write")
_FULL_LANE = 0.8
_SHORT_STRETCH = 1024


class Remedy(NamedTuple):
    """Reads as "Try `change`, `reason`"."""

    change: str
    reason: str
    alters_training: bool = False


def overdue(run: Run) -> Iterator[Remedy]:
    """What helps whichever stage is the longest."""
    config = run.config
    if config.device != "cpu" and config.replay == "off" and not config.distributed:
        yield Remedy("--replay on", "since each stage now waits for Python to launch its kernels")
    if not run.definition.dedup:
        thing = config.spec.family.row
        yield Remedy("--strategy dedup", f"which handles a repeated {thing} once")


def remedies(run: Run, cause: str, cores: int) -> Iterator[Remedy]:
    """The likeliest to help comes first."""
    config = run.config
    if cause in _MOVING:
        yield from _hide(run, cause, cores)
        yield from _plan_faster(run, cores) if cause == "plan" else _move_less(run, cause)
    elif cause == "relay" and run.depth:
        yield Remedy(f"--depth {run.depth - 1}", "which forwards fewer rows")
    elif cause == "sync":
        if not run.definition.late_gradients:
            yield Remedy("--strategy hierarchical", "which hides sync but is inexact", True)
        yield from _larger_batch(run, "sums gradients less often")
    elif cause == SLOWER_WORKER:
        if config.partition != "balanced":
            yield Remedy("--partition balanced", "which evens out what workers serve")
        if config.device == "cpu" and config.workers > cores:
            yield Remedy("fewer --workers", "since they outnumber the cores")
        yield from _larger_batch(run, "makes workers meet less often")
    elif cause == LAUNCHING:
        if config.device == "cpu" and len(set(run.definition.lanes.values())) > 1:
            yield Remedy("--strategy dedup", "whose one lane hands nothing from thread to thread")
        yield from _larger_batch(run, "launches less for each event")
    elif cause == START_AND_DRAIN:
        yield from _longer_stretch(run, "since a pass starts and drains only once")
    if cause not in ("plan", "sync", SLOWER_WORKER, LAUNCHING, START_AND_DRAIN):
        yield from _compute_faster(run, cause, cores)


def _hide(run: Run, stage: str, cores: int) -> Iterator[Remedy]:
    strategy, config = run.definition, run.config
    if stage not in strategy.lanes or (config.device == "cpu" and cores <= config.workers):
        return  # no core is left for a side lane
    lane = strategy.lanes[stage]
    held_by_late_write = stage in ("read", "write") and Edge("write", "backward") in strategy.edges
    deepest = 1 if stage == "plan" else MAX_DEPTH  # it leads by one plan buffer at most
    if lane == strategy.lanes["step"] or held_by_late_write:
        yield Remedy("--strategy lookahead", f"which runs {stage} beside compute")
    elif stage == "plan" and _mostly_first_plan(run):
        yield from _longer_stretch(run, "since the first plan has nothing to hide behind")
    elif strategy.uses_depth and run.depth < deepest and _has_slack(run, lane):
        yield Remedy(f"--depth {min(2 * run.depth or 1, deepest)}", f"which lets {stage} run further ahead")


def _mostly_first_plan(run: Run) -> bool:
    path, spans = critical_path(run), span_arrays(run)
    lengths = (path.end - path.start)[spans.of("plan")[path.spans]]
    return bool(len(lengths) and 2 * lengths[0] > lengths.sum())


def _has_slack(run: Run, lane: str) -> bool:
    """No depth helps a lane that is hardly ever idle."""
    busiest = max((each.busy for each in lane_times(run) if each.lane == lane), default=0)
    return busiest < _FULL_LANE * critical_path(run).wall_ms


def _plan_faster(run: Run, cores: int) -> Iterator[Remedy]:
    config = run.config
    threads, on_gpu = config.threads or 1, config.device != "cpu"
    if planners(threads + 1, on_gpu) > planners(threads, on_gpu):
        yield from _more_threads(run, cores)
    if applies("neighbours", config.model) and config.neighbours > 1:
        yield Remedy("fewer --neighbours", "which leaves less to plan but changes the model", True)


def _move_less(run: Run, stage: str) -> Iterator[Remedy]:
    config = run.config
    if config.placement == "host" and config.spec.state:
        yield Remedy("--placement device", "if the graph fits there")
    if config.workers > 1 and stage != "fetch":
        yield Remedy("fewer --workers or a faster link", "since rows cross between workers")


def _compute_faster(run: Run, stage: str, cores: int) -> Iterator[Remedy]:
    config = run.config
    if config.kernels != "fused":
        yield Remedy("--kernels fused", "in place of the PyTorch references")
    if config.device == "cpu":
        yield from _more_threads(run, cores)
        yield Remedy("a GPU", "with --device cuda")
    elif stage not in _MOVING:
        yield from _larger_batch(run, "fills the GPU better")
    yield Remedy("a smaller --dim", "which changes the model", True)


def _more_threads(run: Run, cores: int) -> Iterator[Remedy]:
    # Half of a machine's cores may be second threads of the others, which add nothing.
    if 2 * (used := (run.config.threads or 1) * run.config.workers) < cores:
        yield Remedy("more --threads", f"since it uses {used} of {cores} cores")


def _larger_batch(run: Run, effect: str) -> Iterator[Remedy]:
    if "batch_size" in run.config.spec.options:
        yield Remedy("a larger --batch-size", f"which {effect} but may cost accuracy", True)


def _longer_stretch(run: Run, reason: str) -> Iterator[Remedy]:
    if run.steps < _SHORT_STRETCH:
        yield Remedy("timing more --steps", reason)
