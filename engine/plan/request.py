"""A pass to be planned, and where each of its batches and writes lies."""

from typing import NamedTuple

import numpy as np

from engine.plan.history import History
from engine.plan.jit import entry, inner


class PlanRequest(NamedTuple):
    """A pass over the events from `start` to `stop`, and how its strategy wants them planned."""

    start: int
    stop: int
    batch_size: int
    local_batch: int
    worker: int
    """Each worker takes the next `local_batch` events of a batch."""
    rounds: int
    """The steps that a batch takes, each with other candidates. Only ranking takes more than one."""
    roots: int
    destinations: int
    """Of an event, that are embedded."""
    own_source: bool
    neighbours: int
    layers: int
    units: int
    seed: int
    epoch: int
    candidates: np.ndarray
    """For the steps being planned, `batch_size` rows each, in the sampler's columns."""
    first_step: int
    stop_step: int
    dropout: float
    dedup: bool
    stage_features: bool
    forwarded_batches: int
    stale_batches: int
    slots: int
    last_seen: int
    """Memory reflects no event from this one on."""


class Scratch(NamedTuple):
    """One thread's, or with a row for each thread."""

    table: np.ndarray  # for the largest that `new_table` makes, or for dropout's draws
    events: np.ndarray  # one for each target or row
    times: np.ndarray  # of each target, as an event that has it
    searches: np.ndarray


class Bounds(NamedTuple):
    """The events that matter to one worker's plan of a batch."""

    begin: int
    end: int  # of its local batch, which may be empty
    batch_begin: int
    batch_end: int
    seen: int  # memory reflects the events before this
    in_flight: int  # the writes of those from this on are forwarded
    held: int  # those from this on have the time at which the next batch starts, so it must not see them
    first_candidate: int  # the row of `candidates` that is `begin`'s


@inner(forceinline=True)
def own_scratch(scratches: Scratch, share: int) -> Scratch:
    return Scratch(
        scratches.table[share], scratches.events[share], scratches.times[share], scratches.searches[share]
    )


@inner(forceinline=True)
def own_steps(request: PlanRequest, share: int, shares: int) -> range:
    return range(request.first_step + share, request.stop_step, shares)


@inner(forceinline=True)
def bounds(history: History, request: PlanRequest, step: int) -> Bounds:
    first = request.start + step // request.rounds * request.batch_size
    last = min(first + request.batch_size, request.stop)
    begin = min(first + request.worker * request.local_batch, last)
    unseen = min(max(request.start, first - request.stale_batches * request.batch_size), request.last_seen)
    in_flight = max(request.start, first - request.forwarded_batches * request.batch_size)
    held = history.first_at_time[last] if last < len(history.src) else last
    end = min(begin + request.local_batch, last)
    candidate = (step - request.first_step) * request.batch_size + begin - first
    return Bounds(begin, end, first, last, history.first_at_time[unseen], in_flight, held, candidate)


@entry(_nrt=False)
def seen_by(history: History, request: PlanRequest, step: int) -> int:
    return bounds(history, request, step).seen


@inner(forceinline=True)
def source_column(request: PlanRequest, candidate: int) -> int:
    """Among the roots' columns, that of a candidate's source."""
    return 1 + request.destinations if request.own_source and candidate else 0


@inner(forceinline=True)
def ring_place(request: PlanRequest, event: int, side: int) -> int:
    """Where the row that one end of an event writes is, in all the workers' rings of outputs, end to end."""
    size, local = request.batch_size, request.local_batch
    batch, offset = (event - request.start) // size, (event - request.start) % size
    return 2 * ((offset // local * request.slots + batch % request.slots) * local + offset % local) + side
