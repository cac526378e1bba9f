"""NVML, which any machine may lack and any GPU may support only in part."""

import functools
from collections.abc import Callable
from typing import Any

import pynvml

_MIB = 2**20
_READERS: dict[str, Callable[[Any], float]] = {
    "gpu_utilisation": lambda gpu: pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu,
    "gpu_memory": lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).used / _MIB,
    "gpu_power": lambda gpu: pynvml.nvmlDeviceGetPowerUsage(gpu) / 1e3,
    "gpu_sm_clock": lambda gpu: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_SM),
    "gpu_memory_clock": lambda gpu: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_MEM),
    "gpu_energy": lambda gpu: pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu) / 1e3,
}


@functools.cache
def _start() -> None:
    pynvml.nvmlInit()


def _ask(question: Callable[[], Any]) -> Any:
    try:
        _start()
        return question()
    except pynvml.NVMLError:
        return None


def driver_version() -> str | None:
    return _ask(pynvml.nvmlSystemGetDriverVersion)


def first_gpu_name() -> str | None:
    return _ask(lambda: pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0)))


class Gpu:
    """One GPU, found by UUID because NVML's numbering ignores CUDA_VISIBLE_DEVICES."""

    def __init__(self, uuid: str) -> None:
        self._handle = _ask(lambda: pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}"))

    def read(self) -> dict[str, float]:
        """The counters that this GPU offers."""
        if self._handle is None:
            return {}
        values = {name: _ask(functools.partial(read, self._handle)) for name, read in _READERS.items()}
        return {name: float(value) for name, value in values.items() if value is not None}

    def contended(self) -> bool | None:
        """Whether a process besides ours computes here. They are counted: containers renumber them."""
        if self._handle is None:
            return None
        return _ask(lambda: len(pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle)) > 1)
