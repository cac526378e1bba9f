"""Plans batches. Each plan is a pure function of the history, so any thread can make any of them."""

import numpy as np

from engine.plan.buffer import (
    DISTINCT,
    FORWARDED,
    NONE,
    READ,
    REQUESTED,
    ROWS,
    ROWS_WITH_EVENT,
    STAGED,
    WRITTEN,
    Plan,
    PlanLayout,
)
from engine.plan.history import AHEAD, History, end_before, expect_searches
from engine.plan.index import count_present, new_table, number_of, renumber, transpose
from engine.plan.jit import entry, inner
from engine.plan.prefetch import prefetch_at
from engine.plan.random import draw_dropout_mask, negative_choice
from engine.plan.request import Bounds, PlanRequest, bounds, ring_place
from engine.plan.spares import Spares, locate


def new_scratch(layout: PlanLayout, batch_size: int) -> np.ndarray:
    """Room for the largest table that `new_table` makes."""
    return np.empty(3 * max(layout.max_rows, layout.max_staged, 2 * batch_size), np.int64)


@entry(_nrt=False)
def plan_batches(
    history: History,
    spares: Spares,
    request: PlanRequest,
    buffer: Plan,
    scratch: np.ndarray,
    first: int,
    stop: int,
    stride: int,
) -> None:
    """Plan every `stride`-th batch of the pass, from `first` to `stop`. `scratch` holds hash tables."""
    for batch in range(first, stop, stride):
        at = batch % len(buffer.position)
        edges = bounds(history, request, batch)
        buffer.position[at, 0] = batch
        weight = 0.5 / (edges.batch_end - edges.batch_begin)  # so that the workers' losses sum to the mean
        for i in range(request.local_batch):
            buffer.event_weight[at, i] = weight if edges.begin + i < edges.end else 0.0

        _draw_roots(history, request, buffer, at, edges)
        _find_neighbours(history, request, buffer, at, edges.begin)
        _plan_writes(history, request, buffer, scratch, at, edges)
        rows = _assign_rows(buffer, scratch, at, request.dedup)
        _find_last_events(history, request, buffer, scratch, at, edges.seen)
        _describe_rows(history, request, buffer, at, edges.in_flight)
        _point_writes_at_rows(request, buffer, at, edges.end - edges.begin)
        if not request.mailboxes:
            locate_rows(spares, buffer, at, edges, 1)
        staging = request.stage_features and not request.mailboxes
        buffer.counts[at, STAGED] = stage_features(buffer, scratch, at, rows, request.dedup) if staging else 0
        transpose(buffer.root_row[at], buffer.root_offsets[at, : rows + 1], buffer.root_order[at])
        transpose(
            buffer.neighbour_row[at].reshape(-1),
            buffer.neighbour_offsets[at, : rows + 1],
            buffer.neighbour_order[at],
        )


@inner()
def _draw_roots(history: History, request: PlanRequest, buffer: Plan, at: int, edges: Bounds) -> None:
    """Roots and neighbours are named by node and event at first, and renumbered later."""
    roots, dropout_mask, local_batch = buffer.root_row[at], buffer.dropout_mask[at], request.local_batch
    neighbours, heads = buffer.neighbour_row.shape[2], dropout_mask.shape[1]
    roots[:] = NONE
    for i in range(edges.end - edges.begin):
        event = edges.begin + i
        choice = negative_choice(request.seed, request.epoch, event, len(request.destinations))
        roots[i], roots[local_batch + i] = history.src[event], history.dst[event]
        roots[2 * local_batch + i] = request.destinations[choice]
    for i in range(local_batch):
        for side in range(3):
            for head in range(heads):
                dropout_mask[side * local_batch + i, head] = draw_dropout_mask(
                    request.seed,
                    request.epoch,
                    edges.begin + i,
                    side * heads + head,
                    neighbours,
                    request.dropout,
                )


@inner()
def _find_neighbours(history: History, request: PlanRequest, buffer: Plan, at: int, begin: int) -> None:
    """Their times are looked up in a second loop, which knows them ahead."""
    roots, latest = buffer.root_row[at], buffer.root_order[at]  # the second is free until `transpose`
    peers, events, ages = buffer.neighbour_row[at], buffer.neighbour_feature[at], buffer.neighbour_age[at]
    peers[:], events[:], ages[:], latest[:] = NONE, NONE, 0.0, NONE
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
        buffer.root_age[at, root] = -1.0
        if latest[root] != NONE:
            now = history.elapsed[begin + root % request.local_batch]
            buffer.root_age[at, root] = now - history.elapsed[latest[root]]
            for j in range(request.neighbours):
                if events[root, j] == NONE:
                    break
                ages[root, j] = now - history.elapsed[np.uint32(events[root, j])]


