"""The counts and ages of a pair and of its two ends, from the events strictly before the one being scored.

They need no weights, so unlike memory they need not lag by a batch.
"""

from typing import NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.history import SEARCHES, History, count_earlier, end_before
from engine.plan.jit import entry, inner
from engine.plan.pairs import PairIndex, pair_before
from engine.plan.request import PlanRequest, Scratch, bounds, own_scratch, own_steps
from engine.plan.team import teamwork

_OF_AN_END, _OF_THE_PAIR = 6, 8
FEATURES = 2 * _OF_AN_END + _OF_THE_PAIR
NEVER = 1e8
"""The age, in time scales or in events, of what has not happened. No time is given as longer."""
YES = 15.0
"""A flag, at a size that its logarithm can show."""
RECENT = 16


class Numbering(NamedTuple):
    """Where a graph is an excerpt: how many of the whole history's events precede each of its own.

    That is among all events, among those of each entry's node, and among those of each pair. Where these are
    empty, nothing has been left out.
    """

    of_events: np.ndarray = np.empty(0, np.int64)
    of_entries: np.ndarray = np.empty(0, np.int32)
    of_pairs: np.ndarray = np.empty(0, np.int32)


class PairHistory(NamedTuple):
    pairs: PairIndex
    variety: np.ndarray
    """For each of the history's entries, the distinct peers among its node's `RECENT` latest."""
    time_scale: float
    lag: int
    """Events become known in blocks of this many."""
    numbering: Numbering = Numbering()


@entry(_nrt=False)
def continue_ranks(ranks: np.ndarray, offsets: np.ndarray) -> None:
    """In each list, a rank that is NONE follows the one before it."""
    for at in range(len(offsets) - 1):
        for listed in range(offsets[at], offsets[at + 1]):
            if ranks[listed] == NONE:
                ranks[listed] = ranks[listed - 1] + 1 if listed > offsets[at] else 0


@entry()
def count_variety(history: History) -> np.ndarray:
    peers, variety = history.peers, np.zeros(len(history.peers), np.int8)
    times_met = np.zeros(len(history.offsets), np.int8)
    for node in range(len(history.offsets) - 1):
        low, high, distinct = history.offsets[node], history.offsets[node + 1], 0
        for listed in range(low, high):
            if listed - RECENT >= low:
                times_met[peers[listed - RECENT]] -= 1
                distinct -= times_met[peers[listed - RECENT]] == 0
            distinct += times_met[peers[listed]] == 0
            times_met[peers[listed]] += 1
            variety[listed] = distinct
        for listed in range(max(low, high - RECENT), high):
            times_met[peers[listed]] = 0
    return variety


@teamwork
def plan_pair_history(
    share: int,
    shares: int,
    history: History,
    known: PairHistory,
    request: PlanRequest,
    described: np.ndarray,
    scratches: Scratch,
) -> None:
    """A pair's numbers are its source's, its destination's, and then its own. The scorer takes logarithms."""
    scratch = own_scratch(scratches, share)
    earlier = scratch.events[:SEARCHES]
    for step in own_steps(request, share, shares):
        edges, out = bounds(history, request, step), described[step % len(described)]
        out[:] = 0
        for i in range(edges.end - edges.begin):
            candidates, first = (
                request.candidates[edges.first_candidate + i],
                history.first_at_time[edges.begin + i],
            )
            before, now = (
                history.first_at_time[first - _number(known, first) % known.lag],
                history.elapsed[first],
            )
            source = history.src[edges.begin + i]
            of_source = _find_earlier(history, source, before)
            _describe_end(history, known, source, *of_source, before, now, out[0, i])
            for k in range(len(out)):
                if not k % SEARCHES:
                    earlier[:] = before
                    count_earlier(history, candidates[k : len(out)], earlier, scratch.searches, False)
                destination, numbers = candidates[k], out[k, i]
                if destination == NONE:
                    continue
                if k and request.own_source:
                    source = candidates[-1]
                    of_source = _find_earlier(history, source, before)
                    _describe_end(history, known, source, *of_source, before, now, numbers)
                else:
                    for feature in range(_OF_AN_END):
                        numbers[feature] = out[0, i, feature]
                low = history.offsets[destination]
                high = low + earlier[k % SEARCHES]
                _describe_end(history, known, destination, low, high, before, now, numbers[_OF_AN_END:])
                own = numbers[2 * _OF_AN_END :]
                last = max(
                    _describe_direction(history, known, source, destination, before, now, own),
                    _describe_direction(history, known, destination, source, before, now, own[2:]),
                )
                own[4] = own[5] = own[6] = NEVER
                if last != NONE:  # the events since then: all, and those of either end
                    own[4] = _number(known, before) - _number(known, last)
                    own[5] = _count_since(history, known, *of_source, last)
                    own[6] = _count_since(history, known, low, high, last)
                own[7] = YES * (source == destination)


@inner(forceinline=True)
def _find_earlier(history: History, node: int, before: int) -> tuple[int, int]:
    low = history.offsets[node]
    return low, end_before(history.events, low, history.offsets[node + 1], before)


@inner(forceinline=True)
def _describe_end(
    history: History,
    known: PairHistory,
    node: int,
    low: int,
    high: int,
    before: int,
    now: float,
    out: np.ndarray,
) -> None:
    """The history's entries from `low` to `high` are its earlier events."""
    out[0], out[1], out[2], number = (
        _count(known.numbering.of_entries, low, high),
        NEVER,
        NEVER,
        _number(known, before),
    )
    out[3] = number - _number(known, history.events[high - 4]) if high - low >= 4 else NEVER
    if high > low:
        last = history.events[high - 1]
        out[1], out[2] = _age(history, known, last, now), number - _number(known, last)
        out[4], out[5] = YES * (history.src[last] == node), known.variety[high - 1]


@inner(forceinline=True)
def _describe_direction(
    history: History,
    known: PairHistory,
    source: int,
    destination: int,
    before: int,
    now: float,
    out: np.ndarray,
) -> int:
    """Returns its last event."""
    low, high = pair_before(known.pairs, source, destination, before)
    last = known.pairs.events[high - 1] if high > low else NONE
    out[0] = _count(known.numbering.of_pairs, low, high)
    out[1] = NEVER if last == NONE else _age(history, known, last, now)
    return last


@inner(forceinline=True)
def _age(history: History, known: PairHistory, event: int, now: float) -> float:
    return min(NEVER, (now - history.elapsed[event]) / known.time_scale)


@inner(forceinline=True)
def _number(known: PairHistory, event: int) -> int:
    return known.numbering.of_events[event] if len(known.numbering.of_events) else event


@inner(forceinline=True)
def _count(ranks: np.ndarray, low: int, high: int) -> int:
    """The events that a list's entries from `low` to `high` stand for."""
    return ranks[high - 1] + 1 if len(ranks) and high > low else high - low


@inner(forceinline=True)
def _count_since(history: History, known: PairHistory, low: int, high: int, event: int) -> int:
    ranks = known.numbering.of_entries
    return _count(ranks, low, high) - _count(ranks, low, end_before(history.events, low, high, event + 1))
