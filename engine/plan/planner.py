"""Fills tapes in bulk, on several threads, and pads them to the few shapes that replay captures."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from engine.config import RunConfig
from engine.plan.batch import Job, new_scratch, plan_batches
from engine.plan.history import History
from engine.plan.tape import (
    COUNTS,
    FLOAT_FIELDS,
    NONE,
    OFFSET_FIELDS,
    ROW_FIELDS,
    ROWS,
    STAGED,
    Plan,
    TapeLayout,
)
from engine.strategies.strategy import Strategy

# A longer tape keeps more planners busy and needs fewer graph launches. But a pipeline has
# nothing to hide its first tape behind, so there it is shorter. A CPU has one planner and no replay.
_TAPE_BATCHES, _CPU_TAPE_BATCHES = 16, 4
_TAPE_EVENTS, _PIPELINED_TAPE_EVENTS = 32_000, 16_000


def longest_tape(config: RunConfig) -> int:
    return _CPU_TAPE_BATCHES if config.device == "cpu" else _TAPE_BATCHES


def tape_layout(history: History, config: RunConfig, strategy: Strategy, stage_features: bool) -> TapeLayout:
    batch_size = min(config.batch_size, len(history.src))
    slots = 3 * batch_size * config.neighbours
    max_rows = 3 * batch_size + slots
    if strategy.dedup:
        max_rows = min(max_rows, len(history.offsets) - 1)
    max_staged = min(max_rows + slots, len(history.src)) if strategy.dedup else max_rows + slots

    # A whole number of turns of the buffer ring, so that every tape uses the ring alike.
    ring = strategy.slots()
    pipelined = strategy.lanes["plan"] != strategy.lanes["update"]
    wanted = min(longest_tape(config), (_PIPELINED_TAPE_EVENTS if pipelined else _TAPE_EVENTS) // batch_size)
    return TapeLayout(
        batches=ring * max(1, math.ceil(wanted / ring)),
        batch_size=batch_size,
        neighbours=config.neighbours,
        heads=config.heads,
        max_rows=max_rows,
        max_staged=max_staged if stage_features else 0,
    )


class Planner:
    def __init__(self, history: History, layout: TapeLayout, threads: int) -> None:
        self._history = history
        self._scratches = [new_scratch(layout) for _ in range(threads)]
        # Plain threads, not Numba's: those are compute's, and one of its layers cannot be shared.
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), thread_name_prefix="dgnn planner")

    def begin(self, job: Job) -> None:
        self._job = job
        self.counts = np.zeros((-(-(job.stop - job.start) // job.batch_size), COUNTS), np.int64)
        """`Plan.counts` of each batch of the pass."""

    def fill(self, tape: Plan, batches: range, padded: bool) -> list[tuple[int, int]]:
        shares = [
            (self._history, self._job, tape, scratch, first, batches.stop, len(self._scratches))
            for scratch, first in zip(self._scratches, batches, strict=False)
        ]
        helping = [self._helpers.submit(plan_batches, *share) for share in shares[1:]]
        plan_batches(*shares[0])
        for helper in helping:
            helper.result()
        counts = self.counts[batches.start : batches.stop] = tape.counts[: len(batches)]
        if padded:
            return [pad(tape, len(batches))] * len(batches)
        return [(rows, staged) for rows, staged in counts[:, [ROWS, STAGED]].tolist()]


def capacity(count: int, limit: int, steps_an_octave: int) -> int:
    """Round up to one of a few sizes, each of which costs a captured graph."""
    step = max(128, (1 << count.bit_length() >> 1) // steps_an_octave)
    return min(limit, max(1, -(-count // step)) * step)


def pad(tape: Plan, batches: int) -> tuple[int, int]:
    """Give the tape's batches one number of rows and one of staged events, and return the two."""
    counts = tape.counts[:batches]
    # A padded row costs arithmetic, and a padded event only a skipped copy.
    rows = capacity(int(counts[:, ROWS].max()), tape.row_node.shape[1], steps_an_octave=4)
    staged = capacity(int(counts[:, STAGED].max()), tape.staged_event.shape[1], steps_an_octave=1)
    for at, (used, used_staged) in enumerate(counts[:, [ROWS, STAGED]].tolist()):
        for name in ROW_FIELDS:
            getattr(tape, name)[at, used:rows] = 0 if name in FLOAT_FIELDS else NONE
        for name in OFFSET_FIELDS:
            offsets: np.ndarray = getattr(tape, name)[at]
            offsets[used + 1 : rows + 1] = offsets[used]
        tape.staged_event[at, used_staged:staged] = NONE
    return rows, staged
