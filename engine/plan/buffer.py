"""The layout of a plan buffer: the plans of consecutive batches, in one buffer that one copy can move."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

NONE = -1
"""The index of nothing: a missing neighbour, a row with no event, or padding."""

# The columns of `Plan.counts`.
COUNTS = 8
REQUESTED, ROWS, READ, FORWARDED, WRITTEN, STAGED, ROWS_WITH_EVENT, DISTINCT = range(COUNTS)


class Plan(NamedTuple):
    """A batch's plan, as arrays or tensors. On a plan buffer, each field has one more axis in front.

    Roots are the sources, then the destinations, then the negatives, each padded to the worker's share.
    A *row* is one of the batch's memory rows; a *feature* is a position in the features that the
    kernels see, which are the graph's own or those staged for the batch.
    """

    position: Any  # [1] the batch's number within the pass
    counts: Any
    event_weight: Any  # [events] each score's share of the loss; 0 for padding

    root_row: Any  # [roots]
    root_age: Any
    neighbour_row: Any  # [roots, neighbours], latest first
    neighbour_feature: Any
    neighbour_age: Any
    dropout_mask: Any  # [roots, heads], a bit a neighbour

    # The two above transposed, so that backward can sum into rows in a fixed order.
    root_order: Any
    root_offsets: Any  # [rows + 1]
    neighbour_order: Any
    neighbour_offsets: Any

    row_node: Any  # [rows]
    read_node: Any  # [rows × units] of the state table; NONE where the row is forwarded
    relay_source: Any  # where in the ring of outputs a forwarded row is
    row_feature: Any  # of its last event
    row_gap: Any

    staged_event: Any  # [staged]

    write_node: Any  # [2 × events], for each event's two ends; NONE unless it is the node's last
    write_source: Any  # with mailboxes `write_node` is longer, and this is the end that writes each
    write_rows: Any  # [2 × events × 2] the rows of that end and of its peer


FLOAT_FIELDS = ("event_weight", "root_age", "neighbour_age", "row_gap")
ROW_FIELDS = ("row_node", "row_feature", "row_gap")
UNIT_FIELDS = ("read_node", "relay_source")
OFFSET_FIELDS = ("root_offsets", "neighbour_offsets")


@dataclass(frozen=True)
class Layout(ABC):
    """Where each field of a kind of plan lies on a plan buffer."""

    plan: ClassVar[type]
    batches: int

    @abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each field's largest shape in one batch."""

    @abstractmethod
    def cut(self, buffer: Any, index: int, shape: Any) -> Any:
        """One batch's plan, cut to the shape that the planner gave it."""

    @property
    def words(self) -> int:
        return self.batches * sum(map(math.prod, self.shapes().values()))

    def view(self, storage: Any, float_type: Any) -> Any:
        """Cut an int32 array or tensor of `words` elements into a plan buffer's fields."""
        fields, start = {}, 0
        for name, shape in self.shapes().items():
            words = storage[start : start + self.batches * math.prod(shape)]
            start += len(words)
            fields[name] = (words.view(float_type) if name in FLOAT_FIELDS else words).reshape(
                self.batches, *shape
            )
        return self.plan(**fields)

    def batch(self, buffer: Any, index: int, lengths: dict[str, int]) -> Any:
        return self.plan(*(field[index, : lengths.get(name)] for name, field in buffer._asdict().items()))


@dataclass(frozen=True)
class PlanLayout(Layout):
    plan: ClassVar[type] = Plan
    local_batch: int
    """A worker's events in a batch."""
    units: int
    """A node's rows in the state table."""
    writes: int
    neighbours: int
    heads: int
    max_rows: int
    max_staged: int

    def shapes(self) -> dict[str, tuple[int, ...]]:
        roots = 3 * self.local_batch
        slots = (roots, self.neighbours)
        return {
            "position": (1,),
            "counts": (COUNTS,),
            "event_weight": (self.local_batch,),
            **dict.fromkeys(("root_row", "root_age", "root_order"), (roots,)),
            **dict.fromkeys(("neighbour_row", "neighbour_feature", "neighbour_age"), slots),
            "dropout_mask": (roots, self.heads),
            "neighbour_order": (math.prod(slots),),
            **dict.fromkeys(OFFSET_FIELDS, (self.max_rows + 1,)),
            **dict.fromkeys(ROW_FIELDS, (self.max_rows,)),
            **dict.fromkeys(UNIT_FIELDS, (self.max_rows * self.units,)),
            "staged_event": (self.max_staged,),
            "write_node": (self.writes,),
            "write_source": (self.writes if self.units > 1 else 0,),
            "write_rows": (4 * self.local_batch,),
        }

    def cut(self, buffer: Plan, index: int, shape: tuple[int, int]) -> Plan:
        """The shape is so many rows and staged events."""
        rows, staged = shape
        lengths = dict.fromkeys(ROW_FIELDS, rows) | dict.fromkeys(OFFSET_FIELDS, rows + 1)
        lengths |= dict.fromkeys(UNIT_FIELDS, rows * self.units)
        return self.batch(buffer, index, lengths | {"staged_event": staged})


def chunk_of(rows: int, chunk: int, chunks: int, units: int = 1) -> slice:
    """One of a batch's equal chunks of rows, or their units."""
    return slice(rows * chunk // chunks * units, rows * (chunk + 1) // chunks * units)
