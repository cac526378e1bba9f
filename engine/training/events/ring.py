"""The buffers that an event model's lanes share. They are allocated once, since graphs hold addresses."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from engine.plan.parts import PlanLayout
from engine.state.features import Features


class Slot(NamedTuple):
    """One batch's buffers in the ring."""

    inputs: Tensor  # `read` and `relay` fill its first columns, and `fetch` the rest
    edge_features: Tensor
    node_features: Tensor
    outputs: Tensor  # the rows to write, which later batches may also relay


class Ring:
    def __init__(
        self,
        zeros: Callable[..., Tensor],
        slots: int,
        layout: PlanLayout,
        features: Features,
        row: int,
        inputs: int,
    ) -> None:
        """`row` and `inputs` are the widths of a node's stored row, and of what updates it."""
        self.outputs = zeros(slots * 2 * layout.local_batch, row)
        self.slots = [
            Slot(
                inputs=zeros(layout.max_rows * layout.units, inputs),
                edge_features=zeros(layout.max_staged, features.edges.shape[1])
                if features.staged
                else features.edges,
                node_features=zeros(layout.max_rows, features.nodes.shape[1]),
                outputs=outputs,
            )
            for outputs in self.outputs.chunk(slots)
        ]
        self.mailed = zeros(layout.writes if layout.units > 1 else 0, row)

    def __getitem__(self, batch: int) -> Slot:
        return self.slots[batch % len(self.slots)]
