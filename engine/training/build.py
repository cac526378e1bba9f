"""From a configuration to its trainer, with the choices that only this machine or a probe can make."""

import dataclasses
import math
import time
from collections.abc import Iterator

import pandas as pd

from engine.analysis.simulate.calibration import MAX_STEPS, calibrate
from engine.analysis.simulate.choice import best_exact, simulate_config
from engine.config import RunConfig
from engine.distributed.membership import process_group_for
from engine.instrument.machine import usable_cores
from engine.kernels.precompile import compile_kernels
from engine.plan.precompile import planner_compiling
from engine.profile.run import Traffic
from engine.strategies.grid import auto_choices
from engine.strategies.named import AUTO
from engine.strategies.strategy import Strategy
from engine.training.auto_placement import choose_placements
from engine.training.datasets import AnyDataset
from engine.training.device import on_device
from engine.training.resolve import resolve
from engine.training.trainer import PassResult, Trainer

_CHUNK_COUNTS = (1, 2, 4, 8)
_PROBE_STEPS = {"cpu": 4, "cuda": 32}
_PROBE_REPEATS = 3


@dataclasses.dataclass
class _Probe:
    config: RunConfig
    definition: Strategy
    steps: int
    ms_per_step: float
    traced_seconds: float | None
    spans: pd.DataFrame
    traffic: Traffic


def build_trainer(dataset: AnyDataset, config: RunConfig) -> Trainer:
    start = time.perf_counter()
    config = dataset.settle(resolve(*choose_placements([(dataset, config)])))
    with planner_compiling([config]) as helper:
        if helper:
            if (config.model, config.device, config.kernels) == ("tgn", "cpu", "fused"):
                compile_kernels()
            helper.wait()
    with on_device(config):
        group = process_group_for(config)
        if config.strategy == AUTO.name:
            config = _choose_strategy(Trainer(dataset, config, group))
        trainer = Trainer(dataset, config, group)
        if trainer.strategy.chunked and config.chunks is None:
            trainer.use_chunks(_choose_chunks(trainer))
    trainer.build_seconds = time.perf_counter() - start - trainer.capture_seconds
    return trainer


def _choose_strategy(probing: Trainer) -> RunConfig:
    """`probing` runs `auto`'s stand-in, from whose times the simulator predicts each choice."""
    config, passed = probing.config, min(_probe(probing, traced=True), key=lambda each: each.seconds)
    assert passed.trace is not None
    steps, seconds = len(passed.batches), passed.seconds
    probe = _Probe(
        config, probing.strategy, steps, 1e3 * seconds / steps, seconds, passed.trace[0], passed.traffic
    )
    costs, options = calibrate(probe, usable_cores()), auto_choices(config)
    ahead = min(config.steps or MAX_STEPS, probing.batches_in(probing.dataset.train))
    best = best_exact([simulate_config(costs, option, ahead, {}).ms for option in options])
    return options[int(probing.group.all_reduce_max(best))]  # a machine with other cores might differ


def _choose_chunks(trainer: Trainer) -> int:
    """Double the count while that is faster: more chunks hide more of `read`, and each costs a launch."""
    best = (math.inf, 1)
    for chunks in _CHUNK_COUNTS:
        trainer.use_chunks(chunks)
        seconds = min(passed.seconds for passed in _probe(trainer))
        if seconds >= best[0]:
            break
        best = (seconds, chunks)
    return best[1]


def _probe(trainer: Trainer, traced: bool = False) -> Iterator[PassResult]:
    """A few steps from the middle of the stream, several times from scratch."""
    train, size = trainer.dataset.train, trainer.batch_size
    items = train[trainer.batches_in(train) // 2 * size :][: _PROBE_STEPS[trainer.device.type] * size]
    for _ in range(_PROBE_REPEATS):
        yield trainer.run(items, epoch=0, traced=traced, labelled=False)
        trainer.restart()
