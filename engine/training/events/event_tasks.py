"""What an event model's embeddings are for: predicting links, classifying events, or being looked at."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.graphs.events import UNLABELLED
from engine.models.event_model import EventModel, Pairs, Roots, scores_pairs
from engine.nn.event_classifier import EventClassifier
from engine.plan.candidates import Sampler
from engine.plan.historical import PROTOCOL_BATCH
from engine.plan.parts import Plan
from engine.training.events.scoring import require_shape, score_batch
from engine.training.tasks.metrics import Scores, class_scores, link_scores
from engine.training.tasks.task import LinkPrediction, Task


class EventTask(Task):
    @abstractmethod
    def run(self, model: EventModel, roots: Roots, plan: Plan, sampler: Sampler) -> Tensor:
        """In training the batch's loss, and otherwise its results, [outputs, events]."""

    def count_outputs(self, sampler: Sampler) -> int:
        return sampler.count


class EventPrediction(LinkPrediction, EventTask):
    def run(self, model: EventModel, roots: Roots, plan: Plan, sampler: Sampler) -> Tensor:
        return score_batch(model, roots, plan, sampler)

    def score(self, results: Sequence[np.ndarray]) -> Scores:
        return link_scores(in_protocol_batches(results))


def in_protocol_batches(results: Sequence[np.ndarray]) -> list[np.ndarray]:
    """AP is averaged over batches of one size, whatever the run's, so that any two runs compare."""
    values = np.concatenate(results, axis=1)
    return np.split(values, range(PROTOCOL_BATCH, values.shape[1], PROTOCOL_BATCH), axis=1)


class NodeEmbedding(EventPrediction):
    """Its results are the sources' embeddings."""

    def __init__(self, dim: int) -> None:
        super().__init__(1)
        self._dim = dim

    def run(self, model: EventModel, roots: Roots, plan: Plan, sampler: Sampler) -> Tensor:
        embeddings = require_shape(model, "embed", model.embed(roots), len(roots.memory), model.dim)
        return embeddings[: len(plan.seeds.weight)].T.contiguous()

    def count_outputs(self, sampler: Sampler) -> int:
        return self._dim


class EventClassification(EventTask):
    """Its results are each event's logit, and its label."""

    head = "classifier"

    def __init__(self, features: int, prior: float) -> None:
        """`prior` is the share of the labelled training events that are positive."""
        self._features, self._prior = features, prior

    def build_head(self, dim: int, fused: bool) -> EventClassifier:
        """`dim` is the width of all that the model makes of an event's ends."""
        return EventClassifier(dim, self._features, self._prior, fused=fused)

    def run(self, model: EventModel, roots: Roots, plan: Plan, sampler: Sampler) -> Tensor:
        head, weights = model.get_submodule(self.head), plan.seeds.weight
        pairs, labels = Pairs(len(weights), 1, plan.pairs.shared), plan.labelled[:, 0]
        if scores_pairs(type(model)):
            ends = require_shape(model, "score_pairs", model.score_pairs(roots, pairs), len(weights))[:, None]
        else:
            embeddings = require_shape(model, "embed", model.embed(roots), len(roots.memory), model.dim)
            ends = torch.cat(embeddings.chunk(2), dim=1)
        logits = head(ends, plan.labelled[:, 1:], plan.pairs.history[0])
        if model.training:
            return self.loss(head, logits, torch.stack([labels, weights]))
        return torch.stack([logits, labels])

    def loss(self, head: nn.Module, predictions: Tensor, target: Tensor) -> Tensor:
        """The target is each event's label, and its weight."""
        labels, weights = target
        weights = weights * (labels != UNLABELLED)
        return F.binary_cross_entropy_with_logits(predictions, labels.clamp(min=0), weights, reduction="sum")

    def count_outputs(self, sampler: Sampler) -> int:
        return 2

    def score(self, results: Sequence[np.ndarray]) -> Scores:
        return class_scores(*np.concatenate(results, axis=1))
