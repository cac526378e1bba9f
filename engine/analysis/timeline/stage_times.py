"""Where a run's time goes, stage by stage, in its traced pass."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from engine.profile.run import Run
from engine.strategies.strategy import STAGES


def stage_ms(run: Run) -> dict[str, float]:
    """Milliseconds a step in each stage that was traced, in the order of `STAGES`: the mean worker's."""
    spans = run.spans
    totals = (spans["end_ns"] - spans["start_ns"]).groupby(spans["stage"]).sum()
    # By the batches that a stage's spans cover: a `plan` span covers many, a chunk only part of one, and a
    # trace may stop early.
    covered = spans.drop_duplicates(["stage", "worker", "batch"]).groupby("stage")["batches"].sum()
    each = (totals / covered / 1e6).to_dict()
    return {stage: each[stage] for stage in dict.fromkeys([*STAGES, *each]) if stage in each}


def side_stages(run: Run) -> list[str]:
    """The stages that the run's strategy puts on other lanes than the one that computes."""
    lanes = run.definition.lanes
    idle = () if run.config.distributed else ("sync",)
    return [stage for stage, lane in lanes.items() if lane != lanes["step"] and stage not in idle]


def stage_share(run: Run, stages: Collection[str]) -> float | None:
    """The share of the traced step that these stages take, in a run that has one lane."""
    times = stage_ms(run)
    if not times or not run.traced_seconds:
        return None
    return sum(times.get(stage, 0) for stage in stages) / (run.traced_seconds * 1e3 / run.steps)


def overlapped_share(run: Run, stages: Collection[str] = ()) -> float | None:
    """Of the time spent on side lanes, the share during which the same worker's computing lane was busy too.

    `stages` are counted with the side lanes', wherever they ran.
    """
    is_aside = run.spans["stage"].isin([*side_stages(run), *stages])
    side, compute = run.spans[is_aside], run.spans[~is_aside].sort_values("start_ns")
    total = (side["end_ns"] - side["start_ns"]).sum()
    if not total or compute.empty:
        return None
    overlaps = (_overlap_ns(side[side["worker"] == worker], own) for worker, own in compute.groupby("worker"))
    return float(sum(overlaps) / total)


def _overlap_ns(side: pd.DataFrame, compute: pd.DataFrame) -> float:
    # The computing lane's busy time so far, as a piecewise linear function of time.
    lengths = (compute["end_ns"] - compute["start_ns"]).to_numpy()
    times = compute[["start_ns", "end_ns"]].to_numpy().ravel()
    busy = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).ravel()
    return float((np.interp(side["end_ns"], times, busy) - np.interp(side["start_ns"], times, busy)).sum())
