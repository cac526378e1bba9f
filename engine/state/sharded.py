"""Node memory that workers share out. Its rows travel by all-to-all, along the plan's routes."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from engine.distributed.worker_group import WorkerGroup
from engine.kernels.rows import gather_rows, scatter_rows
from engine.plan.partition import Owners
from engine.plan.parts import Plan
from engine.plan.planner import Planner
from engine.plan.routes import RELAY, WRITE, Route, RoutedShape, Router
from engine.profile.run import Traffic
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.strategies.strategy import Strategy


class ShardedMemory(NodeMemory):
    """Its stages share one inbox, which is safe because stages that send take turns."""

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
        self.owners, self._group = owners, group
        self._route_with(planner, strategy)

    def _route_with(self, planner: Planner, strategy: Strategy) -> None:
        self._router = Router(planner, self.owners, self._group, caches=strategy.dedup)
        self.layout = self._router.layout
        # The last row takes the writes that `scatter_rows` skips.
        self._inbox = torch.zeros(
            self._router.inbox_rows + 1, self._table.shape[1], device=self._table.device
        )

    def ownership(self) -> dict[str, Tensor]:
        return {"nodes": torch.from_numpy(self._held)}

    def planned_by(self, planner: Planner, strategy: Strategy) -> Self:
        other = super().planned_by(planner, strategy)
        other._route_with(planner, strategy)
        return other

    def begin(self, chunks: int, reads: range, writes: range) -> None:
        self._router.begin(chunks, reads, writes)

    def fill(self, buffer: Plan, batches: range, padded: bool) -> list[RoutedShape]:
        return self._router.fill(buffer, batches, padded)

    def read(self, out: Tensor, plan: Plan, units: slice, chunk: int) -> None:
        self._pull("read", self._table, plan.routes[chunk], self._on_host)
        gather_rows(out, self._inbox, plan.memory.read[units], fused=self._fused)

    def relay(self, out: Tensor, ring: Tensor, plan: Plan) -> None:
        self._pull("relay", ring, plan.routes[RELAY], on_host=False)
        super().relay(out, self._inbox, plan)

    def write(self, rows: Tensor, plan: Plan) -> None:
        route = plan.routes[WRITE]
        received = self._swap("write", rows, route.mine, route.mine_counts, route.theirs_counts, False)
        scatter_rows(self._table, received, route.theirs, fused=self._fused, on_host=self._on_host)
        scatter_rows(self._inbox, rows, plan.memory.write, fused=self._fused)

    def traffic(self) -> Traffic:
        """What this worker's plans of the pass have sent for, or sent."""
        tally, rank, row_bytes = self._router.tally, self._group.rank, self._table[0].nbytes
        read, relayed, written = tally.rows * row_bytes
        between = np.zeros((len(read), len(read)), np.int64)
        between[:, rank], between[rank] = read + relayed, written
        return Traffic(
            row_bytes_between=between.tolist(),
            bytes_served=(read + written).tolist(),
            padding_bytes=int(tally.padding.sum()) * row_bytes,
            route_bytes=4 * int(tally.indices[0]),
        )

    def _pull(self, stage: str, table: Tensor, route: Route, on_host: bool) -> None:
        received = self._swap(stage, table, route.theirs, route.theirs_counts, route.mine_counts, on_host)
        scatter_rows(self._inbox, received, route.mine, fused=self._fused)

    def _swap(
        self,
        stage: str,
        table: Tensor,
        rows: Tensor,
        counts: tuple[int, ...],
        expected: tuple[int, ...],
        on_host: bool,
    ) -> Tensor:
        sent, received = (self._inbox.new_empty(sum(each), table.shape[1]) for each in (counts, expected))
        gather_rows(sent, table, rows, fused=self._fused, on_host=on_host)
        self._group.all_to_all(stage, received, expected, sent, counts)
        return received
