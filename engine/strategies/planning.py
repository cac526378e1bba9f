"""How many batches one `plan` task covers, and on how many threads. The simulator needs both."""

import math

from engine.config import RunConfig
from engine.strategies.strategy import Strategy

# A longer plan buffer keeps more planners busy and needs fewer graph launches, but a pipeline has nothing
# to hide its first plan buffer behind. A CPU has one planner and no replay.
_BUFFER_BATCHES, _CPU_BUFFER_BATCHES = 16, 4
_BUFFER_EVENTS = 64_000
MAX_PLANNERS = 16


def compute_threads_of(threads: int, on_gpu: bool) -> int:
    """Side lanes get cores only where there are plenty: otherwise compute loses more than they hide."""
    return 1 if on_gpu else threads - 2 if threads >= 8 else threads


def planners(threads: int, on_gpu: bool) -> int:
    return min(MAX_PLANNERS, threads) if on_gpu else 1


def most_buffer_batches(config: RunConfig) -> int:
    return _CPU_BUFFER_BATCHES if config.device == "cpu" else _BUFFER_BATCHES


def event_buffer_batches(config: RunConfig, strategy: Strategy, local_batch: int) -> int:
    """For an event model, each of whose workers takes `local_batch` events of a batch."""
    # A further hop multiplies the size of a plan, and so do the walks that it carries for each row.
    size = (1 + config.neighbours) ** (config.layers - 1) * (64 if config.decay_time else 1)
    wanted = min(most_buffer_batches(config), _BUFFER_EVENTS // (local_batch * size))
    return in_whole_turns(wanted, math.lcm(strategy.slots(), 1 + strategy.late_gradients))


def in_whole_turns(wanted: int, turn: int) -> int:
    """Every plan buffer must use the ring of buffers, and the two late gradients, alike."""
    return turn * max(1, wanted // turn)  # not more, or the last few would take the planners a second round
