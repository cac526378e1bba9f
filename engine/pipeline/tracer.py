"""Times each stage of a pass without ever waiting for the device, and makes spans of the times."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import pandas as pd
import torch

from engine.kernels.stamp import clock_offset, stamp
from engine.profile.run import SPAN_COLUMNS, WAIT_COLUMNS, table
from engine.strategies.strategy import DISK, Strategy, parse_chunk
from engine.strategies.unroll import Task


def _columns(strategy: Strategy) -> dict[str, int]:
    return {stage: column for column, stage in enumerate([*strategy.lanes, DISK])}


class Stamps:
    """The device's clock at the start and end of each stage of each batch."""

    def __init__(self, strategy: Strategy, batches: int, device: torch.device) -> None:
        self._column = _columns(strategy)
        self.times = torch.zeros(batches, len(self._column), 2, dtype=torch.int64, device=device)

    @contextmanager
    def around(self, stage: str, batch: int) -> Iterator[None]:
        index = 2 * (batch * len(self._column) + self._column[stage])
        stamp(self.times, index)
        yield
        stamp(self.times, index + 1)


class Tracer:
    def __init__(self, strategy: Strategy, batches: int, device: torch.device) -> None:
        self._column, self._batches = _columns(strategy), batches
        # Late gradients take one more step after the last batch.
        self._host_times = np.zeros((batches + 1, len(self._column), 2), np.int64)
        self.stamps = Stamps(strategy, batches + 1, device) if device.type == "cuda" else None
        self._offset = clock_offset(device) if self.stamps else 0

    def around(self, stage: str, batch: int) -> AbstractContextManager[None]:
        if self.stamps and stage not in ("plan", DISK):
            return self.stamps.around(stage, batch)
        return self._on_host(stage, batch)

    @contextmanager
    def _on_host(self, stage: str, batch: int) -> Iterator[None]:
        start = time.perf_counter_ns()
        yield
        self._host_times[batch, self._column[stage]] = start, time.perf_counter_ns()

    def spans(
        self, tasks: Iterable[Task], first_batch: int, moved: Callable[[str, range], tuple[int, int]]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The spans and waits of the tasks that ran. `moved` gives a task's rows and bytes.

        Times count from `origin_ns`, which this sets.
        """
        times = self._host_times
        if self.stamps:
            stamped = self.stamps.times.cpu().numpy()
            times = np.where(stamped != 0, stamped + self._offset, times)
        origin = self.origin_ns = int(times[times != 0].min())

        chunks: dict[str, list[str]] = {}
        for stage in self._column:
            chunks.setdefault(parse_chunk(stage)[0], []).append(stage)
        spans: list[tuple[object, ...]] = []
        waits: list[tuple[int, int]] = []
        span_of: dict[tuple[str, int], int] = {}
        lane_end: dict[str, int] = {}
        for stage, batches, lane, waited in tasks:
            start, end = times[batches.start, self._column[stage]].tolist()
            if start == 0:
                continue
            # A lane may hold host and device spans, whose clocks agree only to a few microseconds.
            start = max(start - origin, lane_end.get(lane, 0))
            end = lane_end[lane] = max(end - origin, start)
            span = len(spans)
            covered = (first_batch + min(batches.start, self._batches - 1), len(batches))
            name = parse_chunk(stage)[0]
            chunk, count = chunks[name].index(stage), len(chunks[name])  # chunks are alike to within a row
            totals = moved(name, batches) if batches.start < self._batches else (0, 0)
            shares = [total * (chunk + 1) // count - total * chunk // count for total in totals]
            spans.append((span, name, *covered, lane, 0, start, end, *shares))
            waits += [(span, span_of[key]) for key in waited if key in span_of]
            span_of.update({(stage, batch): span for batch in batches})
        return table(SPAN_COLUMNS, spans), table(WAIT_COLUMNS, waits)
