"""Scores a classifier of events on validation and test, and beside it one that sees only their features."""

import numpy as np
import torch
import torch.nn.functional as F

from engine.config import RunConfig
from engine.errors import InputError
from engine.nn.pair_scorer import Perceptron
from engine.training.evaluator import Evaluator
from engine.training.events.dataset import Dataset
from engine.training.seeding import SeededDraws
from engine.training.tasks.metrics import Scores, class_scores
from engine.training.threads import compute_threads

FEATURES_ALONE = "features alone"
_ROUNDS, _STEPS_A_ROUND, _OF_EACH_CLASS, _LEARNING_RATE = 8, 50, 128, 3e-3
_EVENTS_AT_ONCE = 2**16


class LabelEvaluator(Evaluator):
    known: Dataset

    def __init__(self, dataset: Dataset, config: RunConfig) -> None:
        assert dataset.graph.labels is not None
        self.known, self._labels = dataset, dataset.graph.labels
        if config.eval_negatives != "random" or config.withhold:
            raise InputError(
                "--eval-negatives and --withhold are for predicting links. With --label, leave them out."
            )
        evaluated = {} if config.steps else {"validation": dataset.validation, "test": dataset.test}
        for name, part in ({"training": dataset.train} | evaluated).items():
            for label, kind in ((1, "positive"), (0, "negative")):
                if label not in self._labels[part.start : part.stop]:
                    raise InputError(
                        f"No event in the {name} part of {dataset.graph.name} has a {kind} label. Choose a "
                        "--split that gives each part both classes."
                    )

    def validate(self) -> Scores:
        return self._trainer.scores(self.known.validation)

    def test(self) -> tuple[Scores, Scores]:
        results = self._trainer.evaluate(self.known.test).values
        return class_scores(*results), class_scores(*results[:, self.known.new_node_events(self.known)])

    def trivial_scores(self) -> dict[str, Scores]:
        """A perceptron's, trained on both classes equally, at its best round on validation."""
        if not (width := self.known.graph.edge_features.shape[1]):
            test = self._labels[self.known.test.start :]
            return {FEATURES_ALONE: class_scores(np.zeros(len(test)), test)}
        with SeededDraws(0):
            network = Perceptron(width, fused=False)
        optimiser, random = torch.optim.Adam(network.parameters(), _LEARNING_RATE), np.random.default_rng(0)
        classes = [np.flatnonzero(self._labels[: self.known.train.stop] == label) for label in (0, 1)]
        target, best, test_scores = torch.arange(2.0).repeat_interleave(_OF_EACH_CLASS), Scores(), Scores()
        with compute_threads(1), torch.enable_grad():
            for _ in range(_ROUNDS):
                for _ in range(_STEPS_A_ROUND):
                    events = np.concatenate([random.choice(each, _OF_EACH_CLASS) for each in classes])
                    optimiser.zero_grad()
                    F.binary_cross_entropy_with_logits(network(self._features(events)), target).backward()
                    optimiser.step()
                if (validation := self._score(network, self.known.validation)).beats(best):
                    best, test_scores = validation, self._score(network, self.known.test)
        return {FEATURES_ALONE: test_scores}

    def _features(self, events: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.asarray(self.known.graph.edge_features[events])).asinh()

    @torch.no_grad()
    def _score(self, network: Perceptron, part: range) -> Scores:
        pieces = np.split(np.array(part), range(_EVENTS_AT_ONCE, len(part), _EVENTS_AT_ONCE))
        logits = torch.cat([network(self._features(events)) for events in pieces])
        return class_scores(logits.numpy(), self._labels[part.start : part.stop])
