"""What several workers send each other, and what they gain over one."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.compare.depth import parallel_lines
from engine.profile.run import Run

# Settings that are resolved for each run, and so may differ without the user having varied them.
_RESOLVED: dict[str, Any] = {"threads": None, "backend": "auto", "chunks": None, "replay": "auto"}


class Sent(NamedTuple):
    """Bytes that crossed between workers in a step, summed over the workers."""

    rows: float
    gradients: float
    routes: float


def with_workers(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.config.workers > 1]


def team_name(run: Run) -> str:
    config = run.config
    return "1 worker" if config.workers == 1 else f"{config.workers} workers, partition {config.partition}"


def by_team(runs: Sequence[Run]) -> dict[str, list[Run]]:
    teams = defaultdict(list)
    for run in runs:
        teams[team_name(run)].append(run)
    return dict(teams)


def sent(run: Run) -> Sent:
    totals = (run.traffic.row_bytes_sent, run.traffic.gradient_bytes, run.traffic.route_bytes)
    return Sent(*(total / run.steps for total in totals))


def row_matrix(run: Run) -> np.ndarray:
    """[from, to]: bytes of rows a step. A worker sends itself nothing, so the diagonal is NaN."""
    matrix = np.array(run.traffic.row_bytes_between, float) / run.steps
    np.fill_diagonal(matrix, np.nan)
    return matrix


def served_bytes(run: Run) -> list[float]:
    """For each owner, the bytes of its shard that others read or wrote in a step."""
    return [total / run.steps for total in run.traffic.bytes_served]


def partitions_of(run: Run, runs: Sequence[Run]) -> list[Run]:
    """The run under each partition that was measured."""
    found: dict[str, Run] = {}
    for other in runs:
        if _setting(other) == _setting(run) and other.config.workers == run.config.workers:
            found.setdefault(other.config.partition, other)
    return list((found | {run.config.partition: run}).values())


def scaling_lines(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs that differ only in workers, by rising count. One worker starts every partition's line."""
    alike = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.config.workers):
        alike[_setting(run)].append(run)
    lines = []
    for group in alike.values():
        for partition in dict.fromkeys(run.config.partition for run in with_workers(group)):
            members = [run for run in group if run.config.workers == 1 or run.config.partition == partition]
            lines += parallel_lines(members, lambda run: run.config.workers)
    return [line for line in lines if len(line) > 1]


def mixes_replay(lines: Sequence[Sequence[Run]]) -> bool:
    """Whether a line loses replay as it gains workers, so that it shows two changes at once."""
    return any(len({run.config.replay for run in line}) > 1 for line in lines)


def _setting(run: Run) -> object:
    return run.baseline, dataclasses.replace(run.config, workers=1, partition="balanced", **_RESOLVED)
