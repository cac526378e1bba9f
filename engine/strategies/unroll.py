"""Unrolls a strategy into the dependency graph of one pass over some batches."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.strategies.strategy import Strategy


class Task(NamedTuple):
    """One stage of one batch, or `plan` of several. Batches count from the start of the pass."""

    stage: str
    batches: range
    lane: str
    waits: tuple[tuple[str, int], ...]
    """The (stage, batch) pairs that must have ended."""


def unroll(strategy: Strategy, batches: int, buffer_batches: int, lane: str | None = None) -> Iterator[Task]:
    """Yield the tasks of one lane, or of all, in an order in which each follows all that it waits for.

    One `plan` task fills a buffer of `buffer_batches` batches, so its lead is rounded up to whole buffers.
    """
    stages = [(stage, at) for stage, at in strategy.lanes.items() if lane in (None, at)]
    backs: dict[str, list[tuple[str, int]]] = {stage: [] for stage in strategy.lanes}
    for edge in strategy.edges:
        back = strategy.back(edge)
        if edge.stage == "plan" and back > 1:
            back = 1 + buffer_batches  # there are two plan buffers, so `plan` leads by one at most
        backs[edge.stage].append((edge.waits_for, back))
    delays = {stage: strategy.delay(stage) for stage in backs}

    for turn in range(batches + max(delays.values())):
        for stage, at in stages:
            batch = turn - delays[stage]
            if not 0 <= batch < batches or (stage == "plan" and batch % buffer_batches):
                continue
            stop = min(batch + buffer_batches, batches) if stage == "plan" else batch + 1
            waits = [(other, min(batch - back, batches - 1)) for other, back in backs[stage] if batch >= back]
            yield Task(stage, range(batch, stop), at, tuple(waits))


def graph_tasks(
    strategy: Strategy, batches: int, buffer_batches: int, first: bool, last: bool
) -> Iterator[Task]:
    """The tasks, less `plan`, that one CUDA graph runs for a plan buffer of so many batches.

    The leading stages cover the buffer, and the others trail them by the depth. So the pipeline stays full
    from one graph to the next. Batches count from the buffer's start, and the previous one's are negative.
    Waits for an earlier graph's tasks are left out, since graphs run one after another.
    """
    leading = strategy.leading_stages()
    trailing = range(0 if first else -strategy.depth, batches if last else batches - strategy.depth)

    def held(stage: str, batch: int) -> bool:
        return stage != "plan" and batch in (range(batches) if stage in leading else trailing)

    for stage, covered, lane, waits in unroll(strategy, buffer_batches + batches, buffer_batches):
        batch = covered.start - buffer_batches
        if held(stage, batch):
            shifted = [(other, earlier - buffer_batches) for other, earlier in waits]
            yield Task(stage, range(batch, batch + 1), lane, tuple(wait for wait in shifted if held(*wait)))
