"""Node memory: a row for each node, or for each of this worker's."""

from torch import Tensor

from engine.kernels.rows import gather_rows, scatter_rows
from engine.state.placement import Placement


class NodeMemory:
    def __init__(self, nodes: int, width: int, placement: Placement, *, fused: bool) -> None:
        self.table = placement.zeros((nodes + 1, width), "the nodes' memory")  # with scatter_rows' spare row
        self._how = {"fused": fused, "on_host": placement.on_host}

    @property
    def rows(self) -> Tensor:
        return self.table[:-1]

    def reset(self) -> None:
        self.table.zero_()

    def read(self, out: Tensor, nodes: Tensor) -> None:
        gather_rows(out, self.table, nodes, **self._how)

    def write(self, rows: Tensor, nodes: Tensor) -> None:
        scatter_rows(self.table, rows, nodes, **self._how)
