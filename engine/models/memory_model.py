"""What a model with node memory must say and do. Everything else, from plans to workers, is done for it."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.kernels.temporal_attention import Neighbourhood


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


class Roots(NamedTuple):
    """A batch's sources, then its destinations, then its negatives."""

    memory: Tensor
    """[roots, dim], updated."""
    age: Tensor
    """[roots]: the time since the node's last event strictly before this one, or −1 if there is none."""
    nodes: Tensor
    neighbours: Neighbourhood
    """For a model that samples them: a table of updated memories, and which of them each root has."""


class MemoryModel(nn.Module):
    """Subclass it, and define `update` and `embed`. Each must treat its rows independently of one another."""

    samples_neighbours: ClassVar[bool] = False
    has_mailbox: ClassVar[bool] = False
    frequencies: Tensor

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__()
        self.dim, self.fused = config.dim, config.kernels == "fused"
        self.input_width = 2 * self.dim + (0 if self.has_mailbox else edge_features + self.dim)
        # Fixed, because learned frequencies score lower and let rounding differences grow chaotically.
        frequencies = torch.logspace(0, -9, self.dim, dtype=torch.float64) / (config.time_scale or 1)
        self.register_buffer("frequencies", frequencies.float(), persistent=False)

    def update(self, rows: Rows) -> Tensor:
        """Each row's new memory, [rows, dim]."""
        raise NotImplementedError

    def embed(self, roots: Roots) -> Tensor:
        """Each root's embedding, [roots, dim]."""
        return roots.memory

    def time_code(self, ages: Tensor) -> Tensor:
        """φ of each age, [ages, dim], and 0 for a negative one."""
        return torch.cos(ages[:, None] * self.frequencies) * (ages[:, None] >= 0)
