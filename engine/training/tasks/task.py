"""What a model's embeddings are for. The stages know only this, and not what is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.kernels.link_scores import link_loss
from engine.nn.forecaster import Forecaster
from engine.nn.link_scorer import LinkScorer
from engine.training.tasks.metrics import Scores, forecast_scores, link_scores


class Task(ABC):
    head: ClassVar[str]
    """The name under which the model holds the task's layers, and so their weights' in a checkpoint."""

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

    head = "scorer"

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


class Forecasting(Task):
    """Its predictions and targets are [horizon, nodes, channels], standardised. A missing target is NaN."""

    head = "forecaster"

    def __init__(self, horizon: int, channels: int, has_gaps: bool, keeps_values: bool = False) -> None:
        """With `keeps_values`, evaluation keeps the forecasts, and not their errors."""
        self._horizon, self._channels, self._has_gaps, self._keeps_values = (
            horizon,
            channels,
            has_gaps,
            keeps_values,
        )

    def build_head(self, dim: int, fused: bool, start: Tensor | None = None) -> Forecaster:
        return Forecaster(dim, self._horizon, self._channels, start)

    def loss(self, head: nn.Module, predictions: Tensor, target: Tensor) -> Tensor:
        if not self._has_gaps:
            return F.mse_loss(predictions, target)
        error, present = _errors(predictions, target)
        return error.square().sum() / present.sum().clamp(min=1)

    def result_shape(self, nodes: int) -> tuple[int, int]:
        return (self._horizon, nodes * self._channels) if self._keeps_values else (4, self._horizon)

    def result(self, predictions: Tensor, target: Tensor, deviation: Tensor) -> Tensor:
        """What evaluation keeps of a step: by default, the sums that `forecast_scores` takes."""
        if self._keeps_values:
            return predictions.flatten(1)
        error, present = _errors(predictions, target)
        in_units = error * deviation
        return torch.stack([present, error.square(), in_units.abs(), in_units.square()]).sum(dim=(2, 3))

    def score(self, results: Sequence[np.ndarray]) -> Scores:
        return forecast_scores(results)


def _errors(predictions: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    present = (~target.isnan()).float()
    return (predictions - target.nan_to_num()) * present, present
