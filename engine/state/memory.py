"""Node memory: the state table, and what `read`, `relay` and `write` do with it."""

import copy
from collections.abc import Hashable, Sequence
from typing import Self

from torch import Tensor

from engine.kernels.rows import gather_rows, scatter_rows
from engine.plan.buffer import Layout
from engine.plan.parts import Plan
from engine.plan.planner import Planner
from engine.profile.run import Traffic
from engine.state.placement import Placement
from engine.strategies.strategy import Strategy


class NodeMemory:
    """All in this process. Plans come through it, so that a sharded one can route them."""

    def __init__(self, planner: Planner, nodes: int, width: int, placement: Placement, fused: bool) -> None:
        self._planner, self._fused, self._on_host = planner, fused, placement.on_host
        self.layout: Layout = planner.layout
        # The last row takes the writes that `scatter_rows` skips.
        self._table = placement.zeros((nodes * planner.layout.units + 1, width), "the nodes' memory")

    @property
    def rows(self) -> Tensor:
        return self._table[:-1]

    def ownership(self) -> dict[str, Tensor]:
        """What a checkpoint needs to tell whose rows these are."""
        return {}

    def planned_by(self, planner: Planner, strategy: Strategy) -> Self:
        """The same rows, for passes of another layout."""
        other = copy.copy(self)
        other._planner, other.layout = planner, planner.layout
        return other

    def begin(self, chunks: int, reads: range, writes: range) -> None:
        """A pass, in which only those steps read, and those write."""

    def fill(self, buffer: Plan, batches: range, padded: bool) -> Sequence[Hashable]:
        return self._planner.fill(buffer, batches, padded)

    def read(self, out: Tensor, plan: Plan, units: slice, chunk: int) -> None:
        gather_rows(out, self._table, plan.memory.read[units], fused=self._fused, on_host=self._on_host)

    def relay(self, out: Tensor, ring: Tensor, plan: Plan) -> None:
        gather_rows(out, ring, plan.memory.relay, fused=self._fused)

    def write(self, rows: Tensor, plan: Plan) -> None:
        scatter_rows(self._table, rows, plan.memory.write, fused=self._fused, on_host=self._on_host)

    def traffic(self) -> Traffic:
        """What the pass has sent between workers."""
        return Traffic()
