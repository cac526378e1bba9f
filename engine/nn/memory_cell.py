"""The recurrent cell that applies a node's last event to its memory."""

import torch.nn.functional as F
from torch import Tensor, nn

from engine.kernels.gru_gates import gru_gates


class MemoryGRU(nn.GRUCell):
    """A GRU whose old state is the first columns of its input, and which spares rows with no event."""

    def __init__(self, input_size: int, hidden_size: int, *, fused: bool) -> None:
        super().__init__(input_size, hidden_size)
        self.fused = fused

    def update(self, inputs: Tensor, event: Tensor) -> Tensor:
        from_input = F.linear(inputs, self.weight_ih, self.bias_ih)
        from_memory = F.linear(inputs[:, : self.hidden_size], self.weight_hh, self.bias_hh)
        return gru_gates(from_input, from_memory, inputs, event, fused=self.fused)
