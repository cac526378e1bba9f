"""Resumes a run of checkpoint format 1, at the same event, where today's rules differ from its own.

Its memory and snapshots could hold events of the time being predicted, its split could divide a time, and its
training drew negatives from all destinations. Its scores depended on the seed and the size of a batch.
"""

import dataclasses
from collections.abc import Mapping

import numpy as np
from torch import Tensor

from engine.graphs.split import split_counts
from engine.plan.historical import PROTOCOL_BATCH
from engine.training.events.dataset import Dataset
from engine.training.result import TrainResult
from engine.training.segments import Segment
from engine.training.tasks.metrics import Scores
from engine.training.tasks.task import LinkPrediction
from engine.training.trainer import Trainer

_RESCORED = (
    "The checkpoint is of format 1, whose scores were taken by other rules. Its best model was scored again; "
    "the earlier epochs' validation scores are as they were recorded."
)
_UNSCORED = "The checkpoint's scores were dropped: the graph has too few times to evaluate on."


def scores_are_outdated(trainer: Trainer) -> bool:
    config = trainer.config
    of_links = isinstance(trainer.dataset.task, LinkPrediction)
    return (of_links and (config.seed != 0 or config.batch_size != PROTOCOL_BATCH)) or _ties_leaked(trainer)


def _ties_leaked(trainer: Trainer) -> bool:
    dataset = trainer.dataset
    if not isinstance(dataset, Dataset):
        return dataset.graph.cuts is not None and not np.array_equal(dataset.graph.cuts, dataset.graph.bounds)
    moved = _split_points(dataset.graph.times) != (dataset.train.stop, dataset.validation.stop)
    return moved or not dataset.has_enough_times or len(dataset.spares(trainer.config).nodes) > 0


def memory_is_outdated(trainer: Trainer) -> bool:
    """Negatives decide which rows were read ahead."""
    dataset = trainer.dataset
    return isinstance(dataset, Dataset) and (
        _ties_leaked(trainer) or len(dataset.sampler.in_training) < len(dataset.sampler.in_evaluation)
    )


def rebuild_memory(trainer: Trainer, steps: int, epoch: int) -> None:
    """Leave memory as an epoch's first steps would with these weights, which stay as they are."""
    trainer.stages.new_epoch()
    segment = Segment(trainer.stages, trainer.strategy, trainer.dataset.train, range(steps), learns=False)
    trainer.run(segment.items, epoch, segment=segment, labelled=False, eager=True)


def move_result(trainer: Trainer, result: TrainResult, evaluates: bool) -> None:
    """Give `result` its position in today's epochs, and its scores by today's rules.

    The trainer has the run's latest weights, and is left with them.
    """
    dataset, latest = trainer.dataset, trainer.copy_weights()
    steps = old_steps = trainer.batches_in(dataset.train)
    if isinstance(dataset, Dataset):
        old_steps = trainer.batches_in(range(_split_points(dataset.graph.times)[0]))
    epoch, step = divmod(len(result.losses), old_steps)
    result.position = epoch * steps + min(step, steps)

    if result.epochs and not dataset.has_enough_times:
        result.epochs = []
        result.set_best(None, Scores(), Scores())
        result.warnings.append(_UNSCORED)
    elif result.epochs:
        result.set_best(result.best_epoch, *_score(trainer, result.model.weights))
        result.warnings.append(_RESCORED)
    # The epoch is shorter now, and so is over.
    if step >= steps and evaluates and len(result.epochs) == epoch:
        validation, test = _score(trainer, latest)
        is_best = not result.epochs or validation.beats(result.best)
        result.add_epoch(validation, test if is_best else None, step)
        if is_best:
            result.model = dataclasses.replace(result.model, weights=latest)
    trainer.model.load_state_dict(latest)


def _score(trainer: Trainer, weights: Mapping[str, Tensor]) -> tuple[Scores, Scores]:
    dataset = trainer.dataset
    trainer.model.load_state_dict(weights)
    trainer.stages.new_epoch()
    if isinstance(dataset, Dataset):
        trainer.evaluate(dataset.train)  # for its memory
    return trainer.scores(dataset.validation), trainer.scores(dataset.test)


def _split_points(times: np.ndarray) -> tuple[int, int]:
    """Format 1's: where the times end if that is within 5% of the counts, and otherwise at the counts."""
    counts = split_counts(len(times))
    training, validation = np.searchsorted(times, times[np.subtract(counts, 1)], side="right").tolist()
    moved = max(training - counts[0], validation - counts[1])
    return (training, validation) if training < validation < len(times) >= 20 * moved else counts
