"""What holds for every run that was really measured. The analysis relies on it, so a file is held to it."""

import pandas as pd

from engine.config import MAX_DEPTH
from engine.profile.checks import LARGEST, require
from engine.profile.legible import legible
from engine.profile.run import Run
from engine.strategies.strategy import STAGES, Strategy

_OPTIONAL_STAGES = {"relay", "write", "sync"}
_ON_ONE_LANE = ("update", "embed", "backward")


def check_run(run: Run, what: str) -> None:
    _check_strategy(run.definition, f"the strategy of {what}")
    check_spans(run.spans, f"the spans of {what}")
    _check_places(run, f"the spans of {what}")


def check_spans(spans: pd.DataFrame, what: str) -> None:
    sound = {
        "have impossible times": spans["start_ns"].between(-LARGEST, spans["end_ns"])
        & (spans["end_ns"] <= LARGEST),
        "have impossible sizes": spans["rows"].between(0, LARGEST) & spans["bytes"].between(0, LARGEST),
        "cover impossible batches": spans["batch"].between(0, LARGEST) & spans["batches"].between(1, LARGEST),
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
        "has unknown stages, or lacks some": STAGES.keys() - _OPTIONAL_STAGES - {"read"}
        <= lanes
        <= STAGES.keys(),
        "waits for stages that it lacks": all({edge.stage, edge.waits_for} <= lanes for edge in edges),
        "reaches too far": 0 <= strategy.depth <= MAX_DEPTH and all(abs(e.back) <= MAX_DEPTH for e in edges),
    }
    require(what, sound)
