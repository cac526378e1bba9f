"""What holds for every run that was really measured. The analysis relies on it, so a file is held to it."""

import dataclasses
import math

import pandas as pd

from engine.config import MAX_DEPTH
from engine.profile.checks import LARGEST, check_ranges, require
from engine.profile.legible import legible
from engine.profile.run import Run
from engine.strategies.strategy import STAGES, Strategy

COUNT, SOME, POSITIVE = (0, LARGEST), (1, LARGEST), (1 / LARGEST, LARGEST)
_RANGES = {
    **dict.fromkeys(("steps", "events"), SOME),
    **dict.fromkeys(("first_batch", "setup_seconds", "ap_steps"), COUNT),
    **dict.fromkeys(("seconds", "ms_per_step", "speedup"), POSITIVE),
    **dict.fromkeys(("speedup_low", "speedup_high", "loss_gap"), (0, math.inf)),
    "traced_seconds": (0, LARGEST / 1e9),
    "ap": (0, 1),
    "ap_cost": (-1, 1),
}
_OPTIONAL_STAGES = {"relay", "write", "sync"}
_ON_ONE_LANE = ("update", "embed", "backward")


def check_run(run: Run, what: str) -> None:
    check_ranges(run, what, _RANGES)
    counts = [field.name for field in dataclasses.fields(run.traffic) if field.name != "row_bytes_between"]
    check_ranges(run.traffic, f"the traffic of {what}", dict.fromkeys(counts, COUNT))
    _check_strategy(run.definition, f"the strategy of {what}")
    check_spans(run.spans, f"the spans of {what}")
    _check_places(run, f"the spans of {what}")


def check_spans(spans: pd.DataFrame, what: str) -> None:
    sound = {
        "have impossible times": spans["start_ns"].between(-LARGEST, spans["end_ns"])
        & (spans["end_ns"] <= LARGEST),
        "have impossible sizes": spans["rows"].between(*COUNT) & spans["bytes"].between(*COUNT),
        "cover impossible batches": spans["batch"].between(*COUNT) & spans["batches"].between(*SOME),
    }
    require(what, sound)


def _check_places(run: Run, what: str) -> None:
    places = run.spans[["stage", "lane", "worker"]].drop_duplicates()
    stages, workers = places["stage"], places["worker"]
    sound = {
        "compute off their lane": places["lane"][stages.isin(_ON_ONE_LANE)] == run.definition.lanes["update"],
        "belong to unknown workers": workers.between(0, run.config.workers - 1),
        "lack worker 0's": set(stages) - _OPTIONAL_STAGES <= set(stages[workers == 0]),
    }
    require(what, sound)


def _check_strategy(strategy: Strategy, what: str) -> None:
    lanes, edges = strategy.lanes.keys(), strategy.edges
    sound = {
        "has a name that is not text": legible(names := [strategy.name, strategy.lanes]) is names,
        "has unknown stages, or lacks some": STAGES.keys() - _OPTIONAL_STAGES <= lanes <= STAGES.keys(),
        "waits for stages that it lacks": all({edge.stage, edge.waits_for} <= lanes for edge in edges),
        "reaches too far": 0 <= strategy.depth <= MAX_DEPTH and all(abs(e.back) <= MAX_DEPTH for e in edges),
    }
    require(what, sound)
