"""Gives transfers their places in messages, of lengths[route, peer] rows.

A plan lists its messages by route and then peer. Workers tell each other theirs by peer and then route.
"""

from typing import NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.jit import entry
from engine.plan.transfers import EARLIEST, HERE, PEER, ROUTE, THERE, Turn


class Tally(NamedTuple):
    """Of one worker's plans in a pass. It leaves out what stays on the worker."""

    rows: np.ndarray
    """[`read`, `relay` and `write`; the other worker]"""
    padding: np.ndarray
    """[the same three]"""
    indices: np.ndarray
    """[1]: those that it told others."""


@entry(_nrt=False)
def pack(
    here: np.ndarray,
    there: np.ndarray,
    scratch: np.ndarray,
    transfers: np.ndarray,
    lengths: np.ndarray,
    chunks: int,
    early: bool,
) -> None:
    """Fill each step's row of `here`, and `there` for the peers. scratch[0] then has each message's load.

    With `early`, a read goes with the first route that may carry it and has room. The transfers come in order
    of their last route, so that leaves none without room if any way does.
    """
    loads, starts_here, starts_there = scratch[0], scratch[1], scratch[2]
    (routes, peers), a_step, start = lengths.shape, chunks + 2, 0
    for peer in range(peers):
        for route in range(routes):
            loads[route, peer], starts_there[route, peer] = 0, start
            start += lengths[route, peer]
    for route in range(routes):
        start *= route % a_step > 0
        for peer in range(peers):
            starts_here[route, peer] = start
            start += lengths[route, peer]
    for one in transfers:
        route, peer = one[EARLIEST if early else ROUTE], one[PEER]
        while route < one[ROUTE] and (route % a_step >= chunks or loads[route, peer] == lengths[route, peer]):
            route += 1
        here[route // a_step, starts_here[route, peer] + loads[route, peer]] = one[HERE]
        there[starts_there[route, peer] + loads[route, peer]] = one[THERE]
        loads[route, peer] += 1
    for route in range(routes):
        for peer in range(peers):
            for at in range(loads[route, peer], lengths[route, peer]):
                here[route // a_step, starts_here[route, peer] + at] = NONE
                there[starts_there[route, peer] + at] = NONE


@entry(_nrt=False)
def unpack(out: np.ndarray, told: np.ndarray, starts: np.ndarray, lengths: np.ndarray, chunks: int) -> None:
    """Fill each step's row of `out` from what the peers have `told`, moving on from each one's start."""
    start = 0
    for route in range(len(lengths)):
        start *= route % (chunks + 2) > 0
        for peer in range(len(starts)):
            to, part = out[route // (chunks + 2), start:], told[starts[peer] :]
            for at in range(lengths[route, peer]):
                to[at] = part[at]
            start += lengths[route, peer]
            starts[peer] += lengths[route, peer]


@entry(_nrt=False)
def add_to(tally: Tally, loads: np.ndarray, lengths: np.ndarray, turn: Turn, rank: int, relays: bool) -> None:
    for route in range(len(lengths)):
        step, stage = divmod(route, turn.chunks + 2)
        step, stage = turn.first_step + step, max(0, stage + 1 - turn.chunks)
        if stage:
            runs = turn.first_write <= step < turn.writes_end and (relays or stage == 2)
        else:
            runs = turn.first_read <= step < turn.reads_end
        for peer in range(lengths.shape[1]):
            if peer != rank:
                tally.indices[0] += lengths[route, peer]
                tally.rows[stage, peer] += loads[route, peer]
                tally.padding[stage] += runs * (lengths[route, peer] - loads[route, peer])
