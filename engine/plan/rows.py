"""Plans a batch's rows: which nodes they are, and where each is read from and written to.

Targets and neighbours come named by node and event, and are renumbered as rows and features.
"""

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.hints import prefetch_at
from engine.plan.history import AHEAD, SEARCHES, History, count_earlier
from engine.plan.index import count_present, new_table, number_of, renumber, transpose
from engine.plan.jit import inner
from engine.plan.parts import (
    DISTINCT,
    FORWARDED,
    READ,
    REQUESTED,
    ROWS,
    ROWS_WITH_EVENT,
    STAGED,
    TARGETS,
    WRITTEN,
    Memory,
    Plan,
)
from engine.plan.request import Bounds, PlanRequest, Scratch, bounds, own_scratch, own_steps, ring_place
from engine.plan.spares import Spares, locate
from engine.plan.targets import find_roots
from engine.plan.team import teamwork


@teamwork
def plan_rows(
    share: int,
    shares: int,
    history: History,
    spares: Spares,
    request: PlanRequest,
    buffer: Plan,
    scratches: Scratch,
    has_targets: bool,
) -> None:
    """Roots that nothing else needs are found here too, since each call must wake the threads."""
    scratch = own_scratch(scratches, share)
    seeds, block, memory = buffer.seeds, buffer.hops[0], buffer.memory
    for step in own_steps(request, share, shares):
        if not has_targets:
            find_roots(history, request, buffer, scratch, step)
        at, edges = step % len(buffer.position), bounds(history, request, step)
        counts = buffer.counts[at]
        count = counts[TARGETS + request.layers - 1]
        targets, neighbours = seeds.row[at, :count], block.row[at, :count].reshape(-1)
        if request.layers == 1:  # or `plan_hop` has counted
            counts[REQUESTED] = count_present(targets) + count_present(neighbours)
        rows = counts[ROWS] = _assign_rows(
            buffer.row_node[at], targets, neighbours, scratch.table, request.dedup
        )
        transpose(targets, seeds.offsets[at, : rows + 1], seeds.order[at])
        transpose(neighbours, block.offsets[at, : rows + 1], block.order[at])

        nodes, last = buffer.row_node[at, :rows], memory.feature[at, :rows]
        counts[DISTINCT] = _find_twins(nodes, scratch, request.dedup)
        if request.units:
            _find_last_events(history, nodes, last, scratch, edges.seen)
            counts[FORWARDED] = _plan_reads(
                history, request, memory, nodes, scratch.events, at, edges.in_flight
            )
            counts[READ], counts[ROWS_WITH_EVENT] = count_present(memory.read[at, :rows]), count_present(last)
            counts[WRITTEN] = _plan_writes(history, request, memory.write[at], scratch.table, edges)
            _point_writes_at_rows(request, memory, targets, at, edges.end - edges.begin)
        if request.units == 1:
            locate_rows(spares, memory, at, rows, edges, 1)
        if request.stage_features and request.units <= 1:  # `plan_mailboxes` goes on from here
            wanted = block.feature[at, :count].reshape(-1)
            counts[STAGED] = stage_features(
                buffer.staged_event[at], last, wanted, scratch.table, request.dedup
            )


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
def _find_twins(nodes: np.ndarray, scratch: Scratch, dedup: bool) -> int:
    """Put the first row of each row's node in `scratch.events`. Returns the number of distinct nodes."""
    twins, first_row, distinct = scratch.events, new_table(scratch.table, 0 if dedup else len(nodes)), 0
    for row in range(len(nodes)):
        twins[row] = row if dedup or nodes[row] == NONE else number_of(first_row, nodes[row], row)
        distinct += twins[row] == row
    return distinct


@inner()
def _find_last_events(
    history: History, nodes: np.ndarray, last: np.ndarray, scratch: Scratch, seen: int
) -> None:
    """Each row's last event. The one before that replaces the row's twin in `scratch.events`."""
    previous = scratch.events
    for row in range(len(nodes)):
        last[row] = seen if previous[row] == row else 0  # searching again would only slow the baseline
    for row in range(len(nodes)):
        if not row % SEARCHES:
            count_earlier(history, nodes[row:], last[row:], scratch.searches, False)
        earlier, twin = last[row], previous[row]
        if twin != row:
            last[row], previous[row] = last[twin], previous[twin]
            continue
        high = history.offsets[nodes[row]] + earlier
        last[row] = history.events[high - 1] if earlier else NONE
        previous[row] = history.events[high - 2] if earlier > 1 else NONE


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
        if memory.version.size:
            memory.version[at, row * request.units] = last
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
        wins = event < events if request.units > 1 else write[end] != NONE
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
