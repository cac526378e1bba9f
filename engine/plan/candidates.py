"""The destinations that each event's source is scored against. The planners take them as given."""

from typing import Protocol

import numpy as np

from engine.plan.jit import entry
from engine.plan.random import EVALUATION_EPOCH, negative_choice


class Sampler(Protocol):
    count: int
    """An event's candidates: its true destination, and then its negatives."""

    def sample(self, events: range, seed: int, epoch: int) -> np.ndarray:
        """[events, count] nodes, as int32. An event's may depend on nothing but these arguments."""


class RandomNegatives:
    """Uniform over the destinations. Training must not learn which of them only later events reach."""

    def __init__(self, dst: np.ndarray, training_events: int, negatives: int = 1) -> None:
        self._dst, self.count = np.require(dst, np.int32, ["C", "W"]), 1 + negatives
        self.in_training, self.in_evaluation = (
            np.flatnonzero(np.bincount(ends)).astype(np.int32) for ends in (dst[:training_events], dst)
        )

    def sample(self, events: range, seed: int, epoch: int) -> np.ndarray:
        candidates = np.empty((len(events), self.count), np.int32)
        pool = self.in_evaluation if epoch == EVALUATION_EPOCH else self.in_training
        _draw(candidates, self._dst, pool, events.start, seed, epoch)
        return candidates


@entry(_nrt=False)
def _draw(out: np.ndarray, dst: np.ndarray, pool: np.ndarray, start: int, seed: int, epoch: int) -> None:
    for i in range(len(out)):
        out[i, 0] = dst[start + i]
        for negative in range(out.shape[1] - 1):
            out[i, 1 + negative] = pool[negative_choice(seed, epoch, start + i, negative, len(pool))]
