"""Spare rows, which hold back the writes of a time that runs from one batch into the next.

The next batch must still read each row as it was before that time. So a node with an event at such a time has
a spare place in the state table, and at each such time the row moves to the other of its two places. Batches
keep their size, and no stage knows of it.
"""

from typing import NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.history import History, end_before
from engine.plan.jit import entry, inner


class Spares(NamedTuple):
    """In the state table, the spare of nodes[k] is like one more node, the k-th after the graph's."""

    nodes: np.ndarray
    number: np.ndarray
    """For each of the graph's nodes, its k or NONE."""
    offsets: np.ndarray
    moves: np.ndarray
    """The spares' u-th unit changes places at the times that begin at moves[offsets[u]:offsets[u + 1]]."""


NO_SPARES = Spares(np.empty(0, np.int32), np.empty(0, np.int32), np.zeros(1, np.int64), np.empty(0, np.int32))


def find_held_events(history: History, batch_starts: np.ndarray) -> np.ndarray:
    """For each event, whether a batch starts within its time."""
    firsts = history.first_at_time[batch_starts]
    begins_one = np.zeros(len(history.src), bool)
    begins_one[firsts[firsts < batch_starts]] = True
    return begins_one[history.first_at_time]


def index_spares(history: History, written: np.ndarray, events: np.ndarray, units: int) -> Spares:
    """From the units that held events write, and those events. A node has `units` rows."""
    keys = np.sort(written.astype(np.int64) << 32 | history.first_at_time[events], kind="stable")
    keys = keys[np.diff(keys, prepend=-1) > 0]
    node, unit = np.divmod(keys >> 32, units)
    nodes = node[np.diff(node, prepend=-1) > 0].astype(np.int32)
    number = np.full(len(history.offsets) - 1, NONE, np.int32)
    number[nodes] = np.arange(len(nodes))
    counts = np.bincount(number[node] * np.int64(units) + unit, minlength=len(nodes) * units)
    return Spares(nodes, number, np.concatenate([[0], np.cumsum(counts)]), keys.astype(np.int32))


@inner(forceinline=True)
def locate(spares: Spares, unit: int, units: int, stop: int) -> int:
    """Where a unit of the state table is, once the events before `stop` have written it."""
    if unit == NONE or not len(spares.nodes):
        return unit
    node = unit // units if units > 1 else unit
    if spares.number[node] == NONE:
        return unit
    spare = spares.number[node] * units + unit - node * units
    low = spares.offsets[spare]
    moves = end_before(spares.moves, low, spares.offsets[spare + 1], stop) - low
    return len(spares.number) * units + spare if moves & 1 else unit


@entry()
def locate_units(spares: Spares, asked: np.ndarray, units: int, stop: int) -> np.ndarray:
    places = np.empty(len(asked), np.int64)
    for at in range(len(asked)):
        places[at] = locate(spares, asked[at], units, stop)
    return places
