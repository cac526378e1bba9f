"""A pass to be planned, and where each of its batches and writes lies."""

from typing import NamedTuple

from engine.plan.jit import inner


class Job(NamedTuple):
    """A pass over the events from `start` to `stop`, and how its strategy wants them planned."""

    start: int
    stop: int
    batch_size: int
    share: int
    worker: int
    """Each worker takes the next `share` events of a batch."""
    neighbours: int
    mailboxes: bool
    seed: int
    epoch: int
    dropout: float
    dedup: bool
    stage_features: bool
    forwarded_batches: int
    stale_batches: int
    slots: int


class Bounds(NamedTuple):
    """The events that matter to one worker's plan of a batch."""

    begin: int
    end: int  # of its share, which may be empty
    batch_begin: int
    batch_end: int
    seen: int  # memory reflects the events before this
    in_flight: int  # the writes of those from this on are forwarded


@inner(forceinline=True)
def bounds(job: Job, batch: int) -> Bounds:
    first = job.start + batch * job.batch_size
    last = min(first + job.batch_size, job.stop)
    begin = min(first + job.worker * job.share, last)
    seen = max(job.start, first - job.stale_batches * job.batch_size)
    in_flight = max(job.start, first - job.forwarded_batches * job.batch_size)
    return Bounds(begin, min(begin + job.share, last), first, last, seen, in_flight)


@inner(forceinline=True)
def ring_place(job: Job, event: int, side: int) -> int:
    """Where the row that one end of an event writes is, in all the workers' rings of outputs, end to end."""
    batch, offset = (event - job.start) // job.batch_size, (event - job.start) % job.batch_size
    return 2 * ((offset // job.share * job.slots + batch % job.slots) * job.share + offset % job.share) + side
