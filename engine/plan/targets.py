"""Plans what a batch embeds: its roots, their neighbours and, for each further layer, those neighbours' own.

Each plan is a pure function of the history, so any thread can make any of them.
"""

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.hints import prefetch_at
from engine.plan.history import AHEAD, SEARCHES, History, count_earlier
from engine.plan.index import count_present, new_table, number_of, transpose
from engine.plan.jit import inner
from engine.plan.parts import REQUESTED, TARGETS, Block, Plan, Seeds
from engine.plan.random import draw_dropout_key, draw_dropout_masks
from engine.plan.request import Bounds, PlanRequest, Scratch, bounds, own_scratch, own_steps
from engine.plan.team import teamwork

# Dropout's draws are told apart by a root's side, by any other target's node, and by the layer.
_NODE_SIDES, _LAYER_SIDES = 1 << 32, 1 << 40


@teamwork
def plan_roots(
    share: int, shares: int, history: History, request: PlanRequest, buffer: Plan, scratches: Scratch
) -> None:
    scratch = own_scratch(scratches, share)
    for step in own_steps(request, share, shares):
        find_roots(history, request, buffer, scratch, step)


@inner()
def find_roots(history: History, request: PlanRequest, buffer: Plan, scratch: Scratch, step: int) -> None:
    seeds, block, times = buffer.seeds, buffer.hops[0], scratch.times
    at, edges = step % len(buffer.position), bounds(history, request, step)
    buffer.position[at, 0], buffer.counts[at] = step // request.rounds, 0
    buffer.counts[at, TARGETS] = request.roots
    _list_roots(history.src, request, seeds, at, edges)
    _mark_present(request, buffer.pairs.present[at], edges)
    _time_roots(request, times, edges.begin)
    _draw_dropout(request, block.dropout_mask[at], seeds.row[at], scratch, 0, request.roots, 0)
    for root in range(buffer.dropout_key.shape[1]):
        side = root // request.local_batch
        buffer.dropout_key[at, root] = draw_dropout_key(request.seed, request.epoch, times[root], side)
    _find_neighbours(history, request, seeds, block, scratch, at, 0, request.roots)


@teamwork
def plan_hop(
    share: int,
    shares: int,
    history: History,
    request: PlanRequest,
    buffer: Plan,
    scratches: Scratch,
    upper: Block,
    hops: int,
) -> None:
    """Add the targets that are so many hops from a root. `upper` is the layer that attends to them."""
    scratch = own_scratch(scratches, share)
    seeds, block, times = buffer.seeds, buffer.hops[0], scratch.times
    for step in own_steps(request, share, shares):
        at, edges = step % len(buffer.position), bounds(history, request, step)
        known, nodes = buffer.counts[at, TARGETS + hops - 1], seeds.row[at]
        _time_roots(request, times, edges.begin)
        count = _number_targets(history, request, block, upper, nodes, scratch, at, known)
        buffer.counts[at, TARGETS + hops] = count
        transpose(upper.row[at, :known].reshape(-1), upper.offsets[at, : count + 1], upper.order[at])
        _draw_dropout(request, upper.dropout_mask[at], nodes, scratch, 0, known, request.layers - hops)
        _draw_dropout(request, block.dropout_mask[at], nodes, scratch, known, count, 0)
        _find_neighbours(history, request, seeds, block, scratch, at, known, count)
        if hops + 1 == request.layers:
            requests = scratch.events[:count]
            buffer.counts[at, REQUESTED] = _count_requests(request, block, upper, nodes, requests, at, hops)


