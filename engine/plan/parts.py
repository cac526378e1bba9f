"""The parts of an event model's plan, as arrays or tensors.

A *row* is one of the nodes that a batch needs. A *feature* is a position in the edge features that kernels
see, which are the graph's own or those staged for the batch. Each `order` and `offsets` is the `row` beside
them transposed, so that backward can sum into rows in a fixed order.

A *target* is a node at a time, which some layer embeds. The roots are the first targets. With several hops
their neighbours follow, each at its own event's time, and then those targets' neighbours.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from engine.models.specs import MAX_LAYERS
from engine.plan.buffer import Field, Layout

# The columns of `Plan.counts`.
REQUESTED, ROWS, READ, FORWARDED, WRITTEN, STAGED, ROWS_WITH_EVENT, DISTINCT, FROM_DISK, TARGETS = range(10)
COUNTS = TARGETS + MAX_LAYERS
"""Column TARGETS + k counts the targets within k hops of a root."""


class Seeds(NamedTuple):
    """The targets. The roots are the sources, then each column of candidates, each a local batch long."""

    weight: Any  # [events] each score's share of the loss; 0 for padding
    row: Any  # [targets]
    age: Any
    order: Any
    offsets: Any


class Block(NamedTuple):
    """What one layer sees: its targets' latest events or, with mailboxes, each row's latest mails.

    The first layer has every target, and its neighbours are rows. A later one's are the targets of the layer
    before, and its `feature` and `age` are empty, since the first's begin with them.
    """

    row: Any  # [targets, fan-out], latest first
    feature: Any
    age: Any
    dropout_mask: Any  # [targets, heads], a bit a neighbour
    order: Any
    offsets: Any


class Memory(NamedTuple):
    """What the batch reads from the state table, in which a node has `units` rows, and writes to it."""

    read: Any  # [rows × units]; NONE where the row is forwarded
    relay: Any  # where in the ring of outputs a forwarded row is
    version: Any  # with workers, the event that wrote each of those, or NONE
    feature: Any  # [rows] of its last event
    gap: Any  # before that event
    write: Any  # [2 × events], for each event's two ends; NONE unless it is the node's last
    write_source: Any  # with mailboxes `write` is longer, and this is the end that writes each
    write_rows: Any  # [2 × events × 2] the rows of that end and of its peer


class Pairs(NamedTuple):
    """Of each candidate with its source, column by column. Each is empty unless the run has a use for it."""

    present: Any  # [candidates, events]; 0 where an event has no such candidate
    history: Any  # [candidates, events, features]
    shared: Any  # [pairs, 2 ends, 1 + fan-out, 2]: how often the end and each neighbour occur on either side


class Plan(NamedTuple):
    position: Any  # [1] the batch's number within the pass
    counts: Any
    row_node: Any  # [rows]
    staged_event: Any  # [staged]
    seeds: Seeds
    hops: tuple[Block, ...]
    memory: Memory
    pairs: Pairs
    dropout_key: Any  # [roots]
    row_walks: Any  # [rows, walk lengths, width]
    labelled: Any  # [events, label ‖ features], for a classifier
    routes: tuple[Any, ...] = ()  # between workers; see routes.py


@dataclass(frozen=True)
class PlanLayout(Layout):
    local_batch: int
    """A worker's events in a batch."""
    max_targets: tuple[int, ...]
    """Within 0, 1, … hops of a root. There is one for each layer."""
    fan_out: int
    heads: int
    units: int
    """A node's rows in the state table; 0 without memory."""
    writes: int
    max_rows: int
    max_staged: int
    pairs: Pairs
    """Its fields' shapes."""
    dropout_keys: int
    walks: tuple[int, int]
    versions: bool
    labelled: int

    def describe(self) -> Plan:
        rows = Field((self.max_rows,), length="rows")
        offsets = Field((self.max_rows + 1,), length="offsets")
        blocks: list[Block] = []
        for hops, count in reversed(list(enumerate(self.max_targets))):
            length, is_first = f"targets{hops}", not blocks
            slots = Field((count, self.fan_out), length=length)
            described = slots if is_first else Field((0, self.fan_out))
            mask, order = Field((count, self.heads), length=length), Field((count * self.fan_out,))
            blocks.append(Block(slots, described, replace(described, floats=True), mask, order, offsets))
            offsets = Field((count + 1,), length=f"offsets{hops}")
        each = Field(self.max_targets[-1:], length=blocks[0].row.length)
        seeds = Seeds(
            weight=Field((self.local_batch,), floats=True),
            row=each,
            age=Field(self.max_targets[:1], floats=True),
            order=each,
            offsets=blocks[0].offsets,
        )
        return Plan(
            position=Field((1,)),
            counts=Field((COUNTS,)),
            row_node=rows,
            staged_event=Field((self.max_staged,), length="staged"),
            seeds=seeds,
            hops=tuple(blocks),
            memory=self._describe_memory(),
            pairs=Pairs(*(Field(shape, floats=True) for shape in self.pairs)),
            dropout_key=Field((self.dropout_keys,)),
            row_walks=Field(
                (self.max_rows, *self.walks), floats=True, length="rows" if all(self.walks) else None
            ),
            labelled=Field((self.local_batch, self.labelled), floats=True),
        )

    def _describe_memory(self) -> Memory:
        rows = Field((self.max_rows,), length="rows") if self.units else Field((0,))
        units = Field((self.max_rows * self.units,), length="units")
        return Memory(
            read=units,
            relay=units,
            version=units if self.versions else Field((0,)),
            feature=rows,
            gap=replace(rows, floats=True),
            write=Field((self.writes,)),
            write_source=Field((self.writes if self.units > 1 else 0,)),
            write_rows=Field((4 * self.local_batch if self.units else 0,)),
        )

    def lengths(self, shape: tuple[Any, ...]) -> dict[str, Any]:
        """A shape counts the rows, the staged events, and the targets within 1, 2, … hops."""
        rows, staged, *targets = shape
        lengths = {"rows": rows, "offsets": rows + 1, "units": rows * self.units, "staged": staged}
        for hops, count in enumerate(targets, start=1):
            lengths |= {f"targets{hops}": count, f"offsets{hops}": count + 1}
        return lengths


def chunk_of(rows: int, chunk: int, chunks: int, units: int = 1) -> slice:
    """One of a batch's equal chunks of rows, or their units."""
    return slice(rows * chunk // chunks * units, rows * (chunk + 1) // chunks * units)
