"""Forecasts from a node's own history alone: the baselines, and where a forecaster's training starts."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from engine.training.tasks.metrics import Scores, forecast_scores

if TYPE_CHECKING:
    from engine.training.snapshots.snapshot_dataset import SnapshotDataset

_ENOUGH_VALUES = 2**22


class OwnHistory:
    """A step's latest values, and those that follow, as `standard × scale + shift`."""

    def __init__(self, dataset: "SnapshotDataset", span: int, scale: np.ndarray, shift: np.ndarray) -> None:
        self._dataset, self._span, self._scale, self._shift = dataset, span, scale, shift

    def before(self, step: int) -> np.ndarray:
        """[channels, nodes, periods and a constant]"""
        values = self._rescale(self._dataset.inputs[step + 1 - self._span : step + 1])
        return np.concatenate([values, np.ones_like(values[:1])]).T

    def after(self, step: int) -> np.ndarray:
        """[horizon, nodes, channels], with NaN where missing."""
        return self._rescale(self._dataset.targets[step + 1 :][: self._dataset.horizon])

    def fit(self, steps: Iterable[int]) -> np.ndarray:
        """By least squares over all the nodes: [horizon, channels, periods and a constant, 1]."""
        shape = (self._dataset.horizon, self._dataset.channels, self._span + 1)
        gram, moment = np.zeros((*shape, shape[-1])), np.zeros((*shape, 1))
        for step in steps:
            inputs, wanted = self.before(step), self.after(step).swapaxes(1, 2)[..., None]
            present = (inputs * ~np.isnan(wanted)).swapaxes(2, 3)
            gram += present @ inputs
            moment += present @ np.nan_to_num(wanted)
        return np.linalg.pinv(gram, rcond=1e-10, hermitian=True) @ moment

    def _rescale(self, standard: np.ndarray) -> np.ndarray:
        return standard.reshape(len(standard), *self._scale.shape) * self._scale + self._shift


def fit_start(dataset: "SnapshotDataset", span: int) -> np.ndarray:
    """[horizon, channels, periods]: the best linear map of standardised values, on enough training steps."""
    spreads, stride = (
        dataset.scales.spreads(),
        1 + len(dataset.train) * dataset.inputs.shape[1] // _ENOUGH_VALUES,
    )
    return OwnHistory(dataset, span, spreads, np.zeros(1)).fit(dataset.train[::stride])[:, :, :-1, 0]


def score_baselines(dataset: "SnapshotDataset") -> dict[str, Scores]:
    """On the test steps. They work in the table's units, less each channel's mean, for precision."""
    mean, deviation = (part.astype(np.float64) for part in (dataset.scales.mean, dataset.scales.deviation))
    own = OwnHistory(dataset, dataset.span, deviation, mean := mean - mean.mean(axis=0))
    weights = own.fit(dataset.train)

    def score(forecast: Callable[[int], np.ndarray]) -> Scores:
        return forecast_scores(
            [_sum_errors(forecast(step) - own.after(step), deviation) for step in dataset.test]
        )

    return {
        "last value": score(lambda step: own.before(step)[..., -2].T),
        "mean": score(lambda step: mean),
        "linear": score(lambda step: (own.before(step) @ weights)[..., 0].swapaxes(1, 2)),
    }


def _sum_errors(error: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    parts = (~np.isnan(error), (error / deviation) ** 2, np.abs(error), error**2)
    return np.stack([np.nansum(part, axis=(1, 2)) for part in parts])
