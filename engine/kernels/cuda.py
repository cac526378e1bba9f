"""Loads compiled kernels and launches them on torch's current stream, so that CUDA graphs capture them."""

import ctypes
import functools
from typing import Any

import torch

from engine.errors import TrainingError
from engine.kernels.nvrtc import cannot_build, compile_cubin, launches_early

Argument = torch.Tensor | int | float | ctypes.Structure
_DEFAULT_SHARED_BYTES = 48 * 1024  # a kernel must ask for more
_EARLY_LAUNCH_DRIVER = 12030  # the first that can capture one
_EARLY_SHARED_PERCENT = 28  # kernels overlap on a multiprocessor only if they divide its cache alike
_C_TYPES: dict[type, Any] = {int: ctypes.c_int, float: ctypes.c_float}


def blocks_for(items: int, per_block: int) -> int:
    return -(-items // per_block)


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Contiguous, and aligned for 16-byte loads."""
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % 16 else tensor


def current_stream(device: torch.device) -> int:
    # The public `current_stream` builds an object, which takes as long as a launch.
    stream: int = torch._C._cuda_getCurrentRawStream(device.index)
    return stream


@functools.cache
def multiprocessors(device: torch.device) -> int:
    count: int = torch.cuda.get_device_properties(device).multi_processor_count
    return count


@functools.cache
def is_hopper(device: torch.device) -> bool:
    return bool(torch.cuda.get_device_capability(device) == (9, 0))


class Module:
    """One file of `csrc`, built for one device with one set of constants."""

    def __init__(self, source: str, device: torch.device, constants: dict[str, int]) -> None:
        major, minor = torch.cuda.get_device_capability(device)
        cubin = compile_cubin(source, 10 * major + minor, constants)
        from cuda.bindings import driver  # a Mac has none, and compile_cubin has said so by now

        self._driver = driver
        self._device = device
        self._functions: dict[str, Any] = {}
        self._shared_limits: dict[str, int] = {}
        try:
            self._call("cuInit", 0)
            self._context = self._call("cuDevicePrimaryCtxRetain", self._call("cuDeviceGet", device.index))
            with self:
                self._module = self._call("cuModuleLoadData", cubin)
        except RuntimeError as error:
            cause = f"the driver refused {source}.cu ({error})"
            raise cannot_build(cause, "Check that the driver is as new as torch's CUDA.") from error
        can_capture = self._call("cuDriverGetVersion") >= _EARLY_LAUNCH_DRIVER
        self._launches_early = can_capture and launches_early(source, 10 * major + minor)

    def launch(
        self, name: str, blocks: int, threads: int, *arguments: Argument, shared_bytes: int = 0
    ) -> None:
        """Tensors are passed as pointers, Python's numbers as `int` and `float`, and structures by value."""
        if blocks == 0:
            return
        values = [item.data_ptr() if isinstance(item, torch.Tensor) else item for item in arguments]
        types = [ctypes.c_void_p if isinstance(x, torch.Tensor) else _C_TYPES.get(type(x)) for x in arguments]
        stream, given = current_stream(self._device), (tuple(values), tuple(types))
        with self:
            function = self._function(name, shared_bytes)
            # Outside a graph the GPU waits for Python, and the longer call would only cost.
            if self._launches_early and torch.cuda.is_current_stream_capturing():
                early = self._describe_early(blocks, threads, shared_bytes, stream)
                self._call("cuLaunchKernelEx", early, function, given, 0)
            else:
                self._call(
                    "cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, given, 0
                )

    def _describe_early(self, blocks: int, threads: int, shared_bytes: int, stream: int) -> Any:
        driver = self._driver
        early, launch = driver.CUlaunchAttribute(), driver.CUlaunchConfig()
        early.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        early.value.programmaticStreamSerializationAllowed = 1
        launch.gridDimX, launch.gridDimY, launch.gridDimZ = blocks, 1, 1
        launch.blockDimX, launch.blockDimY, launch.blockDimZ = threads, 1, 1
        launch.sharedMemBytes, launch.hStream = shared_bytes, stream
        launch.attrs, launch.numAttrs = [early], 1
        return launch

    def __enter__(self) -> None:
        """A lane's thread, or autograd's, may have no context, and a caller's may be another GPU's."""
        self._driver.cuCtxPushCurrent(self._context)

    def __exit__(self, *_: object) -> None:
        self._driver.cuCtxPopCurrent()

    def _function(self, name: str, shared_bytes: int) -> Any:
        attributes = self._driver.CUfunction_attribute
        if name not in self._functions:
            self._functions[name] = self._call("cuModuleGetFunction", self._module, name.encode())
            if self._launches_early:
                carve_out = attributes.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
                self._call("cuFuncSetAttribute", self._functions[name], carve_out, _EARLY_SHARED_PERCENT)
        if shared_bytes > self._shared_limits.get(name, _DEFAULT_SHARED_BYTES):
            limit = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call("cuFuncSetAttribute", self._functions[name], limit, shared_bytes)
            self._shared_limits[name] = shared_bytes
        return self._functions[name]

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if status.value:
            raise TrainingError(f"{function} failed with {status.name}")
        return results[0] if results else None


@functools.cache
def module(source: str, device: torch.device, **constants: int) -> Module:
    return Module(source, device, constants)
