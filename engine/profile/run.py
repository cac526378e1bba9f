"""What a profile records of one run."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import pandas as pd
from annotated_types import Ge, Interval

from engine.config import RunConfig
from engine.profile.checks import LARGEST, Amount, Count, Positive
from engine.strategies.strategy import Strategy

SPAN_COLUMNS = {
    "span": "int64",  # numbered from 0 within the run
    "stage": "str",
    "batch": "int64",  # the first batch that it covers, counted from the start of the stream
    "batches": "int64",  # how many it covers: 1, except for `plan`
    "lane": "str",
    "worker": "int64",
    "start_ns": "int64",  # from the start of the traced pass, on the host's clock
    "end_ns": "int64",
    "rows": "int64",
    "bytes": "int64",
}
WAIT_COLUMNS = {"span": "int64", "waits_for": "int64"}
COUNTER_COLUMNS = {"seconds": "float64", "name": "str", "value": "float64"}
SNAPSHOT_COLUMNS = {
    "snapshot": "int64",  # counted from the start of the sequence; `serial` lists one each time it is sent
    "batch": "int64",  # the step that it came for
    "edges": "int64",  # without self-loops; a symmetric edge counts twice
    "shared": "float64",  # the share of those that the snapshot before has too; NaN where none was compared
    "sent": "str",  # "whole", "difference", or "nothing" where the cache held all that was needed
    "bytes": "int64",  # of its edges, as sent
    "whole_bytes": "int64",
    "cached": "int64",  # 1 if its aggregation is kept for later epochs
}
FRAMES = {
    "spans": SPAN_COLUMNS,
    "waits": WAIT_COLUMNS,
    "counters": COUNTER_COLUMNS,
    "snapshots": SNAPSHOT_COLUMNS,
}

# Name → (title, unit). A counter that the machine does not offer has no rows.
COUNTERS = {
    "gpu_utilisation": ("GPU utilisation", "%"),
    "gpu_memory": ("GPU memory in use", "MiB"),
    "gpu_power": ("GPU power", "W"),
    "gpu_sm_clock": ("SM clock", "MHz"),
    "gpu_memory_clock": ("Memory clock", "MHz"),
    "gpu_energy": ("GPU energy", "J"),
    "host_cpu": ("Host CPU", "% of a core"),
    "host_memory": ("Host memory", "MiB"),
}


def table(columns: Mapping[str, str], rows: Iterable[tuple[Any, ...]] = ()) -> pd.DataFrame:
    """A DataFrame with one of the layouts above."""
    return pd.DataFrame(list(rows), columns=list(columns)).astype(columns)


@dataclass(frozen=True)
class Machine:
    cpu: str
    cores: Count
    gpu: str | None
    platform: str
    versions: dict[str, str]


@dataclass(frozen=True)
class GraphInfo:
    name: str
    fingerprint: str
    nodes: Count
    events: Count
    edge_features: Count
    snapshots: Count | None = None
    """For a snapshot model, the length of the sequence. `events` is then its edges, as listed."""
    task: str = "links"
    """What is predicted: "links", "labels" or "signals"."""


@dataclass(frozen=True)
class Traffic:
    """Totals over a pass, counted from the plan."""

    rows_requested: Count = 0
    """Roots and their neighbours, with repeats."""
    rows_updated: Count = 0
    """Each came from `read` or from `relay`. With mailboxes, the next three count slots too."""
    rows_read: Count = 0
    rows_forwarded: Count = 0
    rows_written: Count = 0
    features_fetched: Count = 0
    bytes_moved: Count = 0
    """By `fetch`, `read` and `write`; for a snapshot model, the edges and signals that `fetch` brings."""

    snapshots_requested: Count = 0
    """Each step's snapshots, with repeats. This and the next three are 0 for an event model."""
    bytes_requested: Count = 0
    """What sending each of those whole would move."""
    aggregations_requested: Count = 0
    aggregations: Count = 0
    """First aggregations that were computed, of those requested. DySAT has none."""

    row_bytes_between: list[list[Count]] = field(default_factory=list)
    """[from][to]: memory rows that crossed between workers. Without their padding."""
    bytes_served: list[Count] = field(default_factory=list)
    """For each worker, the rows of its shard that others read or wrote."""
    padding_bytes: Count = 0
    """What crossed beside those rows, so that replay's messages had one length."""
    gradient_bytes: Count = 0
    route_bytes: Count = 0
    """The indices with which workers tell each other which rows they need."""

    rows_distinct: Count = 0
    """What deduplication leaves, or would leave, of the rows requested. 0 where that was not counted."""

    features_from_disk: Count = 0
    """Of those fetched, the events whose features the cache lacked."""

    @property
    def hit_rate(self) -> float:
        """With disk placement, the share of the fetched features that were on the device already."""
        return 1 - self.features_from_disk / max(1, self.features_fetched)

    @property
    def row_bytes_sent(self) -> int:
        return sum(map(sum, self.row_bytes_between))

    @property
    def imbalance(self) -> float | None:
        """What the busiest owner serves, over the mean."""
        total = sum(self.bytes_served)
        return max(self.bytes_served) * len(self.bytes_served) / total if total else None

    @property
    def rows_moved(self) -> int:
        return self.rows_read + self.rows_written


