"""An event model whose nodes each have a memory, which their events update."""

from typing import ClassVar, NamedTuple

from torch import Tensor

from engine.config import RunConfig
from engine.kernels.temporal_attention import Neighbourhood
from engine.models.event_model import EventModel, Roots


class Rows(NamedTuple):
    """Some of a batch's nodes, before their update. A few may be padding, whose results are ignored."""

    inputs: Tensor
    """[rows, input_width]: its memory ‖ its last peer's ‖ its last event's features ‖ φ(gap).

    With a mailbox, only the two memories.
    """
    memory: Tensor
    """[rows, dim]: the first of those."""
    event: Tensor
    """[rows]: negative for a node that has had no event, whose features and φ are 0."""
    mails: Tensor
    mailbox: Neighbourhood | None
    """With a mailbox: a table of mails, and which of them each row has."""


class MemoryModel(EventModel):
    """Subclass it, and define `update` and `embed`. Each must treat its rows independently of one another."""

    has_mailbox: ClassVar[bool] = False

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.input_width = 2 * self.dim + (0 if self.has_mailbox else edge_features + len(self.frequencies))

    def update(self, rows: Rows) -> Tensor:
        """Each row's new memory, [rows, dim]."""
        raise NotImplementedError

    def embed(self, roots: Roots) -> Tensor:
        """Each root's embedding, [roots, dim]."""
        return roots.memory
