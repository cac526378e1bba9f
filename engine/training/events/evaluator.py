"""Scores an event model on validation and test, against the run's negatives, and EdgeBank beside it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from engine.config import RunConfig
from engine.training.build import build_trainer
from engine.training.evaluator import Evaluator
from engine.training.events.dataset import Dataset
from engine.training.events.edgebank import score_edgebank
from engine.training.events.event_tasks import in_protocol_batches
from engine.training.events.negatives import ListedForTest, choose_negatives, negatives_warnings
from engine.training.tasks.metrics import Scores, link_scores, ranking_scores
from engine.training.trainer import Trainer


class EventEvaluator(Evaluator):
    known: Dataset

    def __init__(self, dataset: Dataset, config: RunConfig, reading: Mapping[str, Any]) -> None:
        """It is made before the trainer, so that a fault in a user's negatives is found at once."""
        self._dataset, self._sampler = dataset, choose_negatives(dataset, config, reading)
        self._measure = ranking_scores if config.ranks else link_scores
        self.known = dataset.withhold(config.withhold)
        self.warnings = negatives_warnings(dataset, config.eval_negatives, self._sampler)

    def attach(self, trainer: Trainer) -> None:
        self._learning = trainer
        # Evaluation sees the events that were withheld, which the trainer's plans know nothing of.
        self._whole = trainer if self.known is self._dataset else build_trainer(self._dataset, trainer.config)
        self._trainer = (
            self._whole.against(self._sampler) if self._sampler is not self._dataset.sampler else self._whole
        )

    def validate(self) -> Scores:
        if self._whole is not self._learning:
            self._whole.stages.new_epoch()
            self._whole.model.load_state_dict(self._learning.model.state_dict())
            if self._whole.stages.has_state:
                self._whole.evaluate(self._dataset.train)
        if isinstance(self._sampler, ListedForTest):
            return self._whole.scores(self._dataset.validation)
        return self._score(self._trainer.evaluate(self._dataset.validation).batches)

    def test(self) -> tuple[Scores, Scores]:
        passed, is_new = self._trainer.evaluate(self._dataset.test), self._dataset.new_node_events(self.known)
        return self._score(passed.batches), self._score([passed.values[:, is_new]])

    def trivial_scores(self) -> dict[str, Scores]:
        return {"edgebank": self._score(score_edgebank(self._dataset, self.known, self._sampler))}

    def _score(self, results: Sequence[np.ndarray]) -> Scores:
        return self._measure(in_protocol_batches(results))
