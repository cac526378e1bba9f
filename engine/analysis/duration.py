"""Estimates how long a comparison will take, before it runs."""

import statistics
from collections.abc import Sequence

from engine.config import MeasureConfig, RunConfig
from engine.strategies.grid import COUNTER_SECONDS, DEFAULT_STEPS
from engine.strategies.named import strategy_of
from engine.trace.run import Run

# Rough figures, from two cores and from an H100. A profile from this machine corrects the step times.
START_SECONDS = 5.0
COMPILE_SECONDS = 20.0
CAPTURE_SECONDS = 1.0
_LOAD_SECONDS_PER_EVENT = 1e-6
_TRAINING_SHARE = 0.7
_UNTIMED_PASSES = 2  # warm-up and tracing
_BATCH_SIZE = 200
_CPU_MS = {True: 15.0, False: 50.0}  # at that batch size, with and without deduplication
_GPU_MS = {True: 0.4, False: 0.7}
_GPU_BATCH_EXPONENT = 0.7  # small batches do not fill a GPU
_GPU_LAUNCH_MS = 6.0
_REFERENCE_KERNELS = {"cpu": 1.5, "cuda": 3.0}


def estimate_seconds(
    configs: Sequence[RunConfig],
    measure: MeasureConfig,
    graph_events: Sequence[int],
    earlier: Sequence[Run] = (),
) -> float:
    """Each config, whose device must not be "auto", runs on each graph. `earlier` ran on this machine."""
    devices = {_device(config) for config in configs}
    compiled = devices <= {_device(run.config) for run in earlier}
    seconds = START_SECONDS + COMPILE_SECONDS * (not compiled) + _LOAD_SECONDS_PER_EVENT * sum(graph_events)
    for config in configs:
        step_seconds = _typical_ms(config) * _correction(config, earlier) / 1e3
        fixed = CAPTURE_SECONDS * _replays(config)
        fixed += COUNTER_SECONDS * (_device(config) == "cuda" and measure.counters == "on")
        for events in graph_events:
            batches = max(1, round(events * _TRAINING_SHARE) // config.batch_size)
            steps = min(config.steps or DEFAULT_STEPS[_device(config)], batches)
            seconds += fixed + (measure.repeats + _UNTIMED_PASSES) * steps * step_seconds
    return seconds


def _device(config: RunConfig) -> str:
    return config.device.partition(":")[0]


def _replays(config: RunConfig) -> bool:
    return _device(config) == "cuda" and config.replay != "off"


def _dedups(config: RunConfig) -> bool:
    return strategy_of(config).dedup


def _typical_ms(config: RunConfig) -> float:
    size = config.batch_size / _BATCH_SIZE
    kernels = _REFERENCE_KERNELS[_device(config)] if config.kernels == "reference" else 1
    if _device(config) == "cpu":
        return _CPU_MS[_dedups(config)] * size * kernels
    on_device = _GPU_MS[_dedups(config)] * max(size, 1) ** _GPU_BATCH_EXPONENT * kernels
    return on_device if _replays(config) else max(on_device, _GPU_LAUNCH_MS)


def _correction(config: RunConfig, earlier: Sequence[Run]) -> float:
    """Measured over typical step time, among the earlier runs that are most like this one."""

    def kind(other: RunConfig) -> tuple[object, ...]:
        return (other.strategy, other.kernels, _replays(other))

    same_device = [run for run in earlier if _device(run.config) == _device(config)]
    alike = [run for run in same_device if kind(run.config) == kind(config)] or same_device
    return statistics.median([run.ms_per_step / _typical_ms(run.config) for run in alike] or [1.0])
