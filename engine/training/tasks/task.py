"""What a model's embeddings are for. The stages know only this, and not what is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from engine.kernels.link_scores import link_loss
from engine.nn.link_scorer import LinkScorer
from engine.plan.historical import PROTOCOL_BATCH
from engine.training.tasks.metrics import Scores, link_scores, ranking_scores


class Task(ABC):
    head: ClassVar[str]
    """The name under which the model holds the task's layers, and so their weights' in a checkpoint."""
    scores_predictions: ClassVar[bool]
    """Whether evaluation keeps each batch's predictions, and not just its loss."""

    @abstractmethod
    def build_head(self, dim: int, fused: bool) -> nn.Module:
        """Its layers."""

    def predict(self, head: nn.Module, embeddings: Tensor) -> Tensor:
        return head(embeddings)

    @abstractmethod
    def loss(self, head: nn.Module, predictions: Tensor, target: Tensor) -> Tensor: ...

    @abstractmethod
    def score(self, results: Sequence[np.ndarray]) -> Scores:
        """From what evaluation kept of each batch."""


class LinkPrediction(Task):
    """Its predictions are logits, [candidates, events], with the true links first."""

    head, scores_predictions = "scorer", True

    def __init__(self, candidates: int) -> None:
        self._candidates = candidates

    def build_head(self, dim: int, fused: bool) -> LinkScorer:
        return LinkScorer(dim, fused=fused)

    def predict(self, head: nn.Module, embeddings: Tensor) -> Tensor:
        """From the sources and then each column of candidates."""
        events = len(embeddings) // (1 + self._candidates)
        return head(*embeddings.split([events, self._candidates * events]))

    def loss(self, head: nn.Module, predictions: Tensor, target: Tensor) -> Tensor:
        """The target is each event's weight."""
        assert isinstance(head, LinkScorer)
        return link_loss(predictions, target, fused=head.fused)

    def score(self, results: Sequence[np.ndarray]) -> Scores:
        return link_scores(results)


class EventPrediction(LinkPrediction):
    """AP is averaged over batches of one size, whatever the run's, so that any two runs compare."""

    def score(self, results: Sequence[np.ndarray]) -> Scores:
        values = np.concatenate(results, axis=1)
        return self._score(np.split(values, range(PROTOCOL_BATCH, values.shape[1], PROTOCOL_BATCH), axis=1))

    _score = staticmethod(link_scores)


class EventRanking(EventPrediction):
    _score = staticmethod(ranking_scores)


class Forecasting(Task):
    """Its predictions are each node's next signals, standardised."""

    head, scores_predictions = "forecaster", False

    def __init__(self, channels: int) -> None:
        self._channels = channels

    def build_head(self, dim: int, fused: bool) -> nn.Linear:
        return nn.Linear(dim, self._channels)

    def loss(self, head: nn.Module, predictions: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(predictions, target)

    def score(self, results: Sequence[np.ndarray]) -> Scores:
        return Scores(mse=float(np.mean(results)))
