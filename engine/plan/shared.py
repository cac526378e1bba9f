"""Counts how often each node of a pair's two sequences occurs in either, as DyGFormer wants.

An end's sequence is the end itself, and then its neighbours.
"""

from engine.plan.buffer import NONE
from engine.plan.index import new_table, number_of
from engine.plan.parts import Plan
from engine.plan.request import PlanRequest, Scratch, own_scratch, own_steps, source_column
from engine.plan.team import teamwork


@teamwork
def plan_shared(share: int, shares: int, request: PlanRequest, buffer: Plan, scratches: Scratch) -> None:
    """Before the rows are planned, while roots and neighbours are still named by node."""
    scratch = own_scratch(scratches, share)
    length, events = 1 + request.neighbours, request.local_batch
    numbers, counts = (
        scratch.events[: 2 * length].reshape(2, length),
        scratch.times[: 4 * length].reshape(-1, 2),
    )
    for step in own_steps(request, share, shares):
        at = step % len(buffer.position)
        roots, neighbours, shared = buffer.seeds.row[at], buffer.hops[0].row[at], buffer.pairs.shared[at]
        for pair in range(len(shared)):
            table, distinct = new_table(scratch.table, 2 * length), 0
            counts[:] = 0
            for end in range(2):
                root = (
                    events + pair if end else source_column(request, pair // events) * events + pair % events
                )
                for j in range(length):
                    node = neighbours[root, j - 1] if j else roots[root]
                    numbers[end, j] = number = NONE if node == NONE else number_of(table, node, distinct)
                    if node != NONE:
                        distinct += number == distinct
                        counts[number, end] += 1
            for end in range(2):
                for j in range(length):
                    for side in range(2):
                        shared[pair, end, j, side] = (
                            0 if numbers[end, j] == NONE else counts[numbers[end, j], side]
                        )
