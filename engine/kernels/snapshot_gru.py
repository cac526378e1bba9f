"""T-GCN's loop over snapshots in one CUDA kernel each way; see csrc/snapshot_gru.cu."""

from typing import Any

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.kernels.derivatives import first_order_only
from engine.kernels.products import Product, multiply

_THREADS, _SHARED_FLOATS = 256, 48 * 1024 // 4
_MOST_DIM, _MOST_FEATURES = 128, 256  # beyond these a tile has too few nodes to repay reading the weights


def suits(features: Tensor, dim: int) -> bool:
    fits = dim % 4 == 0 and dim <= _MOST_DIM and features.shape[1] <= _MOST_FEATURES
    return fits and features.is_cuda and features.dtype == torch.float32 and not features.requires_grad


def constants(features: int, dim: int) -> dict[str, int]:
    fitting = _SHARED_FLOATS // (dim + max(features, dim)) // 4 - 1
    return {"DIM": dim, "FEATURES": features, "NODES": 4 * min(_THREADS // (dim // 4), fitting)}


def snapshot_gru(inputs: Tensor, on_input: Tensor, bias: Tensor, on_state: Tensor) -> Tensor:
    """The last state, from inputs of [snapshots, nodes, features], which get no gradient.

    The weights have a row for each column of the update gate, the reset gate and the candidate.
    """
    state: Tensor = _Fused.apply(inputs, on_input, bias, on_state, torch.is_grad_enabled())
    return state


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, on_input: Tensor, bias: Tensor, on_state: Tensor, training: bool
    ) -> Tensor:
        (snapshots, nodes, _), dim = inputs.shape, on_state.shape[1]
        out = inputs.new_empty(nodes, dim)
        kept = [inputs.new_empty(snapshots * nodes * training, width) for width in (3 * dim, dim)]
        weights = torch.cat([on_input.T, on_state.T])
        _launch("forward", inputs, dim, out, *kept, inputs, weights, bias, snapshots, nodes, int(training))
        ctx.save_for_backward(inputs, on_state, *kept)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, on_state, gates, states = ctx.saved_tensors
        (snapshots, nodes, _), dim = inputs.shape, on_state.shape[1]
        d_gates, reset_states = torch.empty_like(gates), torch.empty_like(states)
        given = (cuda.dense(d_out), gates, states, on_state)
        _launch("backward", inputs, dim, d_gates, reset_states, *given, snapshots, nodes)
        d_on_input, d_bias = gates.new_empty(3 * dim, inputs.shape[2]), gates.new_empty(3 * dim)
        d_on_state = gates.new_empty(3 * dim, dim)
        later = (states[nodes:], reset_states[nodes:])  # the first state is 0
        of_state = map(Product, d_on_state.split(2 * dim), d_gates[nodes:].T.split(2 * dim), later)
        multiply([Product(d_on_input, d_gates.T, inputs.flatten(0, 1), row_sums=d_bias), *of_state])
        return None, d_on_input, d_bias, d_on_state, None


def _launch(direction: str, inputs: Tensor, dim: int, *arguments: cuda.Argument) -> None:
    sizes = constants(inputs.shape[2], dim)
    blocks, threads = cuda.blocks_for(inputs.shape[1], sizes["NODES"]), dim * sizes["NODES"] // 16
    cuda.module("snapshot_gru", inputs.device, **sizes).launch(
        f"snapshot_gru_{direction}", blocks, threads, *arguments
    )
