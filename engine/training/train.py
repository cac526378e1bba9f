"""Trains a model for some epochs, and evaluates it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from engine.config import Progress, RunConfig
from engine.errors import InputError
from engine.graphs.load import load_events
from engine.graphs.options import ReadOptions
from engine.training.dataset import Dataset
from engine.training.metrics import mean_over_batches
from engine.training.resolve import unused_gpu_warnings
from engine.training.trainer import Trainer


@dataclass(frozen=True)
class Epoch:
    loss: float
    val_ap: float
    val_auc: float


@dataclass(kw_only=True)
class TrainResult:
    config: RunConfig
    """Resolved: running it again on this machine gives the same losses, bit for bit."""
    losses: list[float] = field(default_factory=list, repr=False)
    epochs: list[Epoch] = field(default_factory=list, repr=False)
    best_epoch: int | None = None
    """The position in `epochs` of the best validation AP, at which the next four were taken."""
    val_ap: float | None = None
    val_auc: float | None = None
    test_ap: float | None = None
    test_auc: float | None = None
    ms_per_step: float = 0.0
    """Over all training steps, with planning, and without `setup_seconds`."""
    setup_seconds: float = 0.0
    rows_moved: int = 0
    bytes_moved: int = 0
    gradient_bytes: int = 0
    """Sent between workers, so none where there is one."""
    warnings: list[str] = field(default_factory=list)


def train(graph: Any, *, progress: Progress | None = None, **options: Any) -> TrainResult:
    """Train on a graph, or on anything that `load_graph` takes.

    The options are those of `dgnn train`, with underscores. `progress(fraction, message)` is called
    as the work advances.
    """
    report = progress or (lambda fraction, message: None)
    reading = {name: options.pop(name) for name in ReadOptions.names() if name in options}
    config = RunConfig.of(options)
    report(0, "Reading the graph")
    dataset = Dataset(load_events(graph, **reading))
    if config.steps is None and not (dataset.validation and dataset.test):
        raise InputError(
            f"{dataset.graph.name} has {dataset.graph.events} events, too few to split for validation and "
            "test. Pass --steps to train without evaluating."
        )
    report(0, "Compiling and warming up")
    trainer = Trainer(dataset, config)
    result = TrainResult(
        config=trainer.config, warnings=[*dataset.graph.warnings, *unused_gpu_warnings(config)]
    )

    total = min(config.steps or math.inf, config.epochs * trainer.batches_in(dataset.train))
    seconds = 0.0
    for epoch in range(config.epochs):
        done = len(result.losses)
        if done == total:
            break
        message = f"Epoch {epoch + 1}" + (f" (validation AP {result.val_ap:.4f})" if result.epochs else "")
        trainer.memory.reset()
        events = dataset.train[: int(total - done) * trainer.batch_size]
        passed = trainer.train(events, epoch, on_progress=_steps_reporter(report, done, total, message))
        seconds += passed.seconds
        result.losses += passed.values.tolist()
        result.rows_moved += passed.traffic.rows_moved
        result.bytes_moved += passed.traffic.bytes_moved
        if config.steps is None:
            _evaluate(trainer, result, float(passed.values.mean()))

    if config.steps is not None and total < config.steps:
        result.warnings.append(
            f"Took {total} steps, not {config.steps}: --epochs {config.epochs} ended first."
        )
    result.ms_per_step = 1e3 * seconds / total
    result.setup_seconds = trainer.setup_seconds
    return result


def _steps_reporter(report: Progress, done: int, total: float, message: str) -> Callable[[int], None]:
    return lambda steps: report((done + steps) / total, message)


def _evaluate(trainer: Trainer, result: TrainResult, loss: float) -> None:
    """Memory runs on from training through validation and, in the best epoch so far, through test."""

    def scores(events: range) -> tuple[float, float]:
        return mean_over_batches(trainer.evaluate(events).values, trainer.batch_size)

    ap, auc = scores(trainer.dataset.validation)
    if result.val_ap is None or ap > result.val_ap:
        result.best_epoch, result.val_ap, result.val_auc = len(result.epochs), ap, auc
        result.test_ap, result.test_auc = scores(trainer.dataset.test)
    result.epochs.append(Epoch(loss, ap, auc))
