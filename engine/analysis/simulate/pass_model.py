"""A pass for the simulator: the executor's own unrolled strategy, with times in place of work."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from engine.analysis.simulate.simulator import Operation, Phase, simulate
from engine.strategies.strategy import CHUNKED, COMPUTING, Strategy, parse_chunk
from engine.strategies.unroll import Task, graph_tasks, unroll

# The four constants that no single run shows. They come from runs on Wikipedia, on two hosts of H200s.
_BRANCHING = 2.5  # starting and ending a pass with several lanes, over doing so with one
_BRANCHED_LAUNCH_MS = 0.3  # what a graph with several lanes takes longer to launch
_CONTENDED_INTERPRETER = 0.94  # what each further lane's thread leaves of Python's speed
_PARALLEL_PLANNING = 0.8  # the share of a plan buffer's plan that its threads divide

_LAUNCHER, _PLANNER, _GRAPHS = "the launcher", "the planner", "the graphs"  # no lane has a space in its name


@dataclass(frozen=True, kw_only=True)
class Costs:
    """Milliseconds on one worker, each with nothing else running."""

    mode: Literal["cpu", "eager", "replay"]
    local: Mapping[str, float]
    """Each stage's own work in a batch. A stage that is missing has nothing to do."""
    on_link: Mapping[str, float] = field(default_factory=dict)
    """What it then spends on the link to host memory or to other workers, which stages share."""
    latency: Mapping[str, float] = field(default_factory=dict)
    link_takes_a_core: bool = False
    gap: float
    """Between one stage and the next."""
    launch: float
    """Of a plan buffer's copy and its CUDA graph. This and the next are those of a strategy with one lane."""
    overhead: float
    """Of starting and ending a pass."""
    measured_buffer_batches: int
    planners: int
    threads: int
    cores: float


class Simulated(NamedTuple):
    tasks: list[tuple[Task, float, float]]
    """With each one's start and end."""
    ms: float


def branching(strategy: Strategy) -> float:
    return _BRANCHING if len(set(strategy.lanes.values())) > 1 else 1.0


def branched_launch_ms(strategy: Strategy) -> float:
    return _BRANCHED_LAUNCH_MS * (branching(strategy) > 1)


def simulate_pass(
    costs: Costs, strategy: Strategy, steps: int, buffer_batches: int, chunks: int = 1
) -> Simulated:
    running = strategy.in_chunks(chunks)
    tasks = list(unroll(running, steps, buffer_batches))
    operations: dict[Hashable, Operation] = {}
    last: dict[str, Hashable] = {}

    def add(key: Hashable, lane: str, phases: tuple[Phase, ...], *after: Hashable, gap: float = 0.0) -> None:
        operations[key] = Operation(phases, (*after, last[lane]) if lane in last else after, gap)
        last[lane] = key

    def add_task(task: Task, *after: Hashable) -> None:
        name = parse_chunk(task.stage)[0]
        parts = chunks if strategy.chunked and name in CHUNKED else 1
        phases = _phases(costs, name, len(task.batches), parts)
        add((task.stage, task.batches.start), task.lane, phases, *after, gap=costs.gap * bool(phases))

    if costs.mode != "replay":
        for task in tasks:
            add_task(
                task, *((other, at - at % buffer_batches * (other == "plan")) for other, at in task.waits)
            )
    for plan in (task for task in tasks if task.stage == "plan" and costs.mode == "replay"):
        first, count = plan.batches.start, len(plan.batches)
        host = _LAUNCHER if plan.lane == running.lanes["update"] else _PLANNER
        ended = [("graph end", at - at % buffer_batches) for _, at in plan.waits]
        add_task(plan._replace(lane=host), *ended, *[("launch", 0)] * (first > 0))
        add(
            ("launch", first),
            _LAUNCHER,
            (Phase(costs.launch + branched_launch_ms(strategy)),),
            ("plan", first),
        )
        add(("graph", first), _GRAPHS, (), ("launch", first))
        held = list(graph_tasks(running, count, buffer_batches, first == 0, first + count == steps))
        for stage, (batch,), lane, waits in held:
            shifted = [(other, first + at) for other, at in waits]
            add_task(
                Task(stage, range(first + batch, first + batch + 1), lane, ()), ("graph", first), *shifted
            )
        add(("graph end", first), _GRAPHS, (), *(last[task.lane] for task in held))

    left_of_python = _CONTENDED_INTERPRETER ** (len(set(strategy.lanes.values())) - 1)
    times = simulate(operations, left_of_python if costs.mode == "eager" else costs.cores)
    timed = [
        (task, *times[key]) for task in tasks if operations[key := (task.stage, task.batches.start)].phases
    ]
    return Simulated(timed, max(end for _, end in times.values()) + costs.overhead * branching(strategy))


def _phases(costs: Costs, stage: str, batches: int, parts: int) -> tuple[Phase, ...]:
    if stage not in costs.local:
        return ()
    ms = costs.local[stage] / parts
    # With no core to spare, a side lane displaces one of compute's threads, and the others wait for that one.
    side = 0 if costs.mode != "cpu" else 1 if costs.cores >= costs.threads + 1 else costs.threads
    if stage == "plan":
        rounds, measured_rounds = (
            max(1, count / costs.planners) for count in (batches, costs.measured_buffer_batches)
        )
        divided = _PARALLEL_PLANNING * costs.measured_buffer_batches * rounds / measured_rounds
        return (Phase(ms * (divided + (1 - _PARALLEL_PLANNING) * batches), side),)
    # Without replay a GPU waits for Python, so the one interpreter is what the lanes share.
    cores = {"cpu": costs.threads if stage in COMPUTING else side, "eager": 1, "replay": 0}[costs.mode]
    phases = (
        Phase(ms, cores),
        Phase(costs.latency.get(stage, 0.0)),
        Phase(costs.on_link.get(stage, 0.0) / parts, side * costs.link_takes_a_core, on_link=True),
    )
    return phases[:1] + tuple(phase for phase in phases[1:] if phase.ms)