@inner()
def _plan_writes(
    history: History, request: PlanRequest, buffer: Plan, scratch: np.ndarray, at: int, edges: Bounds
) -> None:
    """A node's last event in the batch writes its row, so no two writes collide, even of two workers.

    If that event is held, the last that is not writes too, to the row's other place.
    """
    write_node = buffer.write_node[at]
    write_node[:] = NONE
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
                    write_node[2 * (event - edges.begin) + side] = node
                    written += 1
    buffer.counts[at, WRITTEN] = written


@inner()
def _assign_rows(buffer: Plan, scratch: np.ndarray, at: int, dedup: bool) -> int:
    """Give each request a row: its own, or with `dedup` the one that its node already has."""
    row_node = buffer.row_node[at]
    table = new_table(scratch, len(row_node) if dedup else 0)
    roots, neighbours = buffer.root_row[at], buffer.neighbour_row[at].reshape(-1)
    buffer.counts[at, REQUESTED] = count_present(roots) + count_present(neighbours)
    rows = renumber(neighbours, row_node, renumber(roots, row_node, 0, table, dedup), table, dedup)
    for root in range(len(roots)):
        roots[root] = max(roots[root], 0)  # padding borrows row 0, and its loss has no weight
    if rows == 0:  # a worker with no events still needs that row
        row_node[0], rows = NONE, 1
    buffer.counts[at, ROWS] = rows
    return rows


@inner()
def _find_last_events(
    history: History, request: PlanRequest, buffer: Plan, scratch: np.ndarray, at: int, seen: int
) -> None:
    """Each row's last event and, for now in `relay_source`, the one before that."""
    row_node = buffer.row_node[at, : buffer.counts[at, ROWS]]
    last, previous = buffer.row_feature[at], buffer.relay_source[at]
    first_row = new_table(scratch, 0 if request.dedup else len(row_node))
    distinct = 0
    for row in range(len(row_node)):
        expect_searches(history, row_node, row, False)
        node = row_node[row]
        twin = row if request.dedup or node == NONE else number_of(first_row, node, row)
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
    buffer.counts[at, DISTINCT] = distinct


@inner()
def _describe_rows(history: History, request: PlanRequest, buffer: Plan, at: int, in_flight: int) -> None:
    """Find the gap before each row's last event, and whether a batch in flight holds the row."""
    row_node, read_node, relay_source = buffer.row_node[at], buffer.read_node[at], buffer.relay_source[at]
    row_event, row_gap, rows = buffer.row_feature[at], buffer.row_gap[at], buffer.counts[at, ROWS]
    forwarded = 0
    for row in range(rows):
        later = min(row + 2 * AHEAD, rows - 1)
        prefetch_at(history.elapsed, row_event[later])
        prefetch_at(history.elapsed, relay_source[later])
        node, last, previous = row_node[row], row_event[row], relay_source[row]
        row_gap[row] = 0.0 if previous == NONE else history.elapsed[last] - history.elapsed[previous]
        read_node[row], relay_source[row] = node, NONE
        if last >= in_flight:
            read_node[row] = NONE
            relay_source[row] = ring_place(request, last, 0 if history.src[last] == node else 1)
            forwarded += 1
    buffer.counts[at, READ], buffer.counts[at, FORWARDED] = count_present(read_node[:rows]), forwarded
    buffer.counts[at, ROWS_WITH_EVENT] = count_present(row_event[:rows])


@inner()
def _point_writes_at_rows(request: PlanRequest, buffer: Plan, at: int, events: int) -> None:
    write_node, write_rows, root_row = buffer.write_node[at], buffer.write_rows[at], buffer.root_row[at]
    for write in range(2 * request.local_batch):
        event, side = write // 2, write % 2
        wins = event < events if request.mailboxes else write_node[write] != NONE
        write_rows[2 * write] = root_row[side * request.local_batch + event] if wins else NONE
        write_rows[2 * write + 1] = root_row[(1 - side) * request.local_batch + event] if wins else NONE


@inner()
def locate_rows(spares: Spares, buffer: Plan, at: int, edges: Bounds, units: int) -> None:
    """Point the reads and writes of rows that are in their spare places there."""
    read, write = buffer.read_node[at], buffer.write_node[at]
    for i in range(buffer.counts[at, ROWS] * units):
        read[i] = locate(spares, read[i], units, edges.seen)
    for i in range(len(write)):
        end = buffer.write_source[at, i] if units > 1 else i
        write[i] = locate(spares, write[i], units, edges.begin + end // 2 + 1)


@inner()
def stage_features(buffer: Plan, scratch: np.ndarray, at: int, rows: int, dedup: bool) -> int:
    """List the events whose features `fetch` must bring, and point the requests at the copies."""
    staged = buffer.staged_event[at]
    table = new_table(scratch, len(staged) if dedup else 0)
    count = renumber(buffer.row_feature[at, :rows], staged, 0, table, dedup)
    return renumber(buffer.neighbour_feature[at].reshape(-1), staged, count, table, dedup)
