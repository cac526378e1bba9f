"""The processes that train one run together. This is the group of one, whose collectives do nothing."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import pandas as pd
from torch import Tensor

from engine.profile.run import Traffic

Trace = tuple[pd.DataFrame, pd.DataFrame]
"""Spans, and their waits."""


class ProcessGroup:
    rank, size = 0, 1

    def require_alike(self, facts: Mapping[str, object]) -> None:
        """Workers that differ in these would hang, or send each other indices that mean nothing."""

    def broadcast(self, tensors: Iterable[Tensor]) -> None:
        """From rank 0, in place, on the host."""

    def all_reduce(self, values: Tensor) -> None:
        """`sync`'s sum, in place."""

    def ring_bytes(self, summed: int) -> int:
        """What one worker sends to sum so many bytes, if each sends to the next."""
        return 2 * (self.size - 1) * summed // self.size

    def agree_on_largest(self, values: np.ndarray) -> np.ndarray:
        """Of whole numbers, each over all ranks, for the `plan` lane."""
        return values

    def guard_replay(self) -> AbstractContextManager[None]:
        """Around capturing and launching a graph that holds collectives."""
        return nullcontext()

    def all_gather(self, array: np.ndarray) -> list[np.ndarray]:
        """Every rank's array, of any shape."""
        return [array]

    def all_reduce_max(self, value: float) -> float:
        """The same for all, so that they decide alike."""
        return value

    def barrier(self) -> None:
        self.all_reduce_max(0)

    def guard_pass(self) -> AbstractContextManager[Callable[[BaseException], None] | None]:
        """Around a pass. It yields what a failing lane calls."""
        return nullcontext()

    def combine_traffic(self, mine: Traffic) -> Traffic:
        return mine

    def combine_trace(self, mine: Trace, origin_ns: int) -> Trace:
        """On rank 0's clock. `origin_ns` is when this rank's spans count from, on its own."""
        return mine
