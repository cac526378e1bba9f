"""The earlier events that later plans may still need, chained by node so that it can grow.

A `History` must be built anew for each further event. So plans are made on a small graph, of the new events
and their *context* in this log. An *entry* is one end of an event, and its number is 2 × event + side.
"""

from typing import Any, NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.jit import entry
from engine.util.columns import Columns, distinct

_NO_HORIZON = 2**31


class Reach(NamedTuple):
    """How far back a model's plans look from a root."""

    own: int
    """Of its own latest events."""
    neighbours: int
    hops: int
    of_neighbours: int
    """The latest events of each neighbour, whatever its time, which its memory's update takes."""


class EventLog:
    """Its columns include `ends`, and `tie`, which is the same for events of one time."""

    def __init__(self, columns: dict[str, np.ndarray], nodes: int) -> None:
        self._hold(columns, nodes)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name][: self.events]

    def _hold(self, columns: dict[str, np.ndarray], nodes: int) -> None:
        self.columns, self.events = Columns(columns), len(columns["ends"])
        self._links = Columns({name: np.zeros((0, 2), np.int32) for name in ("previous", "earlier")})
        self._nodes = Columns(after_latest=np.zeros(0, np.int32))
        self.reserve_nodes(nodes)
        self._link(0)

    def reserve_nodes(self, nodes: int) -> None:
        self._nodes.reserve(nodes)

    def append(self, columns: dict[str, np.ndarray]) -> None:
        """A column that is left out is 0."""
        first, self.events = self.events, self.events + len(columns["ends"])
        self.columns.reserve(self.events)
        self.columns.put(slice(first, self.events), columns)
        self._link(first)

    def keep(self, events: np.ndarray) -> None:
        self._hold(self.columns.take(events), self._nodes.capacity)

    def context(self, roots: np.ndarray, horizon: int, reach: Reach) -> np.ndarray:
        """The events that those nodes need as roots, at any time from the event `horizon`'s on."""
        ends, earlier = self["ends"].ravel(), self._links["earlier"].ravel()
        found, peers = [self._latest(roots, horizon, reach.own)], [roots[:0]]
        for hop in range(reach.hops):
            if hop:  # a neighbour is embedded at its own event's time
                starts = distinct(earlier[found[-1] ^ 1])
                found.append(_walk(self._previous, starts, _NO_HORIZON, reach.neighbours))
            else:
                found.append(self._latest(roots, horizon, reach.neighbours))
            peers.append(ends[found[-1] ^ 1])
        found.append(self._latest(distinct(*peers), horizon, reach.of_neighbours))
        return np.concatenate(found) >> 1

    def last_of_pairs(self, sources: np.ndarray, destinations: np.ndarray, horizon: int) -> np.ndarray:
        """Between any of the first and any of the second, the last event before `horizon` each way."""
        met_by = np.zeros((self._nodes.capacity, 2), np.int32)
        met_by[destinations] = NONE
        starts = self._nodes["after_latest"][sources] - 1
        return _last_of_pairs(self._previous, self["ends"].ravel(), starts, horizon, met_by)

    @property
    def _previous(self) -> np.ndarray:
        return self._links["previous"].ravel()

    def _latest(self, nodes: np.ndarray, horizon: int, count: int) -> np.ndarray:
        return _walk(self._previous, self._nodes["after_latest"][nodes] - 1, horizon, count)

    def _link(self, first: int) -> None:
        self._links.reserve(self.events)
        links = (self._previous, self._links["earlier"].ravel(), self._nodes["after_latest"])
        _chain(*links, self["ends"].ravel(), self["tie"], first)


@entry(_nrt=False)
def _chain(
    previous: np.ndarray,
    earlier: np.ndarray,
    after_latest: np.ndarray,
    ends: np.ndarray,
    tie: np.ndarray,
    first: int,
) -> None:
    """Point each entry at its node's last, and at its last of an earlier time. A self-loop is one entry."""
    for at in range(2 * first, len(ends)):
        if at & 1 and ends[at] == ends[at - 1]:
            earlier[at] = earlier[at - 1]
            continue
        last = previous[at] = after_latest[ends[at]] - 1
        earlier[at] = earlier[last] if last != NONE and tie[last >> 1] == tie[at >> 1] else last
        after_latest[ends[at]] = at + 1


@entry()
def _walk(previous: np.ndarray, starts: np.ndarray, horizon: int, count: int) -> Any:
    """From each start back, until `count` entries are before the horizon."""
    found = []
    for start in starts:
        at, left = start, count
        while at != NONE and left:
            found.append(at)
            left -= (at >> 1) < horizon
            at = previous[at]
    return np.array(found, np.int32)


@entry()
def _last_of_pairs(
    previous: np.ndarray, ends: np.ndarray, starts: np.ndarray, horizon: int, met_by: np.ndarray
) -> Any:
    """met_by[peer, side] is 0 for a peer that is not wanted, and otherwise tells which start met it last."""
    found = []
    for number in range(len(starts)):
        at = starts[number]
        while at != NONE:
            met = met_by[ends[at ^ 1], at & 1]
            if (at >> 1) < horizon and met and met != number + 1:
                met_by[ends[at ^ 1], at & 1] = number + 1
                found.append(at >> 1)
            at = previous[at]
    return np.array(found, np.int32)
