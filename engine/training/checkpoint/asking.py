"""What the questions to a trained model have in common, whether it learned from events or from snapshots."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from engine.config import RunConfig
from engine.errors import InputError
from engine.training.build import build_trainer
from engine.training.datasets import AnyDataset
from engine.training.trainer import Trainer
from engine.util.progress import Progress

# Scores are exact whichever strategy trained the model, and the machine is chosen afresh.
_AFRESH = ("depth", "chunks", "workers", "partition", "backend", "device", "precision", "replay", "threads")


class Question(NamedTuple):
    graph: Any
    """As read; None asks about the model's state."""
    running: dict[str, Any]
    """The run's options that it changes."""
    warnings: list[str]
    progress: Progress = lambda fraction, message: None
    standalone: bool = False
    all_new: bool = False
    one_id_space: bool = False


def answering_config(trained: RunConfig, question: Question) -> RunConfig:
    afresh = {name: getattr(RunConfig, name) for name in _AFRESH}
    return change_config(trained, **{**afresh, "strategy": "dedup", **question.running})


@functools.lru_cache(maxsize=64, typed=True)  # checking a configuration takes a part of a short answer
def change_config(config: RunConfig, **changes: Any) -> RunConfig:
    return dataclasses.replace(config, **changes)


def loaded_trainer(dataset: AnyDataset, config: RunConfig, weights: Mapping[str, Tensor]) -> Trainer:
    trainer = build_trainer(dataset, config)
    try:
        trainer.model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"The saved weights do not fit the model as it is now: {error}") from error
    return trainer


def probabilities(logits: np.ndarray) -> np.ndarray:
    """In 64 bits, so that confident scores stay apart."""
    return torch.from_numpy(logits.astype(np.float64)).sigmoid().numpy()


def answer(data: Any, question: Question, index: pd.Index | None = None) -> pd.DataFrame:
    frame = pd.DataFrame(data, index)
    frame.attrs["warnings"] = question.warnings
    return frame
