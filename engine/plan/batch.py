"""Plans batches. Each plan is a pure function of the history, so any thread can make any of them.

Roots and neighbours are named by node and event at first, and renumbered as rows and features later.
"""

from typing import NamedTuple

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.history import AHEAD, History, end_before, expect_searches
from engine.plan.index import count_present, new_table, number_of, renumber, transpose
from engine.plan.jit import entry, inner
from engine.plan.parts import (
    DISTINCT,
    FORWARDED,
    READ,
    REQUESTED,
    ROWS,
    ROWS_WITH_EVENT,
    STAGED,
    WRITTEN,
    Block,
    Memory,
    Plan,
    PlanLayout,
    Seeds,
)
from engine.plan.prefetch import prefetch_at
from engine.plan.random import draw_dropout_mask
from engine.plan.request import Bounds, PlanRequest, bounds, ring_place
from engine.plan.spares import Spares, locate


class Scratch(NamedTuple):
    """One thread's."""

    table: np.ndarray  # for the largest that `new_table` makes
    events: np.ndarray  # one for each root or row


def new_scratch(layout: PlanLayout, batch_size: int) -> Scratch:
    table = np.empty(3 * max(layout.max_rows, layout.max_staged, 2 * batch_size), np.int64)
    return Scratch(table, np.empty(max(layout.max_rows, *layout.fields.seeds.row.shape), np.int32))


@entry(_nrt=False)
def plan_batches(
    history: History,
    spares: Spares,
    request: PlanRequest,
    buffer: Plan,
    scratch: Scratch,
    first: int,
    stop: int,
    stride: int,
) -> None:
    """Plan every `stride`-th batch of the pass, from `first` to `stop`."""
    seeds, block, memory = buffer.seeds, buffer.hops[0], buffer.memory
    for batch in range(first, stop, stride):
        at, edges = batch % len(buffer.position), bounds(history, request, batch)
        counts, roots, neighbours = buffer.counts[at], seeds.row[at], block.row[at].reshape(-1)
        buffer.position[at, 0] = batch

        _list_seeds(history.src, request, seeds, at, edges)
        _draw_dropout(request, block, at, edges.begin)
        _find_neighbours(history, request, seeds, block, scratch.events, at, edges.begin)
        counts[REQUESTED] = count_present(roots) + count_present(neighbours)
        rows = counts[ROWS] = _assign_rows(
            buffer.row_node[at], roots, neighbours, scratch.table, request.dedup
        )
        transpose(roots, seeds.offsets[at, : rows + 1], seeds.order[at])
        transpose(neighbours, block.offsets[at, : rows + 1], block.order[at])

        nodes, last = buffer.row_node[at, :rows], memory.feature[at, :rows]
        counts[DISTINCT] = _find_last_events(history, nodes, last, scratch, edges.seen, request.dedup)
        counts[FORWARDED] = _plan_reads(history, request, memory, nodes, scratch.events, at, edges.in_flight)
        counts[READ], counts[ROWS_WITH_EVENT] = count_present(memory.read[at, :rows]), count_present(last)
        counts[WRITTEN] = _plan_writes(history, request, memory.write[at], scratch.table, edges)
        _point_writes_at_rows(request, memory, roots, at, edges.end - edges.begin)
        counts[STAGED] = 0
        if not request.mailboxes:  # or `plan_mailboxes` goes on from here
            locate_rows(spares, memory, at, rows, edges, 1)
            if request.stage_features:
                wanted = block.feature[at].reshape(-1)
                counts[STAGED] = stage_features(
                    buffer.staged_event[at], last, wanted, scratch.table, request.dedup
                )


@inner()
def _list_seeds(src: np.ndarray, request: PlanRequest, seeds: Seeds, at: int, edges: Bounds) -> None:
    roots, weights, candidates = seeds.row[at], seeds.weight[at], request.candidates.shape[1]
    roots[:], weights[:] = NONE, 0.0
    for i in range(edges.end - edges.begin):
        event = edges.begin + i
        weights[i] = 1 / (
            candidates * (edges.batch_end - edges.batch_begin)
        )  # workers' losses sum to the mean
        roots[i] = src[event]
        for k in range(candidates):
            roots[(1 + k) * len(weights) + i] = request.candidates[event - request.first_candidate, k]


