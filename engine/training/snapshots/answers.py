"""A snapshot model's answers under the user's ids, from the same stages that trained it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.node_names import NodeNames
from engine.training.checkpoint.asking import (
    Question,
    answer,
    answering_config,
    loaded_trainer,
    probabilities,
)
from engine.training.checkpoint.provenance import Provenance
from engine.training.datasets import Datasets
from engine.training.device import on_device
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.snapshots.snapshot_stages import SnapshotStages
from engine.training.tasks.task import LinkPrediction
from engine.training.trainer import Trainer


class SnapshotAnswers:
    def __init__(
        self, trained: RunConfig, trained_on: Provenance, weights: Mapping[str, Tensor], question: Question
    ) -> None:
        if question.graph is None:
            raise InputError("A snapshot model has no state. Give it its graph.")
        self._config, self._weights, self._question = answering_config(trained, question), weights, question
        dataset = Datasets(question.graph)[self._config]
        assert isinstance(dataset, SnapshotDataset)
        given = Provenance.of(dataset.graph, {}, hashed="whole")
        trained_on.require_same(given, "A snapshot model knows its nodes by their numbers")
        self._dataset, self._names = dataset, NodeNames.of(dataset.graph)
        question.warnings[:] = dataset.graph.warnings

    def score(self) -> pd.DataFrame:
        dataset, graph, question = self._dataset, self._dataset.graph, self._question
        trainer = loaded_trainer(dataset.open_ended(), self._config, self._weights)
        _scorer(trainer)
        steps, length, logits = range(dataset.train.start, dataset.test.stop), len(trainer.dataset.test), []
        for start in range(0, len(steps), length):
            question.progress(start / len(steps), "Scoring")
            logits.append(trainer.evaluate(steps[start : start + length]).values[0])
        links = np.r_[tuple(map(dataset.links_after, steps))]
        columns = self._ends(graph.src[links], graph.dst[links])
        columns["snapshot"] = np.repeat(np.array(steps) + 1, dataset.links[steps])
        columns["score"] = probabilities(np.concatenate(logits))
        if isinstance(question.graph, EventGraph):
            columns["row"] = question.graph.source_rows()[links]
        return answer(columns, question)

    def embeddings(self, time: Any) -> pd.DataFrame:
        return answer(self._after_the_last(time)[1].numpy(), self._question, self._names.index())

    def score_links(self, sources: Any, destinations: Any, time: Any) -> pd.DataFrame:
        src, dst = self._names.pairs(sources, destinations)
        trainer, embeddings = self._after_the_last(time)
        scorer, logits = _scorer(trainer).cpu(), np.empty(0)
        if len(src):
            with torch.no_grad():
                logits = scorer(embeddings[src.tolist()], embeddings[dst.tolist()]).numpy()[0]
        return answer(self._ends(src, dst) | {"score": probabilities(logits)}, self._question)

    def _ends(self, src: np.ndarray, dst: np.ndarray) -> dict[str, np.ndarray]:
        return {"source": self._names.ids[src], "destination": self._names.ids[dst]}

    def _after_the_last(self, time: Any) -> tuple[Trainer, Tensor]:
        """The embeddings are on the host."""
        if time is not None:
            raise InputError("A snapshot model embeds nodes after its last snapshot. Leave the time out.")
        config = dataclasses.replace(self._config, replay="off")
        trainer = loaded_trainer(self._dataset.open_ended(), config, self._weights)
        assert isinstance(trainer.stages, SnapshotStages)
        trainer.evaluate(trainer.dataset.test[-1:])
        with on_device(trainer.config):
            return trainer, trainer.stages.embeddings().cpu()


def _scorer(trainer: Trainer) -> torch.nn.Module:
    if not isinstance(trainer.dataset.task, LinkPrediction):
        raise InputError("This model forecasts signals, so it has no scores for links. Ask for a forecast.")
    return trainer.model.get_submodule(LinkPrediction.head)
