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


def unroll(strategy: Strategy, batches: int, tape_batches: int, lane: str | None = None) -> Iterator[Task]:
    """Yield the tasks of one lane, or of all, in an order in which each follows all that it waits for.

    One `plan` task fills a tape of `tape_batches` batches, so its lead is rounded up to whole tapes.
    """
    stages = [(stage, at) for stage, at in strategy.lanes.items() if lane in (None, at)]
    backs: dict[str, list[tuple[str, int]]] = {stage: [] for stage in strategy.lanes}
    for edge in strategy.edges:
        back = strategy.back(edge)
        if edge.stage == "plan" and back > 1:
            back = 1 + tape_batches  # there are two tapes, so `plan` leads by one at most
        backs[edge.stage].append((edge.waits_for, back))

    for batch in range(batches):
        for stage, at in stages:
            if stage == "plan" and batch % tape_batches:
                continue
            stop = min(batch + tape_batches, batches) if stage == "plan" else batch + 1
            waits = tuple((other, batch - back) for other, back in backs[stage] if batch >= back)
            yield Task(stage, range(batch, stop), at, waits)
