"""How a snapshot run's snapshots reached the device, and what that saved against `serial`."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from engine.profile.run import Run

# These read nothing of a snapshot but its first aggregation, so a cached one needs no edges.
_AGGREGATION_SUFFICES = ("tgcn",)


class Cost(NamedTuple):
    """Means over the steps."""

    bytes: float
    aggregations: float | None
    """`None` for a model that has no aggregation without weights."""


class Costs(NamedTuple):
    serial: Cost
    first_epoch: Cost
    later_epochs: Cost | None
    """`None` where the profile does not list the snapshots."""


class Sending(NamedTuple):
    """Of the distinct snapshots of a stretch."""

    snapshots: int
    differences: int
    cached: int
    overlap: float | None
    """The mean share of a snapshot's edges that the one before has too; `None` if none were compared."""
    bytes: int
    whole_bytes: int


def snapshot_runs(runs: Sequence[Run]) -> list[Run]:
    """One run for each way in which snapshots were sent, with those that reuse them first.

    Lanes and depth change when a snapshot is sent, but never how.
    """
    ways: dict[object, Run] = {}
    for run in sorted(runs, key=lambda run: not run.definition.dedup):
        if run.config.on_snapshots:
            timing = dict.fromkeys(
                ("strategy", "depth", "placement", "kernels", "precision", "replay", "threads")
            )
            settings = tuple({**dataclasses.asdict(run.config), **timing}.items())
            ways.setdefault((run.baseline, settings), run)
    return list(ways.values())


def distinct_snapshots(run: Run) -> pd.DataFrame:
    """`serial` lists a snapshot each time that it sends it."""
    return run.snapshots.drop_duplicates("snapshot").sort_values("snapshot")


def sending(run: Run) -> Sending:
    table = distinct_snapshots(run)
    shared = table["shared"].dropna()
    return Sending(
        snapshots=len(table),
        differences=int((table["sent"] == "difference").sum()),
        cached=int(table["cached"].sum()),
        overlap=float(shared.mean()) if len(shared) else None,
        bytes=int(table["bytes"].sum()),
        whole_bytes=int(table["whole_bytes"].sum()),
    )


def reads_one_snapshot(run: Run) -> bool:
    """Whether the model reads only the last of a step's several snapshots, so that steps share none."""
    return run.config.snapshots > 1 and run.traffic.snapshots_requested == run.steps


def needs_cached_edges(run: Run) -> bool:
    return run.config.model not in _AGGREGATION_SUFFICES


def costs(run: Run) -> Costs:
    """A timed pass starts with an empty cache. Later epochs are further passes over the same stretch."""
    traffic, table = run.traffic, run.snapshots

    def cost(size: float, aggregations: int) -> Cost:
        return Cost(size / run.steps, aggregations / run.steps if traffic.aggregations_requested else None)

    later = None
    if len(table):
        aggregations = traffic.aggregations - int(table["cached"].sum())
        later = cost(_later_bytes(run), aggregations)
    serial = cost(traffic.bytes_requested, traffic.aggregations_requested)
    return Costs(serial, cost(traffic.bytes_moved, traffic.aggregations), later)


def saved_share(cost: float, serial: float) -> float | None:
    return 1 - cost / serial if serial else None


def _later_bytes(run: Run) -> float:
    table = run.snapshots
    cached, edges = table["cached"] == 1, table["bytes"]
    # The rest is signals: those to forecast, and an array with each snapshot that is not cached, or with all.
    forecast, inputs = (
        run.steps * run.config.horizon,
        len(table) if run.config.own_history else (~cached).sum(),
    )
    signal = (run.traffic.bytes_moved - edges.sum()) / (len(table) + forecast)
    if not needs_cached_edges(run):
        # A difference needs the edges before it, so a snapshot that follows a cached one goes whole.
        edges = edges.mask(cached.shift(fill_value=False), table["whole_bytes"])[~cached]
    return float(edges.sum() + signal * (inputs + forecast))
