"""Makes one account and one timeline of a pass out of each worker's."""

import dataclasses

import numpy as np
import pandas as pd

from engine.distributed.team import Team
from engine.profile.run import SPAN_COLUMNS, WAIT_COLUMNS, Traffic

Trace = tuple[pd.DataFrame, pd.DataFrame]
"""Spans, and their waits."""


def combined_traffic(team: Team, mine: Traffic) -> Traffic:
    counts = {name: value for name, value in vars(mine).items() if isinstance(value, int)}
    totals = np.sum(team.gather(np.array(list(counts.values()))), axis=0).tolist()
    sent = np.stack([team.sent[stage] for stage in ("read", "write", "relay", "sync", "plan")])
    read, write, relay, gradients, routes = np.stack(team.gather(sent), axis=1)  # each [from, to]
    return dataclasses.replace(
        Traffic(**dict(zip(counts, totals, strict=True))),
        row_bytes_between=(read + write + relay).tolist(),
        bytes_served=(read.sum(axis=1) + write.sum(axis=0)).tolist(),
        gradient_bytes=int(gradients.sum()),
        route_bytes=int(routes.sum()),
    )


def combined_trace(team: Team, mine: Trace, origin_ns: int) -> Trace:
    """On worker 0's clock. `origin_ns` is when this worker's spans count from, on its own."""
    spans, waits = mine
    origins = np.concatenate(team.gather(np.array([origin_ns + team.clock_offset()])))
    counts = np.concatenate(team.gather(np.array([len(spans)])))
    earlier, delay = counts[: team.rank].sum(), origins[team.rank] - origins.min()
    spans = spans.assign(worker=team.rank, span=spans["span"] + earlier)
    spans[["start_ns", "end_ns"]] += delay

    def stacked(frame: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
        arrays = {name: np.asarray(frame[name], kind) for name, kind in columns.items()}
        return pd.DataFrame({name: np.concatenate(team.gather(array)) for name, array in arrays.items()})

    return stacked(spans, SPAN_COLUMNS).astype(SPAN_COLUMNS), stacked(waits + earlier, WAIT_COLUMNS)