@dataclass(kw_only=True, eq=False)
class Run:
    label: str
    """Unique in its profile: the strategy, the depth, and whatever else differs between the runs."""
    graph: GraphInfo
    config: RunConfig
    """Resolved: nothing in it is "auto" or `None`."""
    definition: Strategy
    first_batch: Count
    steps: Annotated[Count, Ge(1)]
    events: Annotated[Count, Ge(1)]
    """The stretch that was timed is `steps` batches from `first_batch`, which hold this many events.

    For a snapshot model, those are the links or the nodes' signals that it predicts.
    """

    seconds: list[Positive] = field(repr=False)
    """Wall time of each untraced pass over the stretch, planning included."""
    ms_per_step: Positive
    setup_seconds: Amount
    """Compiling, warm-up and capture, which no other time includes."""
    traced_seconds: Annotated[float, Interval(ge=0, le=LARGEST / 1e9)] | None
    losses: list[float] = field(repr=False)
    traffic: Traffic
    contended: bool | None = None
    """Whether another process was using the GPU."""

    baseline: Count
    """The position in the profile of the run that the next five fields compare this one with."""
    speedup: Positive
    speedup_low: Annotated[float, Ge(0)]
    speedup_high: Annotated[float, Ge(0)]
    """0 and infinity for a run that was timed once, so that it is clearly ahead of no other."""
    loss_gap: Annotated[float, Ge(0)] | None
    """The largest difference in the first 50 losses; `None` between different workloads."""
    matches: bool | None
    ap: Annotated[float, Interval(ge=0, le=1)] | None = None
    """For an inexact run and its baseline: AP on the events that follow `ap_steps` steps of training."""
    ap_steps: Count | None = None
    ap_cost: Annotated[float, Interval(ge=-1, le=1)] | None = None
    """For an inexact run: the baseline's `ap` less its own."""

    spans: pd.DataFrame = field(repr=False)
    waits: pd.DataFrame = field(repr=False)
    counters: pd.DataFrame = field(repr=False)
    snapshots: pd.DataFrame = field(repr=False, default_factory=lambda: table(SNAPSHOT_COLUMNS))
    """How each snapshot of the stretch reached the device. Empty for an event model."""

    @property
    def strategy(self) -> str:
        return self.definition.name

    @property
    def depth(self) -> int:
        return self.definition.depth

    @property
    def exact(self) -> bool:
        return self.definition.exact and not self.config.rounds_products

    @property
    def timed_once(self) -> bool:
        """Only a comparison that was stopped has such runs."""
        return self.speedup_high == math.inf

    @property
    def interval(self) -> tuple[float, float]:
        """The speedup's, to be shown. NaN where there is none."""
        return (math.nan, math.nan) if self.timed_once else (self.speedup_low, self.speedup_high)

    @property
    def tracing_overhead(self) -> float | None:
        """How much longer the traced pass took than an untraced one, as a share of the latter."""
        if self.traced_seconds is None:
            return None
        return self.traced_seconds * 1e3 / (self.ms_per_step * self.steps) - 1
