"""Works out when each of many spans starts, if it does so as soon as all that it waits for has ended."""

import functools
from typing import Any

import numpy as np

from engine.analysis.timeline.timeline import NONE

NEVER = -(2**62)
_WORTH_COMPILING = 30_000
"""Spans. Numba takes seconds to import and compile, which only a long trace repays."""


def play(
    waits: list[np.ndarray], origin: np.ndarray, duration: np.ndarray, group: np.ndarray, laps: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The last lap's starts and ends, from when the lap before ended; `None` if the waits form a circle.

    `waits` are the waiting, the awaited, the lag between them, and whether the awaited is of the lap before.
    A span that waits for nothing starts at its `origin`. Those of one `group` all wait for the last to start.
    """
    order, count = np.argsort(waits[1], kind="stable"), len(duration)
    given = [*(each[order] for each in waits), origin, duration, group]
    arrays: list[Any] = [*(each.astype(np.int64) for each in given), *np.zeros((9, count + 1), np.int64)]
    if count < _WORTH_COMPILING:
        arrays = [each.tolist() for each in arrays]
    begun = (_play if count < _WORTH_COMPILING else _compile())(tuple(arrays), laps)
    start, end = (np.asarray(each[:count]) - begun for each in arrays[len(given) :][:2])
    return None if begun == NEVER else (start, end)


@functools.cache
def _compile() -> Any:
    from engine.plan.jit import entry

    return entry()(_play)


def _play(arrays: tuple[Any, ...], laps: int) -> int:
    waiting, awaited, lag, is_carried, origin, duration, group = arrays[:7]
    start, end, unmet, missing, entered, ready, first_member, next_member, first_wait = arrays[7:]
    count = len(duration)
    for wait in range(len(waiting)):
        first_wait[awaited[wait] + 1] += 1
    for span in range(count):
        first_wait[span + 1] += first_wait[span]
        first_member[span] = NONE
    for span in range(count):
        next_member[span], first_member[group[span]] = first_member[group[span]], span
    begun = ended = 0
    for lap in range(laps):
        for span in range(count):
            start[span] = entered[span] = NEVER
            missing[group[span]] += 1
        for wait in range(len(waiting)):
            if not is_carried[wait]:
                unmet[waiting[wait]] += 1
            elif lap:
                start[waiting[wait]] = max(start[waiting[wait]], end[awaited[wait]] + lag[wait])
        queued = done = 0
        for span in range(count):
            if not unmet[span]:
                start[span] = start[span] if lap else origin[span]
                ready[queued] = span
                queued += 1
        begun = ended
        while done < queued:
            span = ready[done]
            done += 1
            own = group[span]
            entered[own] = max(entered[own], start[span])
            missing[own] -= 1
            member = NONE if missing[own] else first_member[own]
            while member != NONE:
                end[member] = entered[own] + duration[member]
                ended = max(ended, end[member])
                for wait in range(first_wait[member], first_wait[member + 1]):
                    if not is_carried[wait]:
                        follower = waiting[wait]
                        start[follower] = max(start[follower], end[member] + lag[wait])
                        unmet[follower] -= 1
                        if not unmet[follower]:
                            ready[queued] = follower
                            queued += 1
                member = next_member[member]
        if done < count:
            return NEVER
    return begun
