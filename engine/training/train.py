"""Trains a model for some epochs, and evaluates it."""

import json
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.config import CheckpointOptions, RunConfig
from engine.distributed.launch import launch
from engine.distributed.membership import with_workers, workers_to_start
from engine.distributed.rank import is_main_rank
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.load import require_events
from engine.graphs.node_names import NodeNames
from engine.graphs.options import ReadOptions, ScaledFeatures
from engine.strategies.named import is_exact
from engine.training.auto_placement import placement_warnings
from engine.training.build import build_trainer
from engine.training.checkpoint.checkpointer import (
    Checkpointer,
    earlier_model,
    starting_config,
    starting_reading,
)
from engine.training.checkpoint.folder import lock_folder, read_manifest
from engine.training.checkpoint.provenance import Provenance, kept_reading
from engine.training.checkpoint.trained_model import TrainedModel, load_model
from engine.training.checkpoint.warm_start import take_weights
from engine.training.datasets import AnyDataset, Datasets
from engine.training.evaluator import Evaluator, SnapshotEvaluator
from engine.training.events.dataset import Dataset
from engine.training.events.evaluator import EventEvaluator
from engine.training.events.label_evaluator import LabelEvaluator
from engine.training.events.negatives import is_a_file
from engine.training.resolve import resolve, unused_gpu_warnings
from engine.training.result import TrainResult
from engine.training.torch_defaults import torch_defaults
from engine.training.trainer import Trainer
from engine.util.progress import Progress

_RESULT = "result.json"


@torch_defaults()
def train(graph: Any, *, progress: Progress | None = None, **options: Any) -> TrainResult:
    """Train on a graph, or on anything that `load_graph` takes.

    The options are those of `dgnn train`, with underscores. `progress(fraction, message)` is called
    as the work advances. The result's `model` can be saved, and asked for scores and embeddings.
    """
    folder = CheckpointOptions.of(CheckpointOptions.take(dict(options))).folder
    result = fit(graph, progress=progress, **options)
    if folder and is_main_rank() and not result.config.on_snapshots:
        _keep_state(result, folder, progress)
    return result


def _keep_state(result: TrainResult, folder: Path, progress: Progress | None) -> None:
    """It is that of the best weights, so it takes one more pass, over all the events."""
    if "live" in (manifest := read_manifest(folder)):
        result.model.read_state(folder, manifest)
        return
    config, told = result.config, progress or (lambda fraction, message: None)
    if config.steps and config.placement == "disk":
        result.warnings.append(
            "The checkpoint has no state, which would take a pass over all the features on disk. "
            "`dgnn update` with the whole graph adds it."
        )
        return
    result.model.save(
        folder,
        state=True,
        device=config.device,
        threads=config.threads,
        progress=lambda fraction, _: told(fraction, "Replaying the graph, for the model's state"),
    )


@torch_defaults()
def fit(graph: Any, *, progress: Progress | None = None, **options: Any) -> TrainResult:
    """As `train`, but a checkpoint gets no state."""
    report = progress or (lambda fraction, message: None)
    reading, keeping = ReadOptions.take(options), CheckpointOptions.of(CheckpointOptions.take(options))
    config = starting_config(keeping, with_workers(options))
    reading = starting_reading(keeping, graph, reading)
    if config.split and isinstance(scaled := reading.get("features"), ScaledFeatures):
        reading["features"] = list(scaled)  # the split scales them again, and must round as it did at first
    report(0, "Reading the graph")
    workers = workers_to_start([config])
    if workers:
        resolve(config)  # what this machine cannot do is refused before any starts
    with lock_folder(keeping.folder) if keeping.folder and is_main_rank() else nullcontext():
        if not workers:
            return _train(Datasets(graph, **reading)[config], kept_reading(reading), config, keeping, report)
        job: dict[str, Any] = {
            "config": asdict(config),
            "keeping": asdict(keeping),
            "reading": kept_reading(reading),
        }
        events = require_events(Datasets(graph, **reading).graph)
        # The workers' copy of a graph has no ids, and a file of negatives names its nodes by them.
        job["ids"] = NodeNames.of(events).ids.tolist() if is_a_file(config.eval_negatives) else None
        with launch(_as_worker, workers, [events], job, report, models=[config.model]) as folder:
            result = TrainResult.from_dict(json.loads((folder / _RESULT).read_text(encoding="utf-8")))
            result.model = load_model(folder, config.model)
            result.model.live.start_from(events)
            return result


def _as_worker(graphs: list[EventGraph], job: dict[str, Any], progress: Progress, out: Path) -> None:
    config, graph = RunConfig(**job["config"]), graphs[0]
    if job["ids"]:
        graph = replace(graph, node_ids=np.array(job["ids"], object))
    result = _train(
        Datasets(graph)[config], job["reading"], config, CheckpointOptions(**job["keeping"]), progress
    )
    if is_main_rank():
        result.model.save(out)
        (out / _RESULT).write_text(json.dumps(asdict(result)), encoding="utf-8")


