"""A memory model of your own: `dgnn train communities --model examples/decaying_memory.py:DecayingMemory`."""

from typing import Any

import torch
from torch import Tensor, nn

import engine


class DecayingMemory(engine.MemoryModel):
    """Each event mixes a message into the memory, through a learned gate."""

    def __init__(self, config: Any, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.gate_and_message = nn.Linear(self.input_width, 2 * self.dim)
        self.output = nn.Linear(2 * self.dim, self.dim)

    def update(self, rows: Any) -> Tensor:
        gate, message = self.gate_and_message(rows.inputs).chunk(2, dim=1)
        mixed = torch.lerp(rows.memory, message.tanh(), gate.sigmoid())
        return torch.where(rows.event[:, None] >= 0, mixed, rows.memory)

    def embed(self, roots: Any) -> Tensor:
        return self.output(torch.cat([roots.memory, self.time_code(roots.age)], dim=1))
