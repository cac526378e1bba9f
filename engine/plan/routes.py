"""Adds to a worker's plans the routes by which their rows travel: one for each all-to-all."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from engine.config import MAX_CHUNKS
from engine.plan import messages
from engine.plan.buffer import NONE, Field, Layout, unchanged
from engine.plan.capacities import Capacities, least_capacities
from engine.plan.partition import Owners
from engine.plan.parts import Plan, PlanLayout
from engine.plan.planner import Planner
from engine.plan.transfers import CACHE, COLUMNS, Cache, Turn, count_transfers, list_transfers

RELAY, WRITE = -2, -1
"""Among a step's routes, after those of `read`'s chunks."""
_CACHED_BATCHES = 2  # of the most rows that a batch could need, which is several times what it does


class Peers(Protocol):
    """The workers, as the `plan` lane reaches them. All call these together."""

    rank: int
    size: int

    def agree_on_largest(self, values: np.ndarray) -> np.ndarray: ...

    def swap_plans(self, values: np.ndarray, counts: np.ndarray, expected: np.ndarray) -> np.ndarray: ...


class Route(NamedTuple):
    """Rows in order of worker, with NONE for padding: those that this worker's plan names, and others'."""

    mine: Any
    mine_counts: tuple[int, ...]
    theirs: Any
    theirs_counts: tuple[int, ...]


class RoutedShape(NamedTuple):
    local: tuple[int, ...]
    mine: tuple[tuple[int, ...], ...]
    theirs: tuple[tuple[int, ...], ...]
    """These two count each route's rows for each worker."""


@dataclass(frozen=True)
class RoutedLayout(Layout):
    local: PlanLayout
    workers: int

    @property
    def most_rows(self) -> tuple[int, int, int]:
        """That one message of `read`, `relay` and `write` can hold."""
        rows = self.local.max_rows * self.local.units
        return rows, rows, self.local.writes

    def describe(self) -> Plan:
        words = (self.workers * (sum(self.most_rows) + MAX_CHUNKS * self.local.units),)
        routes = (Field(words, length="mine"), Field(words, length="theirs"))
        return self.local.describe()._replace(routes=routes)

    def lengths(self, shape: RoutedShape) -> dict[str, int]:
        routed = {name: sum(map(sum, getattr(shape, name))) for name in ("mine", "theirs")}
        return self.local.lengths(shape.local) | routed

    def cut(
        self, buffer: Plan, index: int, shape: RoutedShape, convert: Callable[[Any], Any] = unchanged
    ) -> Plan:
        plan: Plan = super().cut(buffer, index, shape, convert)
        mine, theirs = (
            [
                rows[start:stop]
                for start, stop in pairwise(
                    [0, *np.cumsum(counts)[self.workers - 1 :: self.workers].tolist()]
                )
            ]
            for rows, counts in zip(plan.routes, (shape.mine, shape.theirs), strict=True)
        )
        return plan._replace(routes=tuple(map(Route, mine, shape.mine, theirs, shape.theirs)))


class Router:
    """It fills plan buffers in their order, since its cache carries over from one to the next."""

    def __init__(self, planner: Planner, owners: Owners, peers: Peers, caches: bool) -> None:
        self._planner, self._owners, self._peers = planner, owners, peers
        self.layout = RoutedLayout(planner.layout.batches, local := planner.layout, peers.size)
        slots = caches * local.units * min(len(owners.worker), _CACHED_BATCHES * local.max_rows)
        self._cache = Cache(np.empty(slots, np.int32), np.empty(slots, np.int32), np.empty(slots, np.int64))
        self.inbox_rows = CACHE + slots + local.max_rows * local.units
        self._transfers = np.empty(
            (local.batches * (local.max_rows * local.units + local.writes) + 1, COLUMNS), np.int32
        )
        self._capacities = Capacities(peers.size)

    def begin(self, chunks: int, reads: range, writes: range) -> None:
        """A pass, which takes only those steps' reads and writes. Its cache starts empty."""
        self._turn = Turn(0, chunks, reads.start, reads.stop, writes.start, writes.stop)
        self._cache.key[:] = self._cache.used[:] = NONE
        self.tally = messages.Tally(
            np.zeros((3, self._peers.size), np.int64), np.zeros(3, np.int64), np.zeros(1, np.int64)
        )

    def fill(self, buffer: Plan, steps: range, padded: bool) -> list[RoutedShape]:
        shapes = self._planner.fill(buffer._replace(routes=()), steps, padded)
        transfers, counts = self.list_transfers(buffer, steps, shapes)
        mine, theirs = self._pad(counts) if padded else self._measure(counts)
        turn, (here, told_here) = self._turn._replace(first_step=steps.start), buffer.routes
        sent, expected = mine.sum(axis=0), theirs.sum(axis=0)
        there, scratch = np.empty(sent.sum(), np.int32), np.empty((3, *mine.shape), np.int64)
        messages.pack(here, there, scratch, transfers, mine, turn.chunks, padded)
        told = self._peers.swap_plans(there, sent, expected)
        messages.unpack(told_here, told, expected.cumsum() - expected, theirs, turn.chunks)
        relays = self._planner.request.forwarded_batches > 0
        messages.add_to(self.tally, scratch[0], mine, turn, self._peers.rank, relays)

        def shape_of(at: int) -> RoutedShape:
            routes = slice(at * (turn.chunks + 2), (at + 1) * (turn.chunks + 2))
            return RoutedShape(
                shapes[at], *(tuple(map(tuple, each[routes].tolist())) for each in (mine, theirs))
            )

        return [shape_of(0)] * len(steps) if padded else list(map(shape_of, range(len(steps))))

    def list_transfers(
        self, buffer: Plan, steps: range, shapes: list[tuple[int, ...]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those of a planned buffer, and their counts by [earliest route, route, worker]."""
        rows, turn = np.array([shape[0] for shape in shapes]), self._turn._replace(first_step=steps.start)
        request, routes = self._planner.request, len(steps) * (turn.chunks + 2)
        count = list_transfers(self._transfers, buffer.memory, rows, request, turn, self._owners, self._cache)
        count_transfers(
            counts := np.zeros((routes, routes, self._peers.size), np.int32), self._transfers[:count]
        )
        return self._transfers[:count], counts

    def _measure(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each message's length, as [route, worker], both for this worker's plan and for the others'."""
        mine = counts.sum(axis=0)
        each = np.full(self._peers.size, len(mine))
        told = self._peers.swap_plans(mine.T.astype(np.int32).ravel(), each, each)
        return mine, told.reshape(mine.T.shape).T.astype(np.int64, order="C")

    def _pad(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Likewise, where every step's messages have the same lengths."""
        (rank, size), chunks = (self._peers.rank, self._peers.size), self._turn.chunks
        needed, (most, *others) = np.zeros((3, size, size), np.int64), self.layout.most_rows
        needed[:, rank] = least_capacities(counts, chunks)
        limits = np.array([most // chunks + self.layout.local.units, *others])[:, None, None]
        by_stage = np.minimum(self._capacities.choose(self._peers.agree_on_largest(needed)), limits)
        stages = np.array(([0] * chunks + [1, 2]) * (len(counts) // (chunks + 2)))
        return by_stage[:, rank].take(stages, axis=0), by_stage[:, :, rank].take(stages, axis=0)
