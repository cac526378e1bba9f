"""What became of the rows that a run's batches asked for."""

from typing import NamedTuple

from engine.trace.run import Run


class Redundancy(NamedTuple):
    """Means over the steps. The first three add up to the rows requested."""

    read: float
    forwarded: float
    removed: float
    megabytes: float

    @property
    def requested(self) -> float:
        return self.read + self.forwarded + self.removed


def redundancy(run: Run) -> Redundancy:
    traffic = run.traffic
    removed = traffic.rows_requested - traffic.rows_updated
    totals = (traffic.rows_read, traffic.rows_forwarded, removed, traffic.bytes_moved / 1e6)
    return Redundancy(*(total / run.steps for total in totals))
