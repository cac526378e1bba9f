"""Compiles the default model's CPU kernels before a step has asked for them, and without torch."""

from numba import types

from engine.kernels import gru_gates_cpu, temporal_attention_cpu

_F1, _F2, _F3, _F4 = (types.Array(types.float32, axes, "C") for axes in (1, 2, 3, 4))
_I1, _I2 = (types.Array(types.int32, axes, "C") for axes in (1, 2))
_OF_ROOTS = (_F2, _F2, _F1, _I2, _I2, _F2, _I2, types.float64, types.float64, _I1, _I1)
SIGNATURES = {
    kernel: (types.intp, types.Tuple(arguments))
    for kernel, arguments in (
        (gru_gates_cpu.forward, (*[_F2] * 4, _I1)),
        (temporal_attention_cpu.forward, (_F3, _F3, _F3, *_OF_ROOTS)),
        (temporal_attention_cpu.backward, (_F3, _F4, _F3, _F3, *_OF_ROOTS)),
        (temporal_attention_cpu.backward_nodes, (_F2, _I1, _I1, _F4, _F3, _F3, _I1)),
        (gru_gates_cpu.backward, (*[_F2] * 6, _I1)),
    )
}


def compile_kernels() -> None:
    for kernel, signature in SIGNATURES.items():
        kernel.compile(signature)
