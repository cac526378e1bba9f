"""Makes one account and one timeline of a pass out of each worker's."""

import dataclasses

import numpy as np
import pandas as pd

from engine.distributed.process_group import ProcessGroup
from engine.profile.run import SPAN_COLUMNS, WAIT_COLUMNS, Traffic

Trace = tuple[pd.DataFrame, pd.DataFrame]
"""Spans, and their waits."""


def combine_traffic(group: ProcessGroup, mine: Traffic) -> Traffic:
    counts = {name: value for name, value in vars(mine).items() if isinstance(value, int)}
    totals = np.sum(group.all_gather(np.array(list(counts.values()))), axis=0).tolist()
    sent = np.stack([group.sent[stage] for stage in ("read", "write", "relay", "sync", "plan")])
    read, write, relay, gradients, routes = np.stack(group.all_gather(sent), axis=1)  # each [from, to]
    return dataclasses.replace(
        Traffic(**dict(zip(counts, totals, strict=True))),
        row_bytes_between=(read + write + relay).tolist(),
        bytes_served=(read.sum(axis=1) + write.sum(axis=0)).tolist(),
        gradient_bytes=int(gradients.sum()),
        route_bytes=int(routes.sum()),
    )


def combine_trace(group: ProcessGroup, mine: Trace, origin_ns: int) -> Trace:
    """On worker 0's clock. `origin_ns` is when this worker's spans count from, on its own."""
    spans, waits = mine
    origins = np.concatenate(group.all_gather(np.array([origin_ns + group.clock_offset()])))
    counts = np.concatenate(group.all_gather(np.array([len(spans)])))
    earlier, delay = counts[: group.rank].sum(), origins[group.rank] - origins.min()
    spans = spans.assign(worker=group.rank, span=spans["span"] + earlier)
    spans[["start_ns", "end_ns"]] += delay

    def stacked(frame: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
        arrays = {name: np.asarray(frame[name], kind) for name, kind in columns.items()}
        return pd.DataFrame({name: np.concatenate(group.all_gather(array)) for name, array in arrays.items()})

    return stacked(spans, SPAN_COLUMNS).astype(SPAN_COLUMNS), stacked(waits + earlier, WAIT_COLUMNS)
