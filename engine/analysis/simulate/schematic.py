"""A few batches of a strategy, laid out by its edges alone, for its diagram."""

import pandas as pd

from engine.analysis.simulate.pass_model import Costs, simulate_pass
from engine.strategies.strategy import Strategy, parse_chunk

_NOMINAL = {
    "plan": 0.7,
    "fetch": 1.6,
    "read": 3.4,
    "relay": 0.7,
    "update": 1.4,
    "write": 0.9,
    "embed": 1.4,
    "backward": 2.0,
    "sync": 1.4,  # longer than write, so that on its own lane it reaches into the next batch
    "step": 0.7,
}
_WITH_REPEATS = 1.5
_CHUNKS = 2
MAX_DRAWN_DEPTH = 4
"""A deeper pipeline needs more batches to show than a small diagram has room for."""


def schematic(strategy: Strategy) -> pd.DataFrame:
    """Each task's stage, batches, lane and times, when no lane slows another. One plan covers them all."""
    repeats = {} if strategy.dedup else dict.fromkeys(("fetch", "read", "update"), _WITH_REPEATS)
    # Only an event model without memory has no `read`, and its `update` then does nothing.
    stages = [stage for stage in _NOMINAL if stage != "update" or "read" in strategy.lanes]
    costs = Costs(
        mode="cpu",
        local={stage: _NOMINAL[stage] * repeats.get(stage, 1) for stage in stages},
        gap=0,
        launch=0,
        overhead=0,
        measured_buffer_batches=1,
        planners=1,
        threads=1,
        cores=len(_NOMINAL),
    )
    batches, chunks = max(3, strategy.depth + 2), _CHUNKS if strategy.chunked else 1
    rows = [
        (parse_chunk(task.stage)[0], task.batches.start + 1, len(task.batches), task.lane, start, end)
        for task, start, end in simulate_pass(costs, strategy, batches, batches, chunks).tasks
    ]
    return pd.DataFrame(rows, columns=["stage", "batch", "batches", "lane", "start_ms", "end_ms"])
