"""Plays a program's steps again by their waits alone, so that any change has its true effect."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE, Timeline, Wait, latest
from engine.analysis.trace.program import Program
from engine.analysis.trace.work import Role
from engine.errors import InputError
from engine.plan.jit import entry

_LAPS = 3
"""The pace is that of the last, by when a GPU is as far behind its host as it will be."""
_USUAL_NS = {Wait.ORDER: 1_500, Wait.EVENT: 2_000, Wait.LAUNCH: 8_000}
"""From the end of what a GPU waits for to the start of its work, if the trace does not show it."""
_PROMPT_NS = 25_000
_NEVER = -(2**62)


@dataclass(frozen=True, eq=False)
class Loop:
    """A program's steps, as a change may alter them. A span goes by its position here."""

    program: Program
    parts: pd.DataFrame
    """The program's, under their positions in its timeline, with: cause, lane, start, duration; lag, after
    the span before it on its lane; and group, which all of a collective share."""
    waits: pd.DataFrame
    """waiting, awaited, kinds, inferred; lag; and is_carried, if the awaited is of the lap before."""

    def change(self, waits: pd.DataFrame | None = None, **columns: np.ndarray) -> "Loop":
        return dataclasses.replace(
            self, parts=self.parts.assign(**columns), waits=self.waits if waits is None else waits
        )

    def __getitem__(self, column: str) -> np.ndarray:
        return self.parts[column].to_numpy()


def read_loop(program: Program) -> Loop:
    timeline, kept = program.timeline, np.flatnonzero(program.in_loop)
    order_lag, lag = _find_lags(program)
    place = np.full(len(timeline.start), NONE)
    place[kept] = np.arange(len(kept))
    group = place[timeline.straggler[kept]]
    parts = program.parts.iloc[kept].assign(
        cause=timeline.cause[kept],
        lane=timeline.lane[kept],
        start=timeline.start[kept],
        duration=(timeline.end - timeline.start[timeline.straggler])[kept],
        lag=order_lag[kept],
        group=np.where(group == NONE, place[kept], group),
    )
    # What came last on a lane before the loop stands for what comes last on it in the lap before.
    last = latest(timeline.lane[kept], kept, timeline.start, len(timeline.lanes))
    before = timeline.previous[kept]
    before = before[(before != NONE) & (place[before] == NONE)]
    stand_in = place.copy()
    stand_in[before] = place[last[timeline.lane[before]]]
    waits = pd.DataFrame({name: getattr(timeline, name) for name in ("kinds", "inferred")}).assign(
        waiting=place[timeline.waiting],
        awaited=stand_in[timeline.awaited],
        lag=lag,
        is_carried=place[timeline.awaited] == NONE,
    )
    return Loop(program, parts, waits[(waits["waiting"] != NONE) & (waits["awaited"] != NONE)])


def _find_lags(program: Program) -> tuple[np.ndarray, np.ndarray]:
    """For each span's wait of order, and for each other wait: how long after its end the span may start.

    The wait that held a span up keeps its recorded lag. The others get the usual one.
    """
    timeline, everyone = program.timeline, np.arange(len(program.parts))
    waiting = np.concatenate([everyone, timeline.waiting])
    awaited = np.concatenate([timeline.previous, timeline.awaited])
    kinds = np.concatenate([np.full(len(everyone), Wait.ORDER), timeline.kinds])
    slack = np.where(awaited == NONE, 0, timeline.start[waiting] - timeline.end[awaited])
    handed_over = (program.parts["role"].to_numpy() != Role.HOST)[waiting]
    # Work that began just after its launch was held up by that, even if its stream had only just come free.
    is_prompt = (kinds == Wait.LAUNCH) & (slack < _PROMPT_NS)
    was_queued = np.bincount(waiting[is_prompt], minlength=len(everyone))[waiting] == 0
    telling = is_prompt | (was_queued & (awaited == timeline.blocker[waiting]) & (slack < _PROMPT_NS))
    usual = np.zeros(len(waiting), np.int64)
    for kind, default in _USUAL_NS.items():
        own = handed_over & (kinds == kind) & (awaited != NONE)
        seen = slack[own & telling & (slack >= 0)]
        usual[own] = np.median(seen) if len(seen) else default
    ready = np.select([awaited == NONE, is_prompt], [_NEVER, -_NEVER], timeline.end[awaited] + usual)
    decisive = latest(waiting, np.arange(len(waiting)), ready, len(everyone))
    lag = np.minimum(slack, usual)
    lag[decisive] = np.where(handed_over[decisive], slack[decisive], lag[decisive])
    return lag[: len(everyone)], lag[len(everyone) :]


