"""What became of the rows that a run's batches asked for."""

from typing import NamedTuple

from engine.profile.run import Run


class Redundancy(NamedTuple):
    """Means over the steps and the workers. The first three add up to the rows requested."""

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
    # APAN reads and forwards a row slot by slot, so those two counts give only its shares.
    forwarded = (
        traffic.rows_updated * traffic.rows_forwarded / (traffic.rows_read + traffic.rows_forwarded or 1)
    )
    totals = (traffic.rows_updated - forwarded, forwarded, removed, traffic.bytes_moved / 1e6)
    return Redundancy(*(total / run.steps / run.config.workers for total in totals))
