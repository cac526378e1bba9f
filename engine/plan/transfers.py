"""Lists the rows that a worker must get from their holders, and those that it must give their owners.

A worker reads from its *inbox*, a table of a row of zeros, then its cache, then a row for each of a batch's.
The plan knows each row's last event, so it knows whether a cached copy is current without asking anyone.
"""

from typing import NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.jit import entry, inner
from engine.plan.partition import Owners
from engine.plan.parts import Memory
from engine.plan.request import PlanRequest

ROUTE, EARLIEST, PEER, HERE, THERE = range(COLUMNS := 5)
"""A transfer's columns: the route that needs it, the first that may carry it, and its row at either end."""
ZEROS, CACHE = 0, 1
"""Where those begin in the inbox."""


class Cache(NamedTuple):
    """What each slot holds. Key k may lie only in slot k mod their number."""

    key: np.ndarray
    version: np.ndarray
    used: np.ndarray
    """The last route of the pass that read or filled it."""


class Turn(NamedTuple):
    """A plan buffer. Each step has a route for every chunk of `read`, then `relay`'s and `write`'s."""

    first_step: int
    chunks: int
    first_read: int
    reads_end: int
    first_write: int
    writes_end: int
    """A segment takes only these steps' reads, and these steps' relays and writes."""


@entry(_nrt=False)
def list_transfers(
    out: np.ndarray,
    memory: Memory,
    rows: np.ndarray,
    request: PlanRequest,
    turn: Turn,
    owners: Owners,
    cache: Cache,
) -> int:
    """Fill `out` in order of route, and count them. The plan's memory part then names the inbox's rows."""
    count, routes, units = 0, turn.chunks + 2, request.units
    for at in range(len(rows)):
        step = turn.first_step + at
        for chunk in range(turn.chunks if turn.first_read <= step < turn.reads_end else 0):
            start, stop = rows[at] * chunk // turn.chunks, rows[at] * (chunk + 1) // turn.chunks
            for i in range(start * units, stop * units):
                count += _list_read(
                    out[count], memory, at, i, step * routes + chunk, request, turn, owners, cache
                )
        if turn.first_write <= step < turn.writes_end:
            count += _list_relays(
                out[count:], memory.relay[at, : rows[at] * units], (at + 1) * routes - 2, request, cache
            )
            count += _list_writes(out[count:], memory, at, request, turn, owners, cache)
    return count


@inner(forceinline=True)
def _list_read(
    out: np.ndarray,
    memory: Memory,
    at: int,
    i: int,
    route: int,
    request: PlanRequest,
    turn: Turn,
    owners: Owners,
    cache: Cache,
) -> int:
    key, version, slots, routes = memory.read[at, i], memory.version[at, i], len(cache.key), turn.chunks + 2
    if key == NONE:
        return 0
    if slots and version == NONE:
        memory.read[at, i] = ZEROS
        return 0
    place, earliest = CACHE + slots + i, route
    if slots:
        slot = key % slots
        if cache.key[slot] == key and cache.version[slot] == version:
            memory.read[at, i], cache.used[slot] = CACHE + slot, route
            return 0
        if cache.used[slot] < route:  # or this very chunk needs what is there
            ready = max(_first_step_to_read(request, version), turn.first_step, turn.first_read)
            place, earliest = CACHE + slot, min(route, max(ready * routes, cache.used[slot] + 1))
            cache.key[slot], cache.version[slot], cache.used[slot] = key, version, route
    memory.read[at, i], first = place, turn.first_step * routes
    out[ROUTE], out[EARLIEST], out[HERE] = route - first, earliest - first, place
    out[PEER], out[THERE] = _locate(owners, key, request.units)
    return 1


@inner(forceinline=True)
def _first_step_to_read(request: PlanRequest, event: int) -> int:
    """The first whose `read` finds in the owner's table what an event wrote."""
    batch = (event - request.start) // request.batch_size
    return (batch + 1 + request.forwarded_batches + request.stale_batches) * request.rounds


@inner()
def _list_relays(out: np.ndarray, relay: np.ndarray, route: int, request: PlanRequest, cache: Cache) -> int:
    count, ring = 0, 2 * request.local_batch * request.slots
    for i in range(len(relay)):
        if relay[i] != NONE:
            out[count, PEER], out[count, THERE] = divmod(relay[i], ring)
            out[count, HERE] = relay[i] = CACHE + len(cache.key) + i
            out[count, ROUTE] = out[count, EARLIEST] = route
            count += 1
    return count


@inner()
def _list_writes(
    out: np.ndarray, memory: Memory, at: int, request: PlanRequest, turn: Turn, owners: Owners, cache: Cache
) -> int:
    """The writer caches a row too, unless reads run ahead, and so might come before that or after."""
    write, step, routes, count = memory.write[at], turn.first_step + at, turn.chunks + 2, 0
    keeps = len(cache.key) > 0 and request.forwarded_batches + request.stale_batches == 0
    begin = request.start + step // request.rounds * request.batch_size + request.worker * request.local_batch
    route = (step + 1) * routes - 1
    for i in range(len(write)):
        key, write[i] = write[i], NONE
        if key == NONE:
            continue
        out[count, ROUTE] = out[count, EARLIEST] = (at + 1) * routes - 1
        out[count, PEER], out[count, THERE] = _locate(owners, key, request.units)
        out[count, HERE] = i
        count += 1
        slot = key % max(1, len(cache.key))
        if keeps and cache.used[slot] < route:
            end = memory.write_source[at, i] if request.units > 1 else i
            cache.key[slot], cache.version[slot], cache.used[slot] = key, begin + end // 2, route
            write[i] = CACHE + slot
    return count


@inner(forceinline=True)
def _locate(owners: Owners, key: int, units: int) -> tuple[int, int]:
    node = key // units if units > 1 else key
    return owners.worker[node], owners.local[node] * units + key - node * units


@entry(_nrt=False)
def count_transfers(counts: np.ndarray, transfers: np.ndarray) -> None:
    """Add to counts[earliest route, route, peer]."""
    for one in transfers:
        counts[one[EARLIEST], one[ROUTE], one[PEER]] += 1
