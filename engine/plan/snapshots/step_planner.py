"""Plans a snapshot model's steps: which snapshots arrive and how, and which links are scored."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from engine.graphs.snapshots import SnapshotSequence
from engine.plan.buffer import Field, Layout
from engine.plan.candidates import Sampler
from engine.plan.index import transpose
from engine.plan.jit import entry
from engine.plan.padding import capacity
from engine.plan.parts import Seeds
from engine.plan.snapshots.builder import Built, SnapshotBuilder


class Arrival(NamedTuple):
    """What `fetch` and `read` do for one snapshot."""

    edges: bool  # whether its edges are sent
    loads: bool  # whether its aggregation comes from the cache
    stores: bool  # whether that goes into the cache


class StepShape(NamedTuple):
    arrivals: tuple[Arrival, ...]  # of the step's last snapshots; the others are on the device already
    links: int
    rows: int


class StepPlan(NamedTuple):
    """A step's plan, as arrays or tensors."""

    position: Any  # [1] the step's number within the pass
    record: Any  # [arrivals, 2]: where each one's record is, and its length
    signal: Any  # [arrivals, 2]: likewise
    cache_slot: Any  # [arrivals, 1]
    target: Any  # [horizon, 2] the signals to forecast

    seeds: Seeds
    row_node: Any  # [rows] the nodes that are scored; only they need embedding


@dataclass(frozen=True)
class StepLayout(Layout):
    span: int
    """The snapshots that the model reads in a step."""
    max_links: int
    candidates: int
    max_rows: int
    horizon: int = 1

    def describe(self) -> StepPlan:
        places = Field((self.span, 2))
        roots = Field(((1 + self.candidates) * self.max_links,), length="roots")
        seeds = Seeds(
            weight=Field((self.max_links,), floats=True, length="events"),
            row=roots,
            age=Field((0,), floats=True),
            order=roots,
            offsets=Field((self.max_rows + 1,), length="offsets"),
        )
        rows = Field((self.max_rows,), length="rows")
        return StepPlan(
            Field((1,)), places, places, Field((self.span, 1)), Field((self.horizon, 2)), seeds, rows
        )

    def lengths(self, shape: StepShape) -> dict[str, int]:
        roots = (1 + self.candidates) * shape.links
        return {"events": shape.links, "roots": roots, "offsets": shape.rows + 1, "rows": shape.rows}


class Sent(NamedTuple):
    """The planner's note of an arrival."""

    step: int  # within the pass
    snapshot: int
    arrival: Arrival
    built: Built


@dataclass(frozen=True, kw_only=True)
class Reuse:
    """What may be kept on the device, and what the model needs there."""

    dedup: bool
    cache_slots: int
    keeps_edges: bool


def records_in_buffer(layout: StepLayout, dedup: bool) -> int:
    return layout.batches + layout.span - 1 if dedup else layout.batches * layout.span