def _train(
    dataset: AnyDataset,
    reading: dict[str, Any],
    config: RunConfig,
    keeping: CheckpointOptions,
    report: Progress,
) -> TrainResult:
    if config.steps is None:
        _require_evaluation(dataset)
    report(0, "Compiling and warming up")
    evaluator = _choose_evaluator(dataset, config, reading)
    trainer = build_trainer(evaluator.known, config)
    result = TrainResult(
        config=trainer.config,
        exact=is_exact(trainer.config),
        warnings=[
            *dataset.graph.warnings,
            *unused_gpu_warnings(config),
            *placement_warnings(config, trainer.config),
            *evaluator.warnings,
        ],
    )
    if config.steps is None:  # before training, so that a failure here loses nothing
        evaluator.attach(trainer)
        result.trivial = evaluator.trivial_scores()
    if not result.exact:
        cause = f"--precision {config.precision}" if trainer.strategy.exact else trainer.strategy.name
        result.warnings.append(
            f"{cause} is inexact: it trains another model than serial does in float32. "
            "`dgnn compare` shows what that costs in accuracy."
        )
    checkpointer = Checkpointer(keeping, config, trainer, dataset.test.stop) if keeping.folder else None
    trained_on = Provenance.of_dataset(dataset, reading, checkpointer.hashing() if checkpointer else None)
    if earlier := earlier_model(keeping, config.model):
        take_weights(trainer, earlier, trained_on)
    if checkpointer:
        result = checkpointer.restore(result, trained_on)
    _take_steps(trainer, evaluator, result, trained_on, checkpointer, report)

    steps = len(result.losses)
    if config.steps is not None and steps < config.steps:
        result.warnings.append(
            f"Took {steps} steps, not {config.steps}: --epochs {config.epochs} ended first."
        )
    result.warnings += result.compare_with_baselines()
    if isinstance(dataset, Dataset):
        result.model.live.start_from(dataset.graph)
    result.setup_seconds = trainer.setup_seconds
    return result


def _choose_evaluator(dataset: AnyDataset, config: RunConfig, reading: dict[str, Any]) -> Evaluator:
    if not isinstance(dataset, Dataset):
        return SnapshotEvaluator(dataset)
    if dataset.graph.labels is None:
        return EventEvaluator(dataset, config, reading)
    return LabelEvaluator(dataset, config)


def _require_evaluation(dataset: AnyDataset) -> None:
    if not (dataset.events_in(dataset.validation) and dataset.events_in(dataset.test)):
        info = dataset.info()
        size = f"{info.events} events" if info.snapshots is None else f"{info.snapshots} snapshots"
        raise InputError(
            f"{info.name} has {size}, too few to split so that validation and test have something to "
            "predict. Pass --steps to train without evaluating."
        )
    if not dataset.has_enough_times:
        raise InputError(
            f"{dataset.graph.name} has too few distinct times to evaluate on: training, validation and test "
            "each need a time of their own, or one would hold the next one's answers. Give finer times, or "
            "pass --steps to train without evaluating."
        )


def _take_steps(
    trainer: Trainer,
    evaluator: Evaluator,
    result: TrainResult,
    trained_on: Provenance,
    checkpointer: Checkpointer | None,
    report: Progress,
) -> None:
    """From wherever `result` has come to."""
    config, events = trainer.config, trainer.dataset.train
    epoch_steps = trainer.batches_in(events)
    steps_left = (config.steps or math.inf) - len(result.losses)
    total = int(min(result.position + steps_left, config.epochs * epoch_steps))
    if result.position > total:
        result.warnings.append(f"The checkpoint has {len(result.losses):,} steps already, so none was taken.")
    while (done := result.position) < total and not result.is_out_of_patience():
        epoch, step = divmod(done, epoch_steps)
        rest = range(step, min(epoch_steps, step + total - done))
        message = f"Epoch {epoch + 1}" + (f" (validation {result.best})" if result.epochs else "")
        on_progress = _steps_reporter(report, done, total, message)
        if step == 0:
            trainer.stages.new_epoch()
        if checkpointer:
            passed = trainer.train_segment(
                checkpointer.next_segment(rest, result.ms_per_step), epoch, on_progress
            )
        else:
            passed = trainer.train(events[: len(rest) * trainer.batch_size], epoch, on_progress=on_progress)
        result.add_pass(passed)
        evaluated = config.steps is None and result.position % epoch_steps == 0
        if evaluated:
            _evaluate(evaluator, result, epoch_steps)
        if result.best_epoch is None or (evaluated and result.best_epoch == epoch):
            result.model = TrainedModel(config=config, trained_on=trained_on, weights=trainer.copy_weights())
        if checkpointer:
            checkpointer.save(result)


def _steps_reporter(report: Progress, done: int, total: int, message: str) -> Callable[[int], None]:
    return lambda steps: report((done + steps) / total, message)


def _evaluate(evaluator: Evaluator, result: TrainResult, epoch_steps: int) -> None:
    """Only the best epoch so far goes on to test."""
    scores, test = evaluator.validate(), None
    if not result.epochs or scores.beats(result.best):
        test, of_new_nodes = evaluator.test()
        result.new_node_ap, result.new_node_mrr = of_new_nodes.ap, of_new_nodes.mrr
    result.add_epoch(scores, test, epoch_steps)
