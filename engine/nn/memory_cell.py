"""The recurrent cell that applies a node's last event to its memory."""

from torch import Tensor, nn

from engine.kernels.gru_gates import gru_gates
from engine.kernels.linear import linears


class MemoryGRU(nn.GRUCell):
    """A GRU whose old state is the first columns of its input, and which spares rows with no event."""

    def __init__(self, input_size: int, hidden_size: int, *, fused: bool) -> None:
        super().__init__(input_size, hidden_size)
        self.fused = fused

    def update(self, inputs: Tensor, event: Tensor) -> Tensor:
        from_input, from_memory = linears(
            (inputs, self.weight_ih, self.bias_ih),
            (inputs[:, : self.hidden_size], self.weight_hh, self.bias_hh),
            fused=self.fused,
        )
        return gru_gates(from_input, from_memory, inputs, event, fused=self.fused)
