"""Runs all that a plan buffer's batches do after `plan` as one graph, captured when its shape is new."""

import time
from collections.abc import Callable, Hashable
from typing import Protocol

import torch

from engine.pipeline.cuda_graphs import CudaGraphs
from engine.pipeline.tracer import Stamps
from engine.pipeline.work import Work
from engine.strategies.strategy import Strategy
from engine.strategies.unroll import Task, graph_tasks


class GraphBackend(Protocol):
    def wait(self) -> None:
        """Until the device has done all that it was given."""

    def capture(self, work: Work, tasks: list[Task], stamps: Stamps | None) -> Callable[[], None]:
        """Gives the function that replays the tasks."""


GRAPH_BACKENDS: dict[str, Callable[[Strategy, torch.device], GraphBackend]] = {"cuda": CudaGraphs}
"""For each type of device that can replay."""


class Replayer:
    def __init__(
        self, strategy: Strategy, device: torch.device, buffer_batches: int, backend: GraphBackend
    ) -> None:
        self._strategy, self._buffer_batches, self._backend = strategy, buffer_batches, backend
        self._graphs: dict[Hashable, Callable[[], None]] = {}
        self._stamps = Stamps(strategy, strategy.depth + buffer_batches, device)
        self.capture_seconds = 0.0

    def replay(self, work: Work, batches: range, total: int, stamps: Stamps | None) -> None:
        """Run one plan buffer of a pass of `total` batches on the current stream, capturing it if new."""
        depth = self._strategy.depth
        first, last = (batches.start == 0, batches.stop == total) if depth else (True, True)
        key = (work.load(batches, keep_previous=not first), len(batches), first, last, stamps is not None)
        if key not in self._graphs:
            self._backend.wait()  # so that no training hides in the capture's time
            start = time.perf_counter()
            tasks = list(graph_tasks(self._strategy, len(batches), self._buffer_batches, first, last))
            self._graphs[key] = self._backend.capture(work, tasks, stamps and self._stamps)
            self.capture_seconds += time.perf_counter() - start
        if stamps is None:
            self._graphs[key]()
            return
        # Added, not copied, because two graphs may each stamp some of a batch's stages.
        self._stamps.times.zero_()
        self._graphs[key]()
        carried = 0 if first else depth
        stamped = self._stamps.times[depth - carried : depth + len(batches)]
        stamps.times[batches.start - carried : batches.stop] += stamped
