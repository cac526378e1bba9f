"""Loads compiled kernels and launches them on torch's current stream, so that CUDA graphs capture them."""

import ctypes
import functools
from typing import Any

import torch

from engine.errors import TrainingError
from engine.kernels.nvrtc import cannot_build, compile_cubin

_C_TYPES: dict[type, Any] = {int: ctypes.c_int, float: ctypes.c_float}


def blocks_for(items: int, per_block: int) -> int:
    return -(-items // per_block)


class Module:
    """One file of `csrc`, built for one device with one set of constants."""

    def __init__(self, source: str, device: torch.device, constants: dict[str, int]) -> None:
        major, minor = torch.cuda.get_device_capability(device)
        cubin = compile_cubin(source, 10 * major + minor, constants)
        from cuda.bindings import driver  # a Mac has none, and compile_cubin has said so by now

        self._driver = driver
        self._device = device
        self._functions: dict[str, Any] = {}
        try:
            self._call("cuInit", 0)
            self._context = self._call("cuDevicePrimaryCtxRetain", self._call("cuDeviceGet", device.index))
            self._call("cuCtxSetCurrent", self._context)
            self._module = self._call("cuModuleLoadData", cubin)
        except RuntimeError as error:
            raise cannot_build(f"the driver refused {source}.cu ({error})") from error

    def launch(self, name: str, blocks: int, threads: int, *arguments: torch.Tensor | int | float) -> None:
        """Tensors are passed as pointers, and Python's numbers as `int` and `float`."""
        if blocks == 0:
            return
        # A lane's thread, or autograd's, may have no current context.
        self._call("cuCtxSetCurrent", self._context)
        if name not in self._functions:
            self._functions[name] = self._call("cuModuleGetFunction", self._module, name.encode())
        values = tuple(item.data_ptr() if isinstance(item, torch.Tensor) else item for item in arguments)
        types = tuple(
            ctypes.c_void_p if isinstance(item, torch.Tensor) else _C_TYPES[type(item)] for item in arguments
        )
        stream = torch.cuda.current_stream(self._device).cuda_stream
        grid = (blocks, 1, 1, threads, 1, 1)
        self._call("cuLaunchKernel", self._functions[name], *grid, 0, stream, (values, types), 0)

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise TrainingError(f"{function} failed with {status.name}")
        return results[0] if results else None


@functools.cache
def module(source: str, device: torch.device, **constants: int) -> Module:
    return Module(source, device, constants)
