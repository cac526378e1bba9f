"""The recurrent cell that applies a node's last event to its memory."""

import torch.nn.functional as F
from torch import Tensor, nn

from engine.kernels.gru_gates import gru_gates
from engine.kernels.linear import linears


class MemoryGRU(nn.GRUCell):
    """A GRU whose old state is the first columns of its input, and which spares rows with no event."""

    def __init__(self, input_size: int, hidden_size: int, *, fused: bool) -> None:
        super().__init__(input_size, hidden_size)
        self.fused = fused

    def update(self, inputs: Tensor, event: Tensor) -> Tensor:
        # On a GPU, the launches that merge the weights would cost more than merging saves.
        if self.fused and not inputs.is_cuda:
            on_inputs, on_memory = self._merge_weights()
        else:
            on_inputs, on_memory = (self.weight_ih, self.bias_ih), (self.weight_hh, self.bias_hh)
        memory = inputs[:, : self.hidden_size]
        from_input, from_memory = linears((inputs, *on_inputs), (memory, *on_memory), fused=self.fused)
        return gru_gates(from_input, from_memory, inputs, event, fused=self.fused)

    def _merge_weights(self) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """Reset and update only add their two products, so the inputs' can take in the memory's."""
        dim = self.hidden_size
        (gates, candidate), (gates_bias, candidate_bias) = (
            self.weight_hh.split(2 * dim),
            self.bias_hh.split(2 * dim),
        )
        weight = self.weight_ih + F.pad(gates, (0, self.input_size - dim, 0, dim))
        return (weight, self.bias_ih + F.pad(gates_bias, (0, dim))), (candidate, candidate_bias)
