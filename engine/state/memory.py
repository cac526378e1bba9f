"""Node memory: the state table, and what `read`, `relay` and `write` do with it."""

import copy
from typing import Self

from torch import Tensor

from engine.kernels.rows import gather_rows, scatter_rows
from engine.plan.parts import Memory, Plan
from engine.plan.planner import Planner
from engine.state.placement import Placement
from engine.strategies.strategy import Strategy


class NodeMemory:
    """All in this process. Plans come through it, so that a sharded one can route them."""

    def __init__(self, planner: Planner, nodes: int, width: int, placement: Placement, fused: bool) -> None:
        self._planner, self._layout, self._fused, self._on_host = (
            planner,
            planner.layout,
            fused,
            placement.on_host,
        )
        # The last row takes the writes that `scatter_rows` skips.
        self._table = placement.zeros((nodes * self._layout.units + 1, width), "the nodes' memory")
        self.chunks = 1

    @property
    def rows(self) -> Tensor:
        return self._table[:-1]

    def ownership(self) -> dict[str, Tensor]:
        """What a checkpoint needs to tell whose rows these are."""
        return {}

    def planned_by(self, planner: Planner, strategy: Strategy) -> Self:
        """The same rows, for passes of another layout."""
        other = copy.copy(self)
        other._planner, other._layout = planner, planner.layout
        return other

    def fill(self, buffer: Plan, batches: range, padded: bool) -> list[tuple[int, ...]]:
        return self._planner.fill(buffer, batches, padded)

    def read(self, out: Tensor, units: Tensor, batch: int, chunk: int) -> None:
        gather_rows(out, self._table, units, fused=self._fused, on_host=self._on_host)

    def relay(self, out: Tensor, ring: Tensor, plan: Memory, batch: int) -> None:
        gather_rows(out, ring, plan.relay, fused=self._fused)

    def write(self, rows: Tensor, outputs: Tensor, plan: Memory, batch: int) -> None:
        """`rows` has one for each write, and `outputs` one for each end of an event."""
        scatter_rows(self._table, rows, plan.write, fused=self._fused, on_host=self._on_host)
