"""Estimates how long a comparison will take, before it runs."""

import statistics
from collections.abc import Sequence

from engine.analysis.graph.outline import Outline, sequence_size
from engine.config import MeasureConfig, RunConfig
from engine.instrument.machine import usable_cores
from engine.profile.run import Run
from engine.strategies.grid import COUNTER_SECONDS, DEFAULT_STEPS
from engine.strategies.named import is_exact, strategy_of

# Rough figures, from two cores and from an H100. A profile from this machine corrects the step times.
START_SECONDS = 5.0
COMPILE_SECONDS = 20.0
CAPTURE_SECONDS = 1.0
WORKER_START_SECONDS = 5.0  # each imports torch, side by side where there are the cores
_WORKER_MS = 4.0  # what each worker adds to a step, in collectives and in work that does not divide
_PROBE_STEPS = {"cpu": 36, "cuda": 288}  # to choose the chunks
_SCORING = 1.1  # an accuracy pass, over its training alone
_LOAD_SECONDS_PER_EVENT = 1e-6
_TRAINING_SHARE = 0.7
_UNTIMED_PASSES = 2  # warm-up and tracing
_BATCH_SIZE = 200
# At that batch size, with and without deduplication. A user's own model counts as TGN.
_CPU_MS = {
    "tgn": {True: 15.0, False: 50.0},
    "jodie": {True: 4.0, False: 4.5},
    "apan": {True: 8.0, False: 11.0},
}
_GPU_MS = {True: 0.4, False: 0.7}
_GPU_BATCH_EXPONENT = 0.7  # small batches do not fill a GPU
_GPU_LAUNCH_MS = 6.0
_REFERENCE_KERNELS = {"cpu": 1.5, "cuda": 3.0}
# A snapshot model's step on a CPU: a fixed part, and one for each node of each of its snapshots.
_SNAPSHOT_STEP_MS = 5.0
_NODE_MS = {"evolvegcn": 0.8e-3, "dysat": 3.3e-3}
_USUAL_NODE_MS = 2e-3
_EDGES_LIKE_A_NODE = 25
_GPU_OVER_CPU = 50  # assumed to be about what it is for an event model


def estimate_seconds(
    configs: Sequence[RunConfig],
    measure: MeasureConfig,
    graphs: Sequence[Outline],
    earlier: Sequence[Run] = (),
) -> float:
    """Each config, whose device must not be "auto", runs on each graph. `earlier` ran on this machine."""
    uncompiled = {_kernels(config) for config in configs} - {_kernels(run.config) for run in earlier}
    crowding = max(map(_crowding, configs), default=1)
    seconds = START_SECONDS + COMPILE_SECONDS * len(uncompiled) * crowding
    seconds += WORKER_START_SECONDS * crowding * any(config.distributed for config in configs)
    seconds += _LOAD_SECONDS_PER_EVENT * sum(graph.events for graph in graphs)
    scored = _scored(configs)
    for config in configs:
        correction = _correction(config, earlier)
        fixed = CAPTURE_SECONDS * _replays(config)
        fixed += COUNTER_SECONDS * (_device(config) == "cuda" and measure.counters == "on")
        probing = _PROBE_STEPS[_device(config)] * (strategy_of(config).chunked and config.chunks is None)
        for graph in graphs:
            available, step_ms = _steps_and_ms(config, graph)
            stretch = min(config.steps or DEFAULT_STEPS[_device(config)], max(1, available))
            scoring = _SCORING * min(measure.accuracy_steps, available) * (config in scored)
            steps = (measure.repeats + _UNTIMED_PASSES) * stretch + probing + scoring
            seconds += fixed + steps * step_ms * correction / 1e3
    return seconds


def _scored(configs: Sequence[RunConfig]) -> set[RunConfig]:
    """The inexact runs and their baselines, which train for longer so that their accuracy can be compared."""
    baselines = {config.model: config for config in reversed(configs)}
    inexact = [config for config in configs if not is_exact(config)]
    return {*inexact, *(baselines[config.model] for config in inexact)}


def _crowding(config: RunConfig) -> float:
    """How many workers take turns on a core."""
    return max(1, config.workers / usable_cores())


def _steps_and_ms(config: RunConfig, graph: Outline) -> tuple[int, float]:
    """The training steps that the graph has, and the typical time of one."""
    if not config.on_snapshots:
        return round(graph.events * _TRAINING_SHARE) // config.batch_size, _event_ms(config)
    size = sequence_size(graph, config.window, config.stride)
    return size.training_steps(config.snapshots), _snapshot_ms(config, graph.nodes, size.edges)


def _kernels(config: RunConfig) -> tuple[str, bool]:
    """Runs that share this need mostly the same kernels."""
    return _device(config), config.on_snapshots


def _device(config: RunConfig) -> str:
    return config.device.partition(":")[0]


def _replays(config: RunConfig) -> bool:
    return _device(config) == "cuda" and config.replay != "off" and not config.distributed


def _dedups(config: RunConfig) -> bool:
    return strategy_of(config).dedup


def _event_ms(config: RunConfig) -> float:
    size = config.batch_size / _BATCH_SIZE
    kernels = _REFERENCE_KERNELS[_device(config)] if config.kernels == "reference" else 1
    # Workers divide the cores with the batch, so they only add to the work.
    sharing = _WORKER_MS * config.workers * _crowding(config) * config.distributed
    if _device(config) == "cpu":
        return _CPU_MS.get(config.model, _CPU_MS["tgn"])[_dedups(config)] * size * kernels + sharing
    on_device = _GPU_MS[_dedups(config)] * max(size, 1) ** _GPU_BATCH_EXPONENT * kernels
    return on_device if _replays(config) else max(on_device, _GPU_LAUNCH_MS) + sharing


def _snapshot_ms(config: RunConfig, nodes: int, edges: float) -> float:
    """The model takes most of a step, so the strategy matters little."""
    work = config.snapshots * (nodes + edges / _EDGES_LIKE_A_NODE)
    on_cpu = _SNAPSHOT_STEP_MS + work * _NODE_MS.get(config.model, _USUAL_NODE_MS)
    on_cpu *= _REFERENCE_KERNELS[_device(config)] if config.kernels == "reference" else 1
    if _device(config) == "cpu":
        return on_cpu
    return max(on_cpu / _GPU_OVER_CPU, _GPU_MS[True] if _replays(config) else _GPU_LAUNCH_MS)


def _typical_ms(run: Run) -> float:
    if not run.config.on_snapshots:
        return _event_ms(run.config)
    # The table counts an edge once in each direction.
    edges = run.snapshots["edges"].mean() / 2 if len(run.snapshots) else 0
    return _snapshot_ms(run.config, run.graph.nodes, edges)


def _correction(config: RunConfig, earlier: Sequence[Run]) -> float:
    """Measured over typical step time, among the earlier runs that are most like this one."""

    def kind(other: RunConfig) -> tuple[object, ...]:
        return (other.model, other.strategy, other.kernels, other.workers, _replays(other))

    related = [run for run in earlier if _kernels(run.config) == _kernels(config)]
    alike = [run for run in related if kind(run.config) == kind(config)] or related
    return statistics.median([run.ms_per_step / _typical_ms(run) for run in alike] or [1.0])
