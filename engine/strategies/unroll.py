"""Unrolls a strategy into the dependency graph of one pass over some batches."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from engine.strategies.strategy import COMPUTING, Strategy, parse_chunk

_LONG = 100  # a computing stage takes longer than any run of the others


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
    lanes = {lane or at for at in strategy.lanes.values()}
    sending = {strategy.lanes[stage] for stage in strategy.sending_stages}
    tasks = _list_tasks(strategy, batches, buffer_batches, lanes | sending if lanes & sending else lanes)
    return (task for task in _take_turns(strategy, tasks) if task.lane in lanes)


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

    tasks, lanes = [], set(strategy.lanes.values())
    for stage, covered, lane, waits in _list_tasks(strategy, buffer_batches + batches, buffer_batches, lanes):
        if held(stage, batch := covered.start - buffer_batches):
            shifted = [(other, earlier - buffer_batches) for other, earlier in waits]
            tasks.append(
                Task(stage, range(batch, batch + 1), lane, tuple(wait for wait in shifted if held(*wait)))
            )
    return _take_turns(strategy, tasks)


def _list_tasks(strategy: Strategy, batches: int, buffer_batches: int, lanes: set[str]) -> Iterator[Task]:
    backs: dict[str, list[tuple[str, int]]] = {stage: [] for stage in strategy.lanes}
    for edge in strategy.edges:
        back = strategy.back(edge)
        if edge.stage == "plan" and back > 1:
            back = 1 + buffer_batches  # there are two plan buffers, so `plan` leads by one at most
        backs[edge.stage].append((edge.waits_for, back))
    delays = _order_early(strategy) if strategy.sending_stages else {s: strategy.delay(s) for s in backs}
    stages = [(stage, strategy.lanes[stage]) for stage in delays if strategy.lanes[stage] in lanes]

    for turn in range(batches + max(delays.values())):
        for stage, lane in stages:
            batch = turn - delays[stage]
            if not 0 <= batch < batches or (stage == "plan" and batch % buffer_batches):
                continue
            stop = min(batch + buffer_batches, batches) if stage == "plan" else batch + 1
            waits = [(other, min(batch - back, batches - 1)) for other, back in backs[stage] if batch >= back]
            yield Task(stage, range(batch, stop), lane, tuple(waits))


def _take_turns(strategy: Strategy, tasks: Iterable[Task]) -> Iterator[Task]:
    """Each task that sends waits for the last that did, so every worker issues them in one order."""
    sending, last = strategy.sending_stages, None
    for task in tasks:
        if task.stage not in sending:
            yield task
            continue
        yield task if last is None or last in task.waits else task._replace(waits=(*task.waits, last))
        last = (task.stage, task.batches.start)


def _order_early(strategy: Strategy) -> dict[str, int]:
    """The stages in the order in which a full pipeline could start them, each with how many turns it trails.

    So a read that may run ahead takes its turn on the link ahead too.
    """
    stages, delay = list(strategy.lanes), strategy.delay
    length = {stage: _LONG if parse_chunk(stage)[0] in COMPUTING else 1 for stage in stages}
    turn, start = sum(length.values()), {"update": 0}
    waits = [
        (
            edge.stage,
            edge.waits_for,
            min(strategy.back(edge), strategy.depth + 2) if edge.stage == "plan" else strategy.back(edge),
        )
        for edge in strategy.edges
    ]
    waits += [
        (a, b, delay(b) - delay(a) + (stages.index(b) >= stages.index(a)))
        for a, b in product(stages, stages)
        if strategy.lanes[a] == strategy.lanes[b]
    ]
    for _ in stages:  # Bellman and Ford's longest paths
        before = dict(start)
        for stage, other, back in waits:
            if other in start:
                after = start[other] + length[other] - back * turn
                start[stage] = max(after, start.get(stage, after))
        if start == before:
            break
    first = min(start.values()) // turn
    return {
        stage: start[stage] // turn - first for stage in sorted(stages, key=lambda stage: start[stage] % turn)
    }
