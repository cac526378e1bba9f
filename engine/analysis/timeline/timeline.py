"""Spans on lanes, and what each waited for. Our own runs and anyone's trace both become one of these."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

NONE = -1
"""In an array of spans' positions: no span."""

# The causes that are no span. They are keys of `dgnn explain --json`.
LAUNCHING = "host launching"
START_AND_DRAIN = "start and drain"
FULL_PIPELINE = "full pipeline"
PREVIOUS_GRAPH = "previous CUDA graph"
SLOWER_WORKER = "slower worker"

Result = TypeVar("Result")


class Wait(IntEnum):
    ORDER = 0
    """For the span before it on its lane."""
    EVENT = 1
    """For another lane's result."""
    BUFFER = 2
    """For room in a pipeline, or in the GPU's queue."""
    GRAPH = 3
    """For the CUDA graph before."""
    LAUNCH = 4
    """Of a GPU, for the host to ask."""
    SYNC = 5
    """Of the host, for a GPU."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Timeline:
    """A span's *position* indexes `cause` to `collective`. Times are in ns, from 0 to `wall`."""

    causes: list[str]
    lanes: list[tuple[int, str]]
    """Each has a worker and a name. Its spans follow one another."""
    cause: np.ndarray
    lane: np.ndarray
    start: np.ndarray
    end: np.ndarray
    collective: np.ndarray
    """Those that share a number all wait for the last of them to start. `NONE` for the rest."""
    wall: int

    waiting: np.ndarray
    awaited: np.ndarray
    kinds: np.ndarray
    inferred: np.ndarray
    """These four list every other wait but those of order. An inferred one was not recorded, but fits."""

    @functools.cached_property
    def previous(self) -> np.ndarray:
        """The span before each on its lane."""
        order = np.lexsort((self.start, self.lane))
        same = self.lane[order[1:]] == self.lane[order[:-1]]
        previous = np.full(len(order), NONE)
        previous[order[1:][same]] = order[:-1][same]
        return previous

    @functools.cached_property
    def blocker(self) -> np.ndarray:
        """Of all that each waited for, `previous` included, the span that ended last."""
        followers = np.flatnonzero(self.previous != NONE)
        waiting = np.concatenate([self.waiting, followers])
        return latest(
            waiting, np.concatenate([self.awaited, self.previous[followers]]), self.end, len(self.end)
        )

    @functools.cached_property
    def kind(self) -> np.ndarray:
        """Of each one's wait for its `blocker`."""
        kind, decisive = np.full(len(self.end), Wait.ORDER), self.awaited == self.blocker[self.waiting]
        kind[self.waiting[decisive]] = self.kinds[decisive]
        return kind

    @functools.cached_property
    def straggler(self) -> np.ndarray:
        """For each span, the one of its collective that began last; or itself, if it waited for no other."""
        straggler, shared = np.arange(len(self.start)), np.flatnonzero(self.collective != NONE)
        group = self.collective[shared]
        last = latest(group, shared, self.start, group.max(initial=0) + 1)[group]
        # A span that had ended by then had no need of that worker.
        waited = (self.start[shared] < self.start[last]) & (self.start[last] <= self.end[shared])
        straggler[shared[waited]] = last[waited]
        return straggler


def per_timeline(compute: Callable[[Timeline], Result]) -> Callable[[Timeline], Result]:
    """Keep the result while the timeline lives. It must not refer to the timeline."""
    kept: WeakKeyDictionary[Timeline, Result] = WeakKeyDictionary()

    @functools.wraps(compute)
    def cached(timeline: Timeline) -> Result:
        if timeline not in kept:
            kept[timeline] = compute(timeline)
        return kept[timeline]

    return cached


def latest(group: np.ndarray, members: np.ndarray, times: np.ndarray, groups: int) -> np.ndarray:
    """Each group's member with the latest time, or `NONE`. Of equals, the one listed last."""
    best = np.full(groups, np.iinfo(np.int64).min)
    np.maximum.at(best, group, times[members])
    found, wins = np.full(groups, NONE), times[members] == best[group]
    found[group[wins]] = members[wins]
    return found
