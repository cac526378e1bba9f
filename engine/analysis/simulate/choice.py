"""Simulates a configuration from a run's costs, and makes `auto`'s choice among the exact ones."""

import dataclasses
from collections.abc import Mapping

from engine.analysis.simulate.calibration import MAX_STEPS, scale
from engine.analysis.simulate.pass_model import Costs, Simulated, simulate_pass
from engine.config import RunConfig
from engine.strategies.named import strategy_of
from engine.strategies.planning import event_buffer_batches, in_whole_turns

_CLEAR_GAIN = 0.98


def simulate_config(costs: Costs, config: RunConfig, steps: int, factors: Mapping[str, float]) -> Simulated:
    """`factors` multiply some stages' times."""
    strategy, local = strategy_of(config), dict(costs.local)
    if not strategy.forwarded_batches or "read" not in local:
        local.pop("relay", None)
    else:  # unless it was measured, it gathers rows as `read` does
        local.setdefault("relay", local["read"])
    if config.on_snapshots:
        buffer_batches = in_whole_turns(costs.measured_buffer_batches, strategy.slots())
    else:
        buffer_batches = event_buffer_batches(config, strategy, -(-config.batch_size // config.workers))
    costs = scale(dataclasses.replace(costs, local=local), factors)
    return simulate_pass(costs, strategy, min(steps, MAX_STEPS), buffer_batches, config.chunks or 1)


def best_exact(predicted_ms: list[float]) -> int:
    """The position of the plainest candidate that no other clearly beats."""
    return next(at for at, ms in enumerate(predicted_ms) if min(predicted_ms) >= _CLEAR_GAIN * ms)
