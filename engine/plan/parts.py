"""The parts of an event model's plan, as arrays or tensors.

A *row* is one of the nodes that a batch needs. A *feature* is a position in the edge features that kernels
see, which are the graph's own or those staged for the batch. Each `order` and `offsets` is the `row` beside
them transposed, so that backward can sum into rows in a fixed order.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from engine.plan.buffer import Field, Layout

# The columns of `Plan.counts`.
COUNTS = 8
REQUESTED, ROWS, READ, FORWARDED, WRITTEN, STAGED, ROWS_WITH_EVENT, DISTINCT = range(COUNTS)


class Seeds(NamedTuple):
    """The roots: the events' sources, then each column of candidates, each padded to the local batch."""

    weight: Any  # [events] each score's share of the loss; 0 for padding
    row: Any  # [roots]
    age: Any
    order: Any
    offsets: Any


class Block(NamedTuple):
    """One hop: each root's latest events or, for a model with mailboxes, each row's latest mails."""

    row: Any  # [roots, fan-out], latest first
    feature: Any
    age: Any
    dropout_mask: Any  # [roots, heads], a bit a neighbour
    order: Any
    offsets: Any


class Memory(NamedTuple):
    """What the batch reads from the state table, in which a node has `units` rows, and writes to it."""

    read: Any  # [rows × units]; NONE where the row is forwarded
    relay: Any  # where in the ring of outputs a forwarded row is
    feature: Any  # [rows] of its last event
    gap: Any  # before that event
    write: Any  # [2 × events], for each event's two ends; NONE unless it is the node's last
    write_source: Any  # with mailboxes `write` is longer, and this is the end that writes each
    write_rows: Any  # [2 × events × 2] the rows of that end and of its peer


class Plan(NamedTuple):
    position: Any  # [1] the batch's number within the pass
    counts: Any
    row_node: Any  # [rows]
    staged_event: Any  # [staged]
    seeds: Seeds
    hops: tuple[Block, ...]
    memory: Memory


def describe_seeds(events: int, candidates: int, max_rows: int, ages: bool) -> Seeds:
    roots = (1 + candidates) * events
    return Seeds(
        weight=Field((events,), floats=True, length="events"),
        row=Field((roots,), length="roots"),
        age=Field((roots * ages,), floats=True),
        order=Field((roots,), length="roots"),
        offsets=Field((max_rows + 1,), length="offsets"),
    )


@dataclass(frozen=True)
class PlanLayout(Layout):
    local_batch: int
    """A worker's events in a batch."""
    candidates: int
    fan_outs: tuple[int, ...]
    heads: int
    units: int
    writes: int
    max_rows: int
    max_staged: int

    def describe(self) -> Plan:
        rows, units = (
            Field((self.max_rows,), length="rows"),
            Field((self.max_rows * self.units,), length="units"),
        )
        seeds = describe_seeds(self.local_batch, self.candidates, self.max_rows, ages=True)
        roots, hops = seeds.row.shape[0], []
        for fan_out in self.fan_outs:
            slots, mask = Field((roots, fan_out)), Field((roots, self.heads))
            roots = math.prod(slots.shape)
            hops.append(
                Block(slots, slots, Field(slots.shape, floats=True), mask, Field((roots,)), seeds.offsets)
            )
        memory = Memory(
            read=units,
            relay=units,
            feature=rows,
            gap=Field((self.max_rows,), floats=True, length="rows"),
            write=Field((self.writes,)),
            write_source=Field((self.writes if self.units > 1 else 0,)),
            write_rows=Field((4 * self.local_batch,)),
        )
        staged = Field((self.max_staged,), length="staged")
        return Plan(Field((1,)), Field((COUNTS,)), rows, staged, seeds, tuple(hops), memory)

    def lengths(self, shape: tuple[int, int]) -> dict[str, int]:
        rows, staged = shape
        return {"rows": rows, "offsets": rows + 1, "units": rows * self.units, "staged": staged}


def chunk_of(rows: int, chunk: int, chunks: int, units: int = 1) -> slice:
    """One of a batch's equal chunks of rows, or their units."""
    return slice(rows * chunk // chunks * units, rows * (chunk + 1) // chunks * units)
