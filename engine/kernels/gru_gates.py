"""A GRU's gates in one kernel each way."""

from typing import Any

import torch
from torch import Tensor

from engine.kernels import cuda, gru_gates_cpu
from engine.kernels.cpu_launch import launch_parallel
from engine.kernels.derivatives import first_order_only

_THREADS = 256


def gru_gates(
    from_input: Tensor, from_memory: Tensor, inputs: Tensor, event: Tensor, *, fused: bool
) -> Tensor:
    """The new memory, from the GRU's two products, each [rows, 3 × dim] in torch's order of gates.

    The old memory is the first `dim` columns of `inputs`, and gets no gradient. A row whose `event` is
    negative keeps it. The CPU's kernels take only the candidate's third of `from_memory`: the other two
    are added into `from_input`.
    """
    if fused:
        assert from_memory.shape[1] * (1 if inputs.is_cuda else 3) == from_input.shape[1]
        return _Fused.apply(from_input, from_memory, inputs, event)
    (input_r, input_z, input_n), (memory_r, memory_z, memory_n) = (
        from_input.chunk(3, 1),
        from_memory.chunk(3, 1),
    )
    memory = inputs[:, : input_r.shape[1]]
    candidate = torch.tanh(input_n + torch.sigmoid(input_r + memory_r) * memory_n)
    updated = torch.lerp(candidate, memory, torch.sigmoid(input_z + memory_z))
    return torch.where(event[:, None] >= 0, updated, memory)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_memory: Tensor, inputs: Tensor, event: Tensor) -> Tensor:
        operands = (from_input.contiguous(), from_memory.contiguous(), inputs, event)
        ctx.save_for_backward(*operands)
        out = from_input.new_empty(len(event), from_input.shape[1] // 3)
        if out.is_cuda:
            _launch("gru_gates_forward", out.shape, inputs, out, *operands)
        else:
            launch_parallel(gru_gates_cpu.forward, out, *operands)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        operands = from_input, from_memory, inputs, _ = ctx.saved_tensors
        gradients = torch.empty_like(from_input), torch.empty_like(from_memory)
        if d_out.is_cuda:
            _launch("gru_gates_backward", d_out.shape, inputs, *gradients, d_out.contiguous(), *operands)
        else:
            launch_parallel(gru_gates_cpu.backward, *gradients, d_out.contiguous(), *operands)
        return *gradients, None, None


def _launch(name: str, shape: torch.Size, inputs: Tensor, *arguments: Tensor) -> None:
    blocks = cuda.blocks_for(shape.numel(), _THREADS)
    cuda.module("gru_gates", inputs.device).launch(
        name, blocks, _THREADS, *arguments, *shape, inputs.shape[1]
    )
