"""Each node's events in time order: the index that answers "what came before?"."""

import statistics
from typing import NamedTuple

import numpy as np

from engine.graphs.events import EventGraph
from engine.plan.jit import entry, inner
from engine.plan.prefetch import prefetch_at

AHEAD = 12
"""How many turns of a loop it takes for memory to arrive. On a large graph, planning mostly waits for it."""
_SAMPLED_AGES = 2048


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
    others = dst[src != dst]  # a self-loop is one entry
    degrees = np.bincount(src, minlength=graph.nodes) + np.bincount(others, minlength=graph.nodes)
    offsets = np.concatenate([[0], np.cumsum(degrees)]).astype(np.int64)
    events, peers = np.empty((2, offsets[-1]), np.int32)
    _fill_entries(src, dst, offsets[:-1].copy(), events, peers)
    return History(
        src=src,
        dst=dst,
        elapsed=graph.elapsed(),
        first_at_time=np.searchsorted(graph.times, graph.times).astype(np.int32),
        offsets=offsets,
        events=events,
        peers=peers,
    )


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
def _fill_entries(
    src: np.ndarray, dst: np.ndarray, cursor: np.ndarray, events: np.ndarray, peers: np.ndarray
) -> None:
    for event in range(len(src)):
        node, peer = src[event], dst[event]
        for _ in range(1 if node == peer else 2):
            events[cursor[node]] = event
            peers[cursor[node]] = peer
            cursor[node] += 1
            node, peer = peer, node


@inner(forceinline=True)
def expect_searches(history: History, nodes: np.ndarray, at: int, peers: bool) -> None:
    """While nodes[at] is searched, ask for a later node's entries, and for the offsets of one later still."""
    if at + 2 * AHEAD < len(nodes):
        prefetch_at(history.offsets, nodes[at + 2 * AHEAD])
        node = max(0, nodes[at + AHEAD])
        low, high = history.offsets[node], history.offsets[node + 1]
        for entry_ in (low, (low + high) // 2, high - 1):
            prefetch_at(history.events, entry_)
            if peers:
                prefetch_at(history.peers, entry_)


@inner(forceinline=True)
def end_before(events: np.ndarray, low: int, high: int, event: int) -> int:
    """Where the entries of events[low:high] that precede `event` end."""
    count = high - low
    while count > 1:  # without a branch, which would be mispredicted half the time
        half = count >> 1
        low += half * (events[low + half - 1] < event)
        count -= half
    return low + 1 if count == 1 and events[low] < event else low