def replay(loop: Loop) -> Timeline:
    """One lap of all the steps, at their steady pace: it takes from 0 to `wall`. Spans may start before 0."""
    recorded, waits, lane = loop.program.timeline, loop.waits, loop["lane"]
    order = np.lexsort((loop["start"], lane))
    is_first = np.diff(lane[order], prepend=NONE) != 0
    previous = np.roll(order, 1)
    previous[is_first] = order[np.roll(is_first, -1)]
    waiting, awaited, lag, is_carried = (
        np.concatenate([own, waits[name]])
        for own, name in (
            (order, "waiting"),
            (previous, "awaited"),
            (loop["lag"][order], "lag"),
            (is_first, "is_carried"),
        )
    )
    by_awaited = np.argsort(awaited, kind="stable")
    edges = [each[by_awaited] for each in (waiting, awaited, lag, is_carried)]
    laps, origin = _LAPS if loop.program.steps else 1, loop["start"] - loop["start"].min()
    # Collectives that were wrongly matched would wait for each other for ever, so they are then left apart.
    for group in (loop["group"], np.arange(len(lane))):
        start, end, begun = _play(*edges, origin, loop["duration"].copy(), group.copy(), laps)
        if begun != _NEVER:
            break
    else:
        raise InputError(
            "This trace's waits contradict each other, so it cannot be replayed. Record it again."
        )
    within = waits[~waits["is_carried"]]
    return Timeline(
        causes=recorded.causes,
        lanes=[*recorded.lanes, *((0, "uploads"),) * (lane.max() + 1 - len(recorded.lanes))],
        cause=loop["cause"],
        lane=lane,
        start=start - begun,
        end=end - begun,
        collective=np.where(np.bincount(group)[group] > 1, group, NONE),
        wall=max(int(end.max() - begun), 1),
        **{name: within[name].to_numpy() for name in ("waiting", "awaited", "kinds", "inferred")},
    )


def as_recorded(loop: Loop) -> Timeline:
    """The loop's spans at the times of the trace."""
    recorded, kept, within = loop.program.timeline, loop.parts.index, loop.waits[~loop.waits["is_carried"]]
    return dataclasses.replace(
        recorded,
        **{name: getattr(recorded, name)[kept] for name in ("cause", "lane", "start", "end", "collective")},
        wall=int(recorded.end[kept].max()),
        **{name: within[name].to_numpy() for name in ("waiting", "awaited", "kinds", "inferred")},
    )


def replay_ms(loop: Loop) -> float:
    """A step's time, or the whole trace's where it has no steps."""
    return replay(loop).wall / 1e6 / (loop.program.steps or 1)


@entry()
def _play(
    waiting: np.ndarray,
    awaited: np.ndarray,
    lag: np.ndarray,
    is_carried: np.ndarray,
    origin: np.ndarray,
    duration: np.ndarray,
    group: np.ndarray,
    laps: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The last lap's starts and ends, and when the one before ended. Waits are in order of `awaited`."""
    count = len(duration)
    start, end, unmet, missing, entered, ready, first_member, next_member, first_wait = np.zeros(
        (9, count + 1), np.int64
    )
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
            start[span] = entered[span] = _NEVER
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
            return start[:count], end[:count], _NEVER
    return start[:count], end[:count], begun
