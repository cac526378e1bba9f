"""The counts and ages of a pair and of its two ends, from the events strictly before the one being scored.

They need no weights, so unlike memory they need not lag by a batch.
"""

from typing import NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.history import History, end_before
from engine.plan.jit import entry, inner
from engine.plan.pairs import PairIndex, pair_before
from engine.plan.request import PlanRequest, Steps, bounds

_OF_AN_END, _OF_THE_PAIR = 6, 8
FEATURES = 2 * _OF_AN_END + _OF_THE_PAIR
NEVER = 1e8
"""The age, in time scales or in events, of what has not happened. No time is given as longer."""
YES = 15.0
"""A flag, at a size that its logarithm can show."""
RECENT = 16


class PairHistory(NamedTuple):
    pairs: PairIndex
    variety: np.ndarray
    """For each of the history's entries, the distinct peers among its node's `RECENT` latest."""
    time_scale: float
    lag: int
    """Events become known in blocks of this many."""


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


@entry(_nrt=False)
def mark_present(history: History, request: PlanRequest, present: np.ndarray, steps: Steps) -> None:
    for step in range(*steps):
        edges, out = bounds(history, request, step), present[step % len(present)]
        out[:] = 0
        for i in range(edges.end - edges.begin):
            for k in range(len(out)):
                out[k, i] = request.candidates[edges.first_candidate + i, k] != NONE


@entry(_nrt=False)
def plan_pair_history(
    history: History, known: PairHistory, request: PlanRequest, described: np.ndarray, steps: Steps
) -> None:
    """A pair's numbers are its source's, its destination's, and then its own. The scorer takes logarithms."""
    for step in range(*steps):
        edges, out = bounds(history, request, step), described[step % len(described)]
        out[:] = 0
        for i in range(edges.end - edges.begin):
            candidates, first = (
                request.candidates[edges.first_candidate + i],
                history.first_at_time[edges.begin + i],
            )
            before, now = history.first_at_time[first - first % known.lag], history.elapsed[first]
            source = history.src[edges.begin + i]
            of_source = _describe_end(history, known, source, before, now, out[0, i])
            for k in range(len(out)):
                destination, numbers = candidates[k], out[k, i]
                if destination == NONE:
                    continue
                if k and request.own_source:
                    source = candidates[-1]
                    of_source = _describe_end(history, known, source, before, now, numbers)
                else:
                    for feature in range(_OF_AN_END):
                        numbers[feature] = out[0, i, feature]
                of_destination = _describe_end(history, known, destination, before, now, numbers[_OF_AN_END:])
                own = numbers[2 * _OF_AN_END :]
                last = max(
                    _describe_direction(history, known, source, destination, before, now, own),
                    _describe_direction(history, known, destination, source, before, now, own[2:]),
                )
                own[4] = own[5] = own[6] = NEVER
                if last != NONE:  # the events since then: all, and those of either end
                    own[4] = before - last
                    own[5] = of_source[1] - end_before(history.events, *of_source, last + 1)
                    own[6] = of_destination[1] - end_before(history.events, *of_destination, last + 1)
                own[7] = YES * (source == destination)


@inner()
def _describe_end(
    history: History, known: PairHistory, node: int, before: int, now: float, out: np.ndarray
) -> tuple[int, int]:
    """Returns where in the history its earlier events are."""
    low = history.offsets[node]
    high = end_before(history.events, low, history.offsets[node + 1], before)
    out[0], out[1], out[2] = high - low, NEVER, NEVER
    out[3] = before - history.events[high - 4] if high - low >= 4 else NEVER
    if high > low:
        last = history.events[high - 1]
        out[1], out[2] = _age(history, known, last, now), before - last
        out[4], out[5] = YES * (history.src[last] == node), known.variety[high - 1]
    return low, high


@inner()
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
    out[0], out[1] = high - low, NEVER if last == NONE else _age(history, known, last, now)
    return last


@inner(forceinline=True)
def _age(history: History, known: PairHistory, event: int, now: float) -> float:
    return min(NEVER, (now - history.elapsed[event]) / known.time_scale)