class SnapshotPlanner:
    """A step is named by its last snapshot. `records` holds those of two plan buffers."""

    def __init__(
        self,
        sequence: SnapshotSequence,
        link_bounds: np.ndarray,
        sampler: Sampler,
        builder: SnapshotBuilder,
        layout: StepLayout,
        reuse: Reuse,
        records: np.ndarray,
        threads: int,
    ) -> None:
        self._sequence, self._builder, self._layout = sequence, builder, layout
        self._link_bounds, self._reuse, self._records = link_bounds, reuse, records
        self._src, self._sampler = np.require(sequence.src, np.int32, ["C", "W"]), sampler
        self._signal_words = 0 if sequence.signals is None else sequence.signals[0].size
        self._helpers = ThreadPoolExecutor(threads, "dgnn planner") if threads > 1 else None
        self.cached: dict[int, int] = {}
        """Snapshot → slot. It keeps its first entries, since an LRU never hits on a cyclic scan."""

    def begin(self, steps: range, seed: int, epoch: int) -> None:
        self._steps, self._seed, self._epoch = steps, seed, epoch
        self._has_previous = False
        self.sent: list[Sent] = []
        self.rows = np.zeros(len(steps), np.int64)

    def fill(self, buffer: StepPlan, batches: range, padded: bool) -> list[StepShape]:
        first_record = batches.start // self._layout.batches % 2 * (len(self._records) // 2)
        due: list[tuple[int, int, int, Arrival]] = []
        tasks: list[Callable[[], object]] = []
        for step in batches:
            for place, snapshot in enumerate(self._arriving(step)):
                arrival, record = self._arrival(snapshot), first_record + len(due)
                build = self._builder.smaller if self._has_previous else self._builder.whole
                tasks.append(partial(build, snapshot, self._records[record]) if arrival.edges else _nothing)
                self._has_previous = arrival.edges and self._reuse.dedup
                due.append((step, place, snapshot, arrival))

        links = [self._links(step) for step in batches]
        widths = [max(1, part.stop - part.start) if self._layout.max_links else 0 for part in links]
        if padded and self._layout.max_links:
            widths = [capacity(max(widths), self._layout.max_links, steps_an_octave=2)] * len(batches)
        tasks += [
            partial(self._plan_step, buffer, *step) for step in zip(batches, links, widths, strict=True)
        ]
        done: list[Any] = list((self._helpers.map if self._helpers else map)(lambda task: task(), tasks))

        arrivals: list[list[Arrival]] = [[] for _ in batches]
        for number, (step, place, snapshot, arrival) in enumerate(due):
            at = step - batches.start
            buffer.record[at, place] = first_record + number, done[number].words
            buffer.signal[at, place] = snapshot, self._signal_words
            buffer.cache_slot[at, place] = self.cached.get(snapshot, 0)
            arrivals[at].append(arrival)
            self.sent.append(Sent(step, snapshot, arrival, done[number]))
        rows = done[len(due) :]
        self.rows[batches.start : batches.stop] = rows
        if padded:
            rows = [capacity(max(rows), self._layout.max_rows, steps_an_octave=4)] * len(batches)
        return [StepShape(*shape) for shape in zip(map(tuple, arrivals), widths, rows, strict=True)]

    def _arriving(self, step: int) -> range:
        count = 1 if self._reuse.dedup and step else self._layout.span
        return range(self._steps[step] - count + 1, self._steps[step] + 1)

    def _arrival(self, snapshot: int) -> Arrival:
        loads = snapshot in self.cached
        if stores := not loads and len(self.cached) < self._reuse.cache_slots:
            self.cached[snapshot] = len(self.cached)
        return Arrival(self._reuse.keeps_edges or not loads, loads, stores)

    def _links(self, step: int) -> slice:
        return slice(*self._link_bounds[self._steps[step]].tolist())

    def _plan_step(self, buffer: StepPlan, step: int, links: slice, width: int) -> int:
        """Returns the number of rows that it embeds."""
        at, nodes = step % self._layout.batches, self._sequence.nodes
        buffer.position[at], buffer.target[at, :, 1] = step, self._signal_words
        buffer.target[at, :, 0] = self._steps[step] + 1 + np.arange(self._layout.horizon)
        if not width:
            return nodes
        plan = self._layout.cut(buffer, at, StepShape((), width, self._layout.max_rows))
        candidates = self._sampler.sample(range(links.start, links.stop), self._seed, self._epoch)
        return _plan_links(self._src[links], candidates, nodes, plan.seeds, plan.row_node)


def _nothing() -> Built:
    return Built(0)


@entry()
def _plan_links(
    src: np.ndarray, candidates: np.ndarray, nodes: int, seeds: Seeds, row_node: np.ndarray
) -> int:
    roots, width = seeds.row, len(seeds.weight)
    roots[:] = src[0] if len(src) else 0  # padding borrows a row, and its loss has no weight
    seeds.weight[:] = 0
    for i in range(len(src)):
        roots[i], seeds.weight[i] = src[i], 1 / candidates.size
        for k in range(candidates.shape[1]):
            roots[(1 + k) * width + i] = candidates[i, k]

    # Rows are in the nodes' order, so that gathering them walks memory forwards.
    row_of = np.zeros(nodes, np.int32)
    for node in roots:
        row_of[node] = 1
    row_node[:] = 0
    rows = 0
    for node in range(nodes):
        if row_of[node]:
            row_of[node], row_node[rows] = rows, node
            rows += 1
    for i in range(len(roots)):
        roots[i] = row_of[roots[i]]
    transpose(roots, seeds.offsets, seeds.order)
    return rows
