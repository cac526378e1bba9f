"""Scales a run's stage times to more or fewer rows and events."""

import dataclasses
from collections.abc import Mapping

from engine.analysis.simulate.pass_model import Costs
from engine.config import RunConfig
from engine.errors import InputError
from engine.profile.run import Run
from engine.strategies.strategy import STAGES

# What a stage costs however small its batch, in Adam steps, since those never depend on the batch. Without
# replay it is a GPU stage's launches. These, and the next figure, are from TGN on Wikipedia.
_FLOORS = {
    "cpu": {"fetch": 0.5, "update": 1.0, "embed": 1.0, "backward": 2.0},
    "eager": {"fetch": 1.2, "read": 0.3, "write": 0.3, "update": 1.5, "embed": 4.3, "backward": 8.5},
}
# Under replay Adam is one short kernel, too small a unit, so these are milliseconds.
_REPLAY_FLOORS = {"fetch": 0.004, "read": 0.004, "update": 0.02, "embed": 0.04, "backward": 0.08}
_STAGED_FEATURES = 0.7  # events repeat less than rows do: their ratio is the rows' to this power


def rows_with_other_dedup(run: Run) -> float:
    """The multiple of its rows that the run would have with deduplication turned off, or on."""
    traffic, needed = run.traffic, "serial" if run.definition.dedup else "dedup"
    rows = traffic.rows_requested if run.definition.dedup else traffic.rows_distinct
    # With further hops it merges embeddings too, which the rows do not show.
    if not (rows and traffic.rows_updated) or run.config.layers > 1:
        raise InputError(
            f"Dropping repeated reads of a node changes how much work there is, and {run.label} does not "
            f"show by how much. Run a comparison that has {needed} among its strategies."
        )
    return rows / traffic.rows_updated


def stage_ratios(costs: Costs, config: RunConfig, rows: float, events: float) -> dict[str, float]:
    """Each stage's work, where a worker has these multiples of the measured rows and events."""
    update, embed = costs.local.get("update", 0), costs.local["embed"]
    return dict.fromkeys(STAGES, events) | {
        "plan": 1.0 if events == 1 else (rows + events) / 2,  # it finds every request, merged or not
        "fetch": events * (rows / events) ** _STAGED_FEATURES if config.placement == "host" else rows,
        **dict.fromkeys(("read", "relay", "update"), rows),
        "backward": (update * rows + embed * events) / (update + embed or 1),
        **dict.fromkeys(("sync", "step"), 1.0),
    }


def resize(costs: Costs, ratios: Mapping[str, float]) -> Costs:
    floors, local = _REPLAY_FLOORS, {}
    if costs.mode != "replay":
        floors = {stage: steps * costs.local["step"] for stage, steps in _FLOORS[costs.mode].items()}
    for stage, ms in costs.local.items():
        floor = min(ms, floors.get(stage, 0))
        local[stage] = floor + (ms - floor) * ratios[stage]
    on_link = {stage: ms * ratios[stage] for stage, ms in costs.on_link.items()}
    return dataclasses.replace(costs, local=local, on_link=on_link)