@inner()
def _list_roots(src: np.ndarray, request: PlanRequest, seeds: Seeds, at: int, edges: Bounds) -> None:
    roots, weights = seeds.row[at], seeds.weight[at]
    roots[: request.roots], weights[:] = NONE, 0.0
    for i in range(edges.end - edges.begin):
        # Workers' losses sum to the mean.
        weights[i] = 1 / (request.destinations * (edges.batch_end - edges.batch_begin))
        roots[i] = src[edges.begin + i]
        for k in range(request.roots // len(weights) - 1):
            roots[(1 + k) * len(weights) + i] = request.candidates[edges.first_candidate + i, k]


@inner()
def _mark_present(request: PlanRequest, present: np.ndarray, edges: Bounds) -> None:
    candidates = request.candidates[edges.first_candidate :][: edges.end - edges.begin]
    for k in range(len(present)):
        for i in range(present.shape[1]):
            present[k, i] = i < len(candidates) and candidates[i, k] != NONE


@inner()
def _time_roots(request: PlanRequest, times: np.ndarray, begin: int) -> None:
    for first in range(0, request.roots, request.local_batch):
        for i in range(request.local_batch):
            times[first + i] = begin + i


@inner()
def _number_targets(
    history: History,
    request: PlanRequest,
    block: Block,
    upper: Block,
    nodes: np.ndarray,
    scratch: Scratch,
    at: int,
    known: int,
) -> int:
    """Give each neighbour of the known targets its own, or with `dedup` the one of that node and time.

    Slots are taken in order, so the targets of an earlier hop get the numbers that they had.
    """
    peers, events = block.row[at, :known].reshape(-1), block.feature[at, :known].reshape(-1)
    numbers, count = upper.row[at, :known].reshape(-1), request.roots
    for slot in range(len(peers)):
        numbers[slot] = history.first_at_time[max(0, events[slot])]
    table = new_table(scratch.table, len(peers) if request.dedup else 0)
    for slot in range(len(peers)):
        if request.dedup and not slot % SEARCHES:
            count_earlier(history, peers[slot:], numbers[slot:], scratch.searches, False)
        peer, number = peers[slot], NONE
        if peer != NONE:
            time, number = history.first_at_time[events[slot]], count
            if request.dedup:  # the node's first entry at that time stands for both
                number = number_of(table, history.offsets[peer] + numbers[slot], count)
            nodes[number], scratch.times[number] = peer, time
            count += number == count
        numbers[slot] = number
    return count


@inner()
def _count_requests(
    request: PlanRequest, block: Block, upper: Block, nodes: np.ndarray, each: np.ndarray, at: int, hops: int
) -> int:
    """The rows that the batch would ask for if no two targets were merged."""
    total = 0
    for target in range(len(each)):
        each[target] = (nodes[target] != NONE) + count_present(block.row[at, target])
    for root in range(request.roots):
        total += each[root]
        for near in upper.row[at, root]:
            if near != NONE:
                total += each[near]
                for far in upper.row[at, near][: request.neighbours * (hops - 1)]:
                    total += 0 if far == NONE else each[far]
    return total


@inner()
def _draw_dropout(
    request: PlanRequest,
    mask: np.ndarray,
    nodes: np.ndarray,
    scratch: Scratch,
    first: int,
    stop: int,
    layer: int,
) -> None:
    if not request.dropout:
        mask[first:stop] = -1
        return
    heads, size = mask.shape[1], request.local_batch
    for start in range(first, stop, size):  # so the roots come a side at a time
        times = scratch.times[start : min(start + size, stop)]
        slots, drawn = scratch.table[: len(times)], scratch.table[size:]
        for head in range(heads):
            for i in range(len(times)):
                side = start // size if start < request.roots else _NODE_SIDES + nodes[np.uint64(start + i)]
                slots[i] = (layer * _LAYER_SIDES + side) * heads + head
            draw_dropout_masks(
                drawn, request.seed, request.epoch, times, slots, request.neighbours, request.dropout
            )
            for i in range(len(times)):
                mask[np.uint64(start + i), head] = drawn[i]


@inner()
def _find_neighbours(
    history: History,
    request: PlanRequest,
    seeds: Seeds,
    block: Block,
    scratch: Scratch,
    at: int,
    first: int,
    stop: int,
) -> None:
    """Their times are looked up in a second loop, which knows them ahead."""
    nodes, peers, events, ages = seeds.row[at, :stop], block.row[at], block.feature[at], block.age[at]
    times, latest = scratch.times, scratch.events
    for target in range(first, stop):
        latest[target] = 0 if nodes[target] == NONE else history.first_at_time[times[target]]
    for target in range(first, stop):
        if not (target - first) % SEARCHES:
            count_earlier(history, nodes[target:], latest[target:], scratch.searches, True)
        own_peers, own_events, earlier = peers[target], events[target], latest[target]
        high, found = history.offsets[nodes[target]] + earlier, min(request.neighbours, earlier)
        latest[target] = history.events[high - 1] if earlier else NONE
        for j in range(len(own_peers)):
            own_peers[j] = own_events[j] = NONE
            if j < found:
                listed = np.uint64(high - 1 - j)  # unsigned, so that Numba does not check for wrapping
                own_peers[j], own_events[j] = history.peers[listed], history.events[listed]
    for target in range(first, stop):
        own_events, own_ages, later = events[target], ages[target], events[min(target + AHEAD // 2, stop - 1)]
        now = 0.0 if latest[target] == NONE else history.elapsed[times[target]]
        for j in range(len(own_events)):
            prefetch_at(history.elapsed, later[j])
            own_ages[j] = 0.0 if own_events[j] == NONE else now - history.elapsed[np.uint32(own_events[j])]
        age = -1.0 if latest[target] == NONE else now - history.elapsed[latest[target]]
        if target < request.roots:
            seeds.age[at, target] = age
