"""Plays a program's steps again by their waits alone, so that any change has its true effect."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE, Timeline, Wait, latest
from engine.analysis.trace.play import NEVER, play
from engine.analysis.trace.program import Program
from engine.analysis.trace.work import Role
from engine.errors import InputError

_LAPS = 3
"""The pace is that of the last, by when a GPU is as far behind its host as it will be."""
_USUAL_NS = {Wait.ORDER: 1_500, Wait.EVENT: 2_000, Wait.LAUNCH: 8_000}
"""From the end of what a GPU waits for to the start of its work, if the trace does not show it."""
_PROMPT_NS = 25_000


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
    ready = np.select([awaited == NONE, is_prompt], [NEVER, -NEVER], timeline.end[awaited] + usual)
    decisive = latest(waiting, np.arange(len(waiting)), ready, len(everyone))
    lag = np.minimum(slack, usual)
    lag[decisive] = np.where(handed_over[decisive], slack[decisive], lag[decisive])
    return lag[: len(everyone)], lag[len(everyone) :]


def replay(loop: Loop) -> Timeline:
    """One lap of all the steps, at their steady pace: it takes from 0 to `wall`. Spans may start before 0."""
    recorded, waits, lane = loop.program.timeline, loop.waits, loop["lane"]
    # Collectives that were wrongly matched would wait for each other for ever, so they are then left apart.
    for group in (loop["group"], np.arange(len(lane))):
        if (times := _play_chains(loop, group)) is not None:
            break
    else:
        raise InputError(
            "This trace's waits contradict each other, so it cannot be replayed. Record it again."
        )
    start, end = times
    within = waits[~waits["is_carried"]]
    return Timeline(
        causes=recorded.causes,
        lanes=[*recorded.lanes, *((0, "uploads"),) * (lane.max() + 1 - len(recorded.lanes))],
        cause=loop["cause"],
        lane=lane,
        start=start,
        end=end,
        collective=np.where(np.bincount(group)[group] > 1, group, NONE),
        wall=max(int(end.max()), 1),
        **{name: within[name].to_numpy() for name in ("waiting", "awaited", "kinds", "inferred")},
    )


def _play_chains(loop: Loop, group: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Most spans only follow the one before, so each such chain is played as one span."""
    order = np.lexsort((loop["start"], loop["lane"]))
    waiting, awaited, lag, is_carried = (
        loop.waits[name].to_numpy() for name in ("waiting", "awaited", "lag", "is_carried")
    )
    opens = np.bincount(group)[group] > 1
    closes = opens.copy()
    opens[waiting], closes[awaited] = True, True
    is_first = np.diff(loop["lane"][order], prepend=NONE) != 0
    is_head = is_first | opens[order] | np.roll(closes[order], 1)
    heads, sorted_chain = np.flatnonzero(is_head), np.cumsum(is_head) - 1
    duration, own_lag = loop["duration"][order], loop["lag"][order]
    so_far = np.cumsum(duration + np.where(is_head, 0, own_lag))
    ends = so_far - (so_far - duration)[heads][sorted_chain]
    lengths, chain = ends[np.append(heads[1:], len(order)) - 1], np.empty_like(order)
    chain[order] = sorted_chain

    chains, starts_lane = np.arange(len(heads)), is_first[heads]
    previous = chains - 1
    previous[starts_lane] = chains[np.roll(starts_lane, -1)]
    pairs = (
        (chains, chain[waiting]),
        (previous, chain[awaited]),
        (own_lag[heads], lag),
        (starts_lane, is_carried),
    )
    origin = loop["start"][order[heads]] - loop["start"].min()
    laps = _LAPS if loop.program.steps else 1
    if (
        played := play(list(map(np.concatenate, pairs)), origin, lengths, chain[group[order[heads]]], laps)
    ) is None:
        return None
    start, end = np.empty((2, len(order)), np.int64)
    end[order] = (played[1] - lengths)[sorted_chain] + ends
    start[order] = np.where(is_head, played[0][sorted_chain], end[order] - duration)
    return start, end


def as_recorded(loop: Loop) -> Timeline:
    """The loop's spans at the times of the trace."""
    recorded, kept, within = loop.program.timeline, loop.parts.index, loop.waits[~loop.waits["is_carried"]]
    return dataclasses.replace(
        recorded,
        **{name: getattr(recorded, name)[kept] for name in ("cause", "lane", "start", "end", "collective")},
        wall=int(recorded.end[kept].max()),
        **{name: within[name].to_numpy() for name in ("waiting", "awaited", "kinds", "inferred")},
    )


def step_ms(loop: Loop, replayed: Timeline) -> float:
    """A step's time, or the whole trace's where it has no steps."""
    return replayed.wall / 1e6 / (loop.program.steps or 1)


def replay_ms(loop: Loop) -> float:
    return step_ms(loop, replay(loop))
