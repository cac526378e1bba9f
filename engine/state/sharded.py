"""Node memory that workers share out: plans the routes of its rows, and moves them by all-to-all."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from engine.distributed.worker_group import WorkerGroup
from engine.kernels.rows import gather_rows, scatter_rows
from engine.plan.buffer import NONE
from engine.plan.partition import Owners
from engine.plan.parts import Memory, Plan, chunk_of
from engine.plan.planner import Planner
from engine.plan.routes import split_by_holder
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.strategies.strategy import Strategy


class Route(NamedTuple):
    """One all-to-all. This worker asks others about some of their rows, and they about some of its own."""

    mine: Tensor
    """To pull: for each row of the batch, its place among those received. To push: the rows to send."""
    mine_counts: list[int]
    theirs: Tensor
    """The rows held here that the others pull or push, in order of worker."""
    theirs_counts: list[int]


class ShardedMemory(NodeMemory):
    """Its plans name only the rows held here. The rest travel by the routes that it keeps.

    Each worker plans its own local batch, so they tell each other what they need once a plan buffer.
    """

    def __init__(
        self,
        planner: Planner,
        owners: Owners,
        width: int,
        placement: Placement,
        fused: bool,
        group: WorkerGroup,
        strategy: Strategy,
    ) -> None:
        self._held = np.flatnonzero(owners.worker == group.rank)
        super().__init__(planner, len(self._held), width, placement, fused)
        self.owners, self._group, self._strategy, self._device = owners, group, strategy, placement.device
        self._routes: list[dict[tuple[str, int, int], Route]] = [{}, {}]
        self._buffers: dict[tuple[str, bool], Tensor] = {}

    def ownership(self) -> dict[str, Tensor]:
        return {"nodes": torch.from_numpy(self._held)}

    def planned_by(self, planner: Planner, strategy: Strategy) -> Self:
        other = super().planned_by(planner, strategy)
        other._strategy, other._routes = strategy, [{}, {}]
        return other

    def fill(self, buffer: Plan, batches: range, padded: bool) -> list[tuple[int, ...]]:
        shapes = super().fill(buffer, batches, padded)
        asked: dict[tuple[str, int, int], tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        for batch, shape in zip(batches, shapes, strict=True):
            plan, units = self._layout.cut(buffer, batch - batches.start, shape).memory, self._layout.units
            for chunk in range(self.chunks):
                keys = plan.read[chunk_of(shape[0], chunk, self.chunks, units)]
                asked["read", batch, chunk] = self._route_pull(keys, *self.owners, units)
            if self._strategy.forwarded_batches:
                writers = np.arange(self._group.size, dtype=np.int32)
                ring = 2 * self._layout.local_batch * self._strategy.slots()
                asked["relay", batch, 0] = self._route_pull(plan.relay, writers, 0 * writers, ring)
            rows, positions, counts = self._split(plan.write, *self.owners, units)
            asked["write", batch, 0] = plan.write_source[positions] if units > 1 else positions, rows, counts
        self._routes[batches.start // self._layout.batches % 2] = dict(
            zip(asked, self._tell_holders(*zip(*asked.values(), strict=True)), strict=True)
        )
        return shapes

    def read(self, out: Tensor, units: Tensor, batch: int, chunk: int) -> None:
        super().read(out, units, batch, chunk)
        self._pull("read", batch, chunk, out, self._table, self._on_host)

    def relay(self, out: Tensor, ring: Tensor, plan: Memory, batch: int) -> None:
        super().relay(out, ring, plan, batch)
        self._pull("relay", batch, 0, out, ring, on_host=False)

    def write(self, rows: Tensor, outputs: Tensor, plan: Memory, batch: int) -> None:
        super().write(rows, outputs, plan, batch)
        route = self._route("write", batch, 0)
        received = self._swap("write", outputs, route.mine, route.mine_counts, route.theirs_counts, False)
        scatter_rows(self._table, received, route.theirs, fused=self._fused, on_host=self._on_host)

    def _pull(self, stage: str, batch: int, chunk: int, out: Tensor, table: Tensor, on_host: bool) -> None:
        """Fill the rows of `out` that others hold, and serve theirs from `table`."""
        route = self._route(stage, batch, chunk)
        received = self._swap(stage, table, route.theirs, route.theirs_counts, route.mine_counts, on_host)
        if len(received):
            gather_rows(out, received, route.mine, fused=self._fused)

    def _route(self, stage: str, batch: int, chunk: int) -> Route:
        return self._routes[batch // self._layout.batches % 2][stage, batch, chunk]

    def _swap(
        self, stage: str, table: Tensor, rows: Tensor, counts: list[int], expected: list[int], on_host: bool
    ) -> Tensor:
        sent, received = (
            self._buffer(stage, incoming, sum(expected if incoming else counts), table.shape[1])
            for incoming in (False, True)
        )
        gather_rows(sent, table, rows, fused=self._fused, on_host=on_host)
        self._group.all_to_all(self._strategy.lanes[stage], stage, received, expected, sent, counts)
        return received

    def _buffer(self, stage: str, incoming: bool, rows: int, width: int) -> Tensor:
        """Kept, since fresh pages would cost more than the copy into them."""
        held = self._buffers.get((stage, incoming))
        if held is None or len(held) < rows:
            held = self._buffers[stage, incoming] = torch.zeros(rows + rows // 4, width, device=self._device)
        return held[:rows]

    def _split(
        self, keys: np.ndarray, *holders: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return split_by_holder(keys, *holders, self._group.rank, self._group.size)

    def _route_pull(
        self, keys: np.ndarray, *holders: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, positions, counts = self._split(keys, *holders)
        places = np.full(len(keys), NONE, np.int32)
        places[positions] = np.arange(len(positions))
        return places, rows, counts

    def _tell_holders(
        self, mine: tuple[np.ndarray, ...], rows: tuple[np.ndarray, ...], counts: tuple[np.ndarray, ...]
    ) -> list[Route]:
        """Two collectives for all of a plan buffer's routes: how many rows each names, then which."""
        group, asked = self._group, np.stack(counts)  # [routes, workers]
        told, ones = torch.empty(asked.T.shape, dtype=torch.int64), [1] * group.size
        group.all_to_all("plan", "plan", told, ones, torch.from_numpy(asked.T.copy()), ones)
        outgoing = torch.from_numpy(_regroup(np.concatenate(rows), asked))
        incoming = outgoing.new_empty(int(told.sum()))
        group.all_to_all("plan", "plan", incoming, told.sum(1).tolist(), outgoing, asked.sum(0).tolist())

        words = np.concatenate([*mine, _regroup(incoming.numpy(), told.numpy())])
        parts = torch.from_numpy(words).to(self._device).split([*map(len, mine), *told.sum(0).tolist()])
        fields = (parts[: len(mine)], asked.tolist(), parts[len(mine) :], told.T.tolist())
        return [Route(*route) for route in zip(*fields, strict=True)]


def _regroup(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Pieces of counts[a, b] values each, from the order of (a, b) to that of (b, a)."""
    pieces = [values[start:end] for start, end in pairwise([0, *counts.cumsum().tolist()])]
    return np.concatenate([pieces[number] for number in np.arange(counts.size).reshape(counts.shape).T.flat])
