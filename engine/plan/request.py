"""A pass to be planned, and where each of its batches and writes lies."""

from typing import NamedTuple

import numpy as np

from engine.plan.history import History
from engine.plan.jit import inner


class PlanRequest(NamedTuple):
    """A pass over the events from `start` to `stop`, and how its strategy wants them planned."""

    start: int
    stop: int
    batch_size: int
    local_batch: int
    worker: int
    """Each worker takes the next `local_batch` events of a batch."""
    neighbours: int
    mailboxes: bool
    seed: int
    epoch: int
    candidates: np.ndarray
    """[events, K], for the batches being planned."""
    first_candidate: int
    """The event of their first row."""
    dropout: float
    dedup: bool
    stage_features: bool
    forwarded_batches: int
    stale_batches: int
    slots: int
    last_seen: int
    """Memory reflects no event from this one on."""


class Bounds(NamedTuple):
    """The events that matter to one worker's plan of a batch."""

    begin: int
    end: int  # of its local batch, which may be empty
    batch_begin: int
    batch_end: int
    seen: int  # memory reflects the events before this
    in_flight: int  # the writes of those from this on are forwarded
    held: int  # those from this on have the time at which the next batch starts, so it must not see them


@inner(forceinline=True)
def bounds(history: History, request: PlanRequest, batch: int) -> Bounds:
    first = request.start + batch * request.batch_size
    last = min(first + request.batch_size, request.stop)
    begin = min(first + request.worker * request.local_batch, last)
    unseen = min(max(request.start, first - request.stale_batches * request.batch_size), request.last_seen)
    in_flight = max(request.start, first - request.forwarded_batches * request.batch_size)
    held = history.first_at_time[last] if last < len(history.src) else last
    end = min(begin + request.local_batch, last)
    return Bounds(begin, end, first, last, history.first_at_time[unseen], in_flight, held)


@inner(forceinline=True)
def ring_place(request: PlanRequest, event: int, side: int) -> int:
    """Where the row that one end of an event writes is, in all the workers' rings of outputs, end to end."""
    size, local = request.batch_size, request.local_batch
    batch, offset = (event - request.start) // size, (event - request.start) % size
    return 2 * ((offset // local * request.slots + batch % request.slots) * local + offset % local) + side
