"""What a snapshot model tells the trainer, and what it is given."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

from torch import Tensor, nn

from engine.config import RunConfig
from engine.kernels.graph_attention.tuning import Shape
from engine.kernels.snapshot_attention import SnapshotGraph


class SnapshotView(Protocol):
    features: Tensor
    """ÂX; or X, for a model that attends."""
    graph: SnapshotGraph

    def propagate(self, values: Tensor) -> Tensor: ...


class SnapshotModel(nn.Module):
    reads_every_snapshot: ClassVar[bool] = True
    """If not, its output depends only on a step's last snapshot, and the others are never moved."""
    propagates = False
    """Whether it applies Â to something learned, and so needs edges even when ÂX is cached."""
    attention: Shape | None = None

    def __init__(self, config: RunConfig, features: int) -> None:
        """`features` is X's width."""
        super().__init__()
        self.fused = config.kernels == "fused"

    def forward(self, snapshots: Sequence[SnapshotView], nodes: Tensor | None) -> Tensor:
        """The embeddings of some nodes, or of all, after a step's snapshots."""
        raise NotImplementedError


def of_nodes(table: Tensor, nodes: Tensor | None) -> Tensor:
    # Only padding repeats a node, and its gradient is 0, so the order of the sum changes no bit.
    return table if nodes is None else table.index_select(0, nodes)
