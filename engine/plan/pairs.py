"""Each pair's events in time order: the index that answers "have these two met?"."""

from typing import NamedTuple

import numpy as np

from engine.plan.history import History, end_before
from engine.plan.jit import inner


class PairIndex(NamedTuple):
    """Pairs are directed. It grows with those that occur."""

    offsets: np.ndarray
    """Source n's pairs are offsets[n] to offsets[n + 1]."""
    destinations: np.ndarray
    """Of each pair, ascending for each source."""
    starts: np.ndarray
    """Pair p's entries in `events` are starts[p] to starts[p + 1]."""
    events: np.ndarray

    def first_events(self) -> np.ndarray:
        return self.events[self.starts[:-1]]


def index_pairs(history: History) -> PairIndex:
    keys = history.src.astype(np.int64) << 32 | history.dst
    events = np.argsort(keys, kind="stable").astype(np.int32)
    starts = np.flatnonzero(np.diff(keys[events], prepend=-1))
    offsets = np.searchsorted(history.src[events[starts]], np.arange(len(history.offsets)))
    return PairIndex(offsets, history.dst[events[starts]], np.append(starts, len(events)), events)


@inner(forceinline=True)
def pair_before(index: PairIndex, source: int, destination: int, before: int) -> tuple[int, int]:
    """Where in `index.events` a pair's events before that one are."""
    stop = index.offsets[source + 1]
    pair = end_before(index.destinations, index.offsets[source], stop, destination)
    if pair == stop or index.destinations[pair] != destination:
        return 0, 0
    return index.starts[pair], end_before(index.events, index.starts[pair], index.starts[pair + 1], before)
