"""`auto`: times a few steps of `dedup`, and lets the simulator choose from that."""

import dataclasses
from typing import TYPE_CHECKING

import pandas as pd

from engine.analysis.simulate.calibration import MAX_STEPS, calibrated
from engine.analysis.simulate.choice import best_exact, simulated
from engine.config import RunConfig
from engine.instrument.machine import usable_cores
from engine.strategies.grid import auto_choices
from engine.strategies.strategy import Strategy

if TYPE_CHECKING:
    from engine.training.trainer import Trainer


@dataclasses.dataclass
class _Probe:
    config: RunConfig
    definition: Strategy
    steps: int
    ms_per_step: float
    traced_seconds: float | None
    spans: pd.DataFrame


def choose_config(probing: "Trainer") -> RunConfig:
    """`probing` runs `auto`'s stand-in, and is of no further use."""
    config = probing.config
    passed = min(probing.probes(traced=True), key=lambda each: each.seconds)
    assert passed.trace is not None
    steps = len(passed.batches)
    probe = _Probe(
        config, probing.strategy, steps, 1e3 * passed.seconds / steps, passed.seconds, passed.trace[0]
    )
    costs, options = calibrated(probe, usable_cores()), auto_choices(config)
    ahead = min(config.steps or MAX_STEPS, probing.batches_in(probing.dataset.train))
    best = best_exact([simulated(costs, option, ahead, {}).ms for option in options])
    # Machines with other cores might choose otherwise.
    return options[int(probing.group.all_reduce_max(best)) if probing.group else best]
