"""Counts how often each node of a pair's two sequences occurs in either, as DyGFormer wants.

An end's sequence is the end itself, and then its neighbours.
"""

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.index import new_table, number_of
from engine.plan.jit import entry
from engine.plan.parts import Plan
from engine.plan.request import PlanRequest, Scratch, Steps, source_column


@entry()
def plan_shared(request: PlanRequest, buffer: Plan, scratch: Scratch, steps: Steps) -> None:
    """Before the rows are planned, while roots and neighbours are still named by node."""
    length, events = 1 + request.neighbours, request.local_batch
    numbers, counts = np.empty((2, length), np.int32), np.empty((2 * length, 2), np.float32)
    for step in range(*steps):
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
