"""Each node's events in time order: the index that answers "what came before?"."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.graphs.events import EventGraph
from engine.plan.buffer import NONE
from engine.plan.hints import choose, prefetch_at
from engine.plan.jit import entry, inner
from engine.util.resources import usable_cores

AHEAD = 12
"""How many turns of a loop it takes for memory to arrive. On a large graph, planning mostly waits for it."""
SEARCHES = 32
"""How many binary searches go in step, so that their waits for memory overlap."""
_SAMPLED_AGES = 2048
_EVENTS_A_THREAD, _EVENTS_AT_ONCE = 2**22, 512


class History(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    elapsed: np.ndarray
    first_at_time: np.ndarray
    """For each event, the first one with the same time. All before that one are strictly earlier."""
    offsets: np.ndarray
    """Node n's entries in the next two arrays are offsets[n] to offsets[n + 1]."""
    events: np.ndarray
    peers: np.ndarray


def build_history(graph: EventGraph) -> History:
    src, dst = (np.require(ends, np.int32, ["C", "W"]) for ends in (graph.src, graph.dst))
    # A thread takes its own nodes through all the events, so that the waits for memory overlap.
    threads = min(usable_cores(), 1 + more) if (more := graph.events // _EVENTS_A_THREAD) else 1
    degrees, first_at_time = np.zeros(graph.nodes, np.int64), np.empty(graph.events, np.int32)
    with ThreadPoolExecutor(threads, thread_name_prefix="dgnn index") as pool:

        def list_entries(cursor: np.ndarray, entries: np.ndarray, work_before: np.ndarray) -> None:
            ends = np.searchsorted(work_before, np.arange(threads + 1) * work_before[-1] // threads).tolist()
            each = partial(_list_entries, src, dst, cursor, *entries)
            list((pool.map if threads > 1 else map)(each, ends, [*ends[1:-1], graph.nodes]))

        list_entries(degrees, np.empty((2, 0), np.int32), np.arange(graph.nodes + 1))
        offsets = np.concatenate([[0], np.cumsum(degrees)])
        _find_first_at_time(first_at_time, np.require(graph.times, requirements=["C", "W"]))
        list_entries(offsets[:-1].copy(), entries := np.empty((2, offsets[-1]), np.int32), offsets)
    return History(src, dst, graph.elapsed(), first_at_time, offsets, *entries)


def entries_where(offsets: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The node and the position of each marked entry, in lists that `offsets` divides among nodes."""
    places = np.flatnonzero(marked)
    return np.searchsorted(offsets, places, side="right") - 1, places


def typical_age(history: History, events: int) -> float | None:
    """Over the ends of the first events, the median time since the node's last. None if no node recurs."""
    sampled = np.arange(0, events, -(-events // _SAMPLED_AGES))
    nodes, sampled = np.concatenate([history.src[sampled], history.dst[sampled]]), np.tile(sampled, 2)
    ages = []
    for node, before in zip(nodes.tolist(), history.first_at_time[sampled], strict=True):
        own = history.events[history.offsets[node] : history.offsets[node + 1]]
        if earlier := own.searchsorted(before):
            ages.append(history.elapsed[before] - history.elapsed[own[earlier - 1]])
    return float(statistics.median_low(ages)) if ages else None


@entry()
def _list_entries(
    src: np.ndarray,
    dst: np.ndarray,
    cursor: np.ndarray,
    events: np.ndarray,
    peers: np.ndarray,
    low: int,
    high: int,
) -> None:
    """Those of the nodes from `low` to `high`. With no `events`, it only counts. A self-loop is one entry."""
    own = np.empty(2 * _EVENTS_AT_ONCE + 1, np.int64)
    for first in range(0, len(src), _EVENTS_AT_ONCE):
        count = 0
        for event in range(first, min(first + _EVENTS_AT_ONCE, len(src))):  # without a branch to mispredict
            source, destination = src[event], dst[event]
            own[count] = 2 * event
            count += (low <= source) & (source < high)
            own[count] = 2 * event + 1
            count += (low <= destination) & (destination < high) & (destination != source)
        for end in own[:count]:
            event, ends = end >> 1, (src[end >> 1], dst[end >> 1])
            node = ends[end & 1]
            if len(events):
                events[cursor[node]], peers[cursor[node]] = event, ends[1 - (end & 1)]
            cursor[node] += 1


@entry(_nrt=False)
def _find_first_at_time(out: np.ndarray, times: np.ndarray) -> None:
    first = 0
    for event in range(len(times)):
        out[event] = first = first if times[event] == times[first] else event


@inner()
def count_earlier(
    history: History, nodes: np.ndarray, events: np.ndarray, scratch: np.ndarray, needs_peers: bool
) -> None:
    """Replace each of the first `SEARCHES` events by the number of its node's entries that precede it.

    The searches go in step, so that their waits for memory overlap. `scratch` holds 3 × `SEARCHES` numbers.
    """
    offsets, entries, searches, longest = history.offsets, history.events, 0, 0
    places, lows, counts = scratch[:SEARCHES], scratch[SEARCHES:], scratch[2 * SEARCHES :]
    for at in range(min(SEARCHES, len(nodes))):
        _expect_searches(history, nodes, at, needs_peers)
        node = max(0, nodes[at])
        count = (offsets[node + 1] - offsets[node]) * (nodes[at] != NONE) * (events[at] > 0)
        places[searches], lows[searches], counts[searches] = at, offsets[node], count
        events[at] *= count > 0
        searches, longest = searches + (count > 0), max(longest, count)
    while longest > 1:
        for search in range(searches):
            event = events[np.uint64(places[search])]
            lows[search], counts[search] = _halve(entries, lows[search], counts[search], event)
        longest -= longest >> 1
    for search in range(searches):
        at, low = places[search], lows[search]
        events[at] = low + (entries[np.uint64(low)] < events[at]) - offsets[nodes[at]]
        if needs_peers:
            prefetch_at(history.peers, low)


@inner(forceinline=True)
def _expect_searches(history: History, nodes: np.ndarray, at: int, peers: bool) -> None:
    """Ask for the entries of a node of the next searches, and for the offsets of one later still."""
    if at + 2 * SEARCHES < len(nodes):
        prefetch_at(history.offsets, nodes[at + 2 * SEARCHES])
        node = max(0, nodes[at + SEARCHES])
        low, high = history.offsets[node], history.offsets[node + 1]
        for entry_ in (low, (low + high) // 2, high - 1):
            prefetch_at(history.events, entry_)
            if peers:
                prefetch_at(history.peers, entry_)


@inner(forceinline=True)
def end_before(events: np.ndarray, low: int, high: int, event: int) -> int:
    """Where the entries of events[low:high] that precede `event` end."""
    count = high - low
    while count > 1:
        low, count = _halve(events, low, count, event)
    return low + (events[np.uint64(low)] < event) if count == 1 else low


@inner(forceinline=True)
def _halve(events: np.ndarray, low: int, count: int, event: int) -> tuple[int, int]:
    middle = low + (count >> 1)
    is_earlier = events[np.uint64(middle)] < event  # unsigned, or Numba checks for wrapping
    return choose(is_earlier, middle, low), count - (count >> 1)
