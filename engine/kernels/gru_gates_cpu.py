"""A GRU's gates in Numba. Reset and update come with the memory's product added in."""

import numpy as np

from engine.kernels import cpu
from engine.kernels.cpu_threads import parallel
from engine.plan.jit import inner

_ONE, _TWO = np.float32(1), np.float32(2)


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


@parallel
def forward(
    share: int,
    shares: int,
    out: np.ndarray,
    from_input: np.ndarray,
    memory_n: np.ndarray,
    inputs: np.ndarray,
    event: np.ndarray,
) -> None:
    dim = out.shape[1]
    gates = np.empty((3, dim), np.float32)
    for row in range(len(out) * share // shares, len(out) * (share + 1) // shares):
        if event[row] < 0:
            cpu.copy(out[row], inputs[row, :dim])
            continue
        _gates(from_input[row], memory_n[row], gates)
        for i in range(dim):
            out[row, i] = gates[2, i] + gates[1, i] * (inputs[row, i] - gates[2, i])


@parallel
def backward(
    share: int,
    shares: int,
    d_input: np.ndarray,
    d_memory_n: np.ndarray,
    d_out: np.ndarray,
    from_input: np.ndarray,
    memory_n: np.ndarray,
    inputs: np.ndarray,
    event: np.ndarray,
) -> None:
    dim = d_out.shape[1]
    gates = np.empty((3, dim), np.float32)
    for row in range(len(d_out) * share // shares, len(d_out) * (share + 1) // shares):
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
