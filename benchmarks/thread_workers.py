"""Threads that stand in for workers while they plan their routes, which needs no device."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

_PATIENCE_SECONDS = 120


@dataclass
class ThreadWorker:
    rank: int
    size: int
    barrier: threading.Barrier
    board: list[Any]

    def agree_on_largest(self, values: np.ndarray) -> np.ndarray:
        return np.max(self._gather(values), axis=0)

    def swap_plans(self, values: np.ndarray, counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
        parts = [sent[self.rank] for sent in self._gather(np.split(values, np.cumsum(counts)[:-1]))]
        assert list(map(len, parts)) == list(expected)
        return np.concatenate(parts)

    def _gather(self, mine: Any) -> list[Any]:
        self.board[self.rank] = mine
        self.barrier.wait(_PATIENCE_SECONDS)
        everyone = list(self.board)
        self.barrier.wait(_PATIENCE_SECONDS)
        return everyone


def thread_workers(size: int) -> list[ThreadWorker]:
    barrier, board = threading.Barrier(size), [None] * size
    return [ThreadWorker(rank, size, barrier, board) for rank in range(size)]
