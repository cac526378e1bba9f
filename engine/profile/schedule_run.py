"""What a profile records of one attention schedule, and of the graph that it ran on."""

from dataclasses import dataclass, field

import pandas as pd

from engine.profile.checks import Amount, Count, Positive
from engine.profile.run import SPAN_COLUMNS, table

BASELINE = "unfused"
DEGREE_COLUMNS = {"low": "int64", "high": "int64", "nodes": "int64", "edges": "int64"}
"""The nodes with `low` to `high` incoming edges, and the sum of those edges."""
LOAD_COLUMNS = {"rank": "int64", "edges": "int64"}
"""The edges of the unit of parallel work at some ranks, from 1, the busiest, to the last."""


@dataclass(frozen=True)
class StaticGraphInfo:
    name: str
    fingerprint: str
    nodes: Count
    edges: Count
    """Those that attention ran on, so both directions of an undirected one."""
    max_degree: Count


@dataclass(kw_only=True, eq=False)
class ScheduleRun:
    """One that could not run has a `reason`, and no figures."""

    name: str
    reason: str | None = None
    error: float | None = None
    """Norm of the error over norm of the float64 reference: the worst of the output and the gradients."""
    correct: bool | None = None
    forward_ms: Positive | None = None
    train_ms: Positive | None = None
    """Forward plus backward. Both times are medians of the samples below."""
    forward_samples_ms: list[float] = field(default_factory=list, repr=False)
    train_samples_ms: list[float] = field(default_factory=list, repr=False)
    speedup: Positive | None = None
    """The baseline's `train_ms` over this one's."""
    peak_bytes: Count | None = None
    """What forward plus backward allocates beyond its inputs and the prepared graph. Only a GPU tells."""
    bandwidth_share: Amount | None = None
    """The bytes that no cache could save over `train_ms`, as a share of a copy's speed."""
    imbalance: Amount | None = None
    """The edges of the busiest unit of parallel work over those of the mean unit, in the forward pass."""

    spans: pd.DataFrame = field(default_factory=lambda: table(SPAN_COLUMNS), repr=False)
    loads: pd.DataFrame = field(default_factory=lambda: table(LOAD_COLUMNS), repr=False)
