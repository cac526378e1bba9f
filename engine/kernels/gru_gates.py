"""A GRU's gates in one kernel each way."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from engine.kernels import cpu, cuda
from engine.kernels.derivatives import first_order_only
from engine.plan.jit import entry, inner

_THREADS = 256
_ONE, _TWO = np.float32(1), np.float32(2)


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
            cpu.launch_parallel(_forward, out, *operands)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        operands = from_input, from_memory, inputs, _ = ctx.saved_tensors
        gradients = torch.empty_like(from_input), torch.empty_like(from_memory)
        if d_out.is_cuda:
            _launch("gru_gates_backward", d_out.shape, inputs, *gradients, d_out.contiguous(), *operands)
        else:
            cpu.launch_parallel(_backward, *gradients, d_out.contiguous(), *operands)
        return *gradients, None, None


def _launch(name: str, shape: torch.Size, inputs: Tensor, *arguments: Tensor) -> None:
    blocks = cuda.blocks_for(shape.numel(), _THREADS)
    cuda.module("gru_gates", inputs.device).launch(
        name, blocks, _THREADS, *arguments, *shape, inputs.shape[1]
    )


@inner(forceinline=True)
def _gates(from_input: np.ndarray, memory_n: np.ndarray, gates: np.ndarray) -> None:
    """Reset, update and candidate, as the rows of `gates`."""
    dim = gates.shape[1]
    flat = gates.reshape(-1)
    for i in range(2 * dim):
        flat[i] = cpu.sigmoid(from_input[i])
    input_n = from_input[2 * dim :]
    for i in range(dim):
        gates[2, i] = _TWO * cpu.sigmoid(_TWO * (input_n[i] + gates[0, i] * memory_n[i])) - _ONE  # tanh


@inner()
def _forward_rows(
    first: int,
    gates: np.ndarray,
    out: np.ndarray,
    from_input: np.ndarray,
    memory_n: np.ndarray,
    inputs: np.ndarray,
    event: np.ndarray,
) -> None:
    dim = out.shape[1]
    for row in range(first, min(first + cpu.GRAIN, len(out))):
        if event[row] < 0:
            cpu.copy(out[row], inputs[row, :dim])
            continue
        _gates(from_input[row], memory_n[row], gates)
        for i in range(dim):
            out[row, i] = gates[2, i] + gates[1, i] * (inputs[row, i] - gates[2, i])


@inner()
def _backward_rows(
    first: int,
    gates: np.ndarray,
    d_input: np.ndarray,
    d_memory_n: np.ndarray,
    d_out: np.ndarray,
    from_input: np.ndarray,
    memory_n: np.ndarray,
    inputs: np.ndarray,
    event: np.ndarray,
) -> None:
    dim = d_out.shape[1]
    for row in range(first, min(first + cpu.GRAIN, len(d_out))):
        _gates(from_input[row], memory_n[row], gates)
        reset, update, candidate = gates[0], gates[1], gates[2]
        d_reset, d_update, d_candidate = d_input[row], d_input[row, dim:], d_input[row, 2 * dim :]
        live = np.float32(event[row] >= 0)
        for i in range(dim):
            d = live * d_out[row, i] * (_ONE - update[i])
            d_candidate[i] = d * (_ONE - candidate[i] * candidate[i])
            d_update[i] = d * update[i] * (inputs[row, i] - candidate[i])
        for i in range(dim):
            d_memory_n[row, i] = d_candidate[i] * reset[i]
            d_reset[i] = d_memory_n[row, i] * memory_n[row, i] * (_ONE - reset[i])


@entry(parallel=True)
def _forward(
    out: np.ndarray, from_input: np.ndarray, memory_n: np.ndarray, inputs: np.ndarray, event: np.ndarray
) -> None:
    for grain in prange(cpu.grains(len(event))):
        gates = np.empty((3, out.shape[1]), np.float32)
        _forward_rows(grain * cpu.GRAIN, gates, out, from_input, memory_n, inputs, event)


@entry(parallel=True)
def _backward(
    d_input: np.ndarray,
    d_memory_n: np.ndarray,
    d_out: np.ndarray,
    from_input: np.ndarray,
    memory_n: np.ndarray,
    inputs: np.ndarray,
    event: np.ndarray,
) -> None:
    for grain in prange(cpu.grains(len(event))):
        gates = np.empty((3, d_out.shape[1]), np.float32)
        _backward_rows(
            grain * cpu.GRAIN, gates, d_input, d_memory_n, d_out, from_input, memory_n, inputs, event
        )