@inner()
def _draw_dropout(request: PlanRequest, block: Block, at: int, begin: int) -> None:
    mask, fan_out, events = block.dropout_mask[at], block.row.shape[2], request.local_batch
    seed, epoch, heads = request.seed, request.epoch, mask.shape[1]
    for side in range(len(mask) // events):
        for i in range(events):
            for head in range(heads):
                bits = draw_dropout_mask(
                    seed, epoch, begin + i, side * heads + head, fan_out, request.dropout
                )
                mask[side * events + i, head] = bits


@inner()
def _find_neighbours(
    history: History,
    request: PlanRequest,
    seeds: Seeds,
    block: Block,
    latest: np.ndarray,
    at: int,
    begin: int,
) -> None:
    """Their times are looked up in a second loop, which knows them ahead."""
    roots, peers, events, ages = seeds.row[at], block.row[at], block.feature[at], block.age[at]
    peers[:], events[:], ages[:], latest[: len(roots)] = NONE, NONE, 0.0, NONE
    for root in range(len(roots)):
        expect_searches(history, roots, root, True)
        node = roots[root]
        if node != NONE:
            low, before = history.offsets[node], history.first_at_time[begin + root % request.local_batch]
            high = end_before(history.events, low, history.offsets[node + 1], before)
            if high > low:
                latest[root] = history.events[high - 1]
            for j in range(min(request.neighbours, high - low)):
                listed = np.uint64(high - 1 - j)  # unsigned, so that Numba does not check for wrapping
                peers[root, j], events[root, j] = history.peers[listed], history.events[listed]
    for root in range(len(roots)):
        for j in range(request.neighbours):
            prefetch_at(history.elapsed, events[min(root + AHEAD // 2, len(roots) - 1), j])
        seeds.age[at, root] = -1.0
        if latest[root] != NONE:
            now = history.elapsed[begin + root % request.local_batch]
            seeds.age[at, root] = now - history.elapsed[latest[root]]
            for j in range(request.neighbours):
                if events[root, j] == NONE:
                    break
                ages[root, j] = now - history.elapsed[np.uint32(events[root, j])]


@inner()
def _assign_rows(
    row_node: np.ndarray, roots: np.ndarray, neighbours: np.ndarray, scratch: np.ndarray, dedup: bool
) -> int:
    """Give each request a row: its own, or with `dedup` the one that its node already has."""
    table = new_table(scratch, len(row_node) if dedup else 0)
    rows = renumber(neighbours, row_node, renumber(roots, row_node, 0, table, dedup), table, dedup)
    for root in range(len(roots)):
        roots[root] = max(roots[root], 0)  # padding borrows row 0, and its loss has no weight
    if rows == 0:  # a worker with no events still needs that row
        row_node[0], rows = NONE, 1
    return rows


@inner()
def _find_last_events(
    history: History, nodes: np.ndarray, last: np.ndarray, scratch: Scratch, seen: int, dedup: bool
) -> int:
    """Each row's last event and, in `scratch`, the one before that. Returns the number of distinct nodes."""
    previous, first_row = scratch.events, new_table(scratch.table, 0 if dedup else len(nodes))
    distinct = 0
    for row in range(len(nodes)):
        expect_searches(history, nodes, row, False)
        node = nodes[row]
        twin = row if dedup or node == NONE else number_of(first_row, node, row)
        distinct += twin == row
        if twin != row:  # searching again would only slow the baseline
            last[row], previous[row] = last[twin], previous[twin]
            continue
        low = high = 0
        if node != NONE:
            low = history.offsets[node]
            high = end_before(history.events, low, history.offsets[node + 1], seen)
        last[row] = history.events[high - 1] if high > low else NONE
        previous[row] = history.events[high - 2] if high > low + 1 else NONE
    return distinct


@inner()
def _plan_reads(
    history: History,
    request: PlanRequest,
    memory: Memory,
    nodes: np.ndarray,
    previous: np.ndarray,
    at: int,
    in_flight: int,
) -> int:
    """Find the gap before each row's last event. Returns how many rows the batches in flight hold."""
    read, relay, row_event, gap = memory.read[at], memory.relay[at], memory.feature[at], memory.gap[at]
    forwarded = 0
    for row in range(len(nodes)):
        later = min(row + 2 * AHEAD, len(nodes) - 1)
        prefetch_at(history.elapsed, row_event[later])
        prefetch_at(history.elapsed, previous[later])
        node, last = nodes[row], row_event[row]
        gap[row] = 0.0 if previous[row] == NONE else history.elapsed[last] - history.elapsed[previous[row]]
        read[row], relay[row] = node, NONE
        if last >= in_flight:
            read[row], relay[row] = NONE, ring_place(request, last, 0 if history.src[last] == node else 1)
            forwarded += 1
    return forwarded


@inner()
def _plan_writes(
    history: History, request: PlanRequest, write: np.ndarray, scratch: np.ndarray, edges: Bounds
) -> int:
    """A node's last event in the batch writes its row, so no two writes collide, even of two workers.

    If that event is held, the last that is not writes too, to the row's other place.
    """
    write[:] = NONE
    seen = new_table(scratch, 2 * request.batch_size)
    nodes = written = 0
    for event in range(edges.batch_end - 1, edges.begin - 1, -1):
        if event + 1 == edges.held < edges.batch_end:
            seen = new_table(scratch, 2 * request.batch_size)
        for side in range(2):
            node = history.src[event] if side == 0 else history.dst[event]
            if number_of(seen, node, nodes) == nodes:
                nodes += 1
                if event < edges.end:
                    write[2 * (event - edges.begin) + side] = node
                    written += 1
    return written


@inner()
def _point_writes_at_rows(
    request: PlanRequest, memory: Memory, roots: np.ndarray, at: int, events: int
) -> None:
    write, write_rows = memory.write[at], memory.write_rows[at]
    for end in range(2 * request.local_batch):
        event, side = end // 2, end % 2
        wins = event < events if request.mailboxes else write[end] != NONE
        write_rows[2 * end] = roots[side * request.local_batch + event] if wins else NONE
        write_rows[2 * end + 1] = roots[(1 - side) * request.local_batch + event] if wins else NONE


@inner()
def locate_rows(spares: Spares, memory: Memory, at: int, rows: int, edges: Bounds, units: int) -> None:
    """Point the reads and writes of rows that are in their spare places there."""
    read, write = memory.read[at], memory.write[at]
    for i in range(rows * units):
        read[i] = locate(spares, read[i], units, edges.seen)
    for i in range(len(write)):
        end = memory.write_source[at, i] if units > 1 else i
        write[i] = locate(spares, write[i], units, edges.begin + end // 2 + 1)


@inner()
def stage_features(
    staged: np.ndarray, of_rows: np.ndarray, of_neighbours: np.ndarray, scratch: np.ndarray, dedup: bool
) -> int:
    """List the events whose features `fetch` must bring, and point the requests at the copies."""
    table = new_table(scratch, len(staged) if dedup else 0)
    return renumber(of_neighbours, staged, renumber(of_rows, staged, 0, table, dedup), table, dedup)
