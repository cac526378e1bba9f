"""Plans mailboxes, as APAN has them.

A *mail* is the row that one end of an event writes, and its number is 2 × event + side. It goes to that end
and to its distinct neighbours. A node's k-th mail lies in slot k mod `SLOTS`, so no mail ever moves. In the
state table a node has `UNITS` rows: its own, and then its slots.
"""

from typing import NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.history import History, end_before, entries_where
from engine.plan.index import count_present
from engine.plan.jit import entry, inner
from engine.plan.parts import FORWARDED, READ, ROWS, ROWS_WITH_EVENT, STAGED, WRITTEN, Block, Memory, Plan
from engine.plan.request import Bounds, PlanRequest, Scratch, bounds, own_scratch, own_steps, ring_place
from engine.plan.rows import locate_rows, stage_features
from engine.plan.spares import Spares
from engine.plan.team import teamwork

SLOTS = 10
UNITS = 1 + SLOTS


class Mails(NamedTuple):
    """Node n's are numbers[offsets[n]:offsets[n + 1]], oldest first."""

    offsets: np.ndarray
    numbers: np.ndarray
    neighbours: int


def index_mails(history: History, neighbours: int) -> Mails:
    cursor = np.zeros(len(history.offsets), np.int64)
    _deliver(history, neighbours, cursor[1:], np.empty(0, np.int32))
    offsets = np.cumsum(cursor)
    numbers = np.empty(offsets[-1], np.int32)
    _deliver(history, neighbours, offsets.copy(), numbers)
    return Mails(offsets, numbers, neighbours)


def slots_written(mails: Mails, by: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit that each mail of the marked events goes to, and its event."""
    nodes, places = entries_where(mails.offsets, by[mails.numbers >> 1])
    return nodes * UNITS + 1 + (places - mails.offsets[nodes]) % SLOTS, mails.numbers[places] >> 1


@entry()
def _deliver(history: History, neighbours: int, cursor: np.ndarray, numbers: np.ndarray) -> None:
    """With no `numbers`, it only counts."""
    found = np.empty(1 + neighbours, np.int32)
    for mail in range(2 * len(history.src)):
        for node in found[: _recipients(history, mail, found)]:
            if len(numbers):
                numbers[cursor[node]] = mail
            cursor[node] += 1


@inner()
def _recipients(history: History, mail: int, found: np.ndarray) -> int:
    event = mail // 2
    if mail % 2 and history.src[event] == history.dst[event]:  # a self-loop has one end
        return 0
    found[0] = node = history.dst[event] if mail % 2 else history.src[event]
    low = history.offsets[node]
    high = end_before(history.events, low, history.offsets[node + 1], history.first_at_time[event])
    count = 1
    for peer in history.peers[max(low, high - len(found) + 1) : high]:
        is_new = True
        for earlier in found[:count]:
            is_new &= earlier != peer
        if is_new:
            found[count] = peer
            count += 1
    return count


@teamwork
def plan_mailboxes(
    share: int,
    shares: int,
    mails: Mails,
    history: History,
    spares: Spares,
    request: PlanRequest,
    buffer: Plan,
    scratches: Scratch,
) -> None:
    """Finish what `plan_rows` began. A row's mails become its neighbours."""
    scratch = own_scratch(scratches, share)
    block, memory = buffer.hops[0], buffer.memory
    for step in own_steps(request, share, shares):
        at, edges = step % len(buffer.position), bounds(history, request, step)
        counts, rows = buffer.counts[at], buffer.counts[at, ROWS]
        _plan_reads(mails, history, request, buffer.row_node[at, :rows], block, memory, at, edges)
        _plan_writes(mails, history, request, memory, at, edges)
        locate_rows(spares, memory, at, rows, edges, UNITS)
        counts[READ] = count_present(memory.read[at, : rows * UNITS])
        counts[FORWARDED] = count_present(memory.relay[at, : rows * UNITS])
        counts[WRITTEN], counts[ROWS_WITH_EVENT] = count_present(memory.write[at]), 0
        if request.stage_features:
            staged, wanted = buffer.staged_event[at], block.feature[at].reshape(-1)
            counts[STAGED] = stage_features(staged, wanted[:0], wanted, scratch.table, request.dedup)


@inner()
def _plan_reads(
    mails: Mails,
    history: History,
    request: PlanRequest,
    nodes: np.ndarray,
    block: Block,
    memory: Memory,
    at: int,
    edges: Bounds,
) -> None:
    read, relay = memory.read[at], memory.relay[at]
    for row in range(len(nodes) - 1, -1, -1):  # backwards, since each row spreads out over later places
        node, own = nodes[row], row * UNITS
        read[own], relay[own] = NONE if read[row] == NONE else node * UNITS, relay[row]
        read[own + 1 : own + UNITS] = NONE
        relay[own + 1 : own + UNITS] = NONE
        if node == NONE:
            continue
        low = mails.offsets[node]
        high = end_before(mails.numbers, low, mails.offsets[node + 1], 2 * edges.seen)
        for j in range(min(SLOTS, high - low)):
            mail, newest = mails.numbers[high - 1 - j], mails.numbers[high - 1]
            block.row[at, row, j], block.feature[at, row, j] = own + 1 + j, mail // 2
            block.age[at, row, j] = history.elapsed[newest // 2] - history.elapsed[mail // 2]
            if mail // 2 >= edges.in_flight:
                relay[own + 1 + j] = ring_place(request, mail // 2, mail % 2)
            else:
                read[own + 1 + j] = node * UNITS + 1 + (high - 1 - j - low) % SLOTS
                if memory.version.size:
                    memory.version[at, own + 1 + j] = mail // 2


@inner()
def _plan_writes(
    mails: Mails, history: History, request: PlanRequest, memory: Memory, at: int, edges: Bounds
) -> None:
    """After the ends' own rows come each mail's slots, less those that the batch fills again."""
    units, sources = memory.write[at], memory.write_source[at]
    ends, fan = 2 * request.local_batch, 1 + mails.neighbours
    units[ends:] = NONE
    for end in range(ends):
        units[end] = NONE if units[end] == NONE else units[end] * UNITS
        mail, found = 2 * edges.begin + end, units[ends + end * fan :][:fan]
        # The next batch reads a mail that only a held one replaces.
        last = edges.held if mail < 2 * edges.held else edges.batch_end
        for j in range(_recipients(history, mail, found) if mail < 2 * edges.end else 0):
            low, high = mails.offsets[found[j]], mails.offsets[found[j] + 1]
            place = end_before(mails.numbers, low, high, mail)
            replaced = place + SLOTS < high and mails.numbers[place + SLOTS] < 2 * last
            found[j] = NONE if replaced else found[j] * UNITS + 1 + (place - low) % SLOTS
    for i in range(len(units)):
        sources[i] = NONE if units[i] == NONE else i if i < ends else (i - ends) // fan
