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
    """The machine's first GPU, whether or not CUDA may use it."""
    return _ask(lambda: pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0)))


class Gpu:
    """One GPU or MIG slice, found by UUID because NVML's numbering ignores CUDA_VISIBLE_DEVICES."""

    def __init__(self, uuid: str) -> None:
        self._handle = _ask(lambda: pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}"))
        self._sources = dict.fromkeys(_READERS, self._handle)
        if self._handle is None:
            self._handle = _ask(lambda: pynvml.nvmlDeviceGetHandleByUUID(f"MIG-{uuid}"))
            card = self._handle and _ask(
                lambda: pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(self._handle)
            )
            # A slice has its own memory and its card's clocks. The other counters include other slices' work.
            self._sources = {"gpu_memory": self._handle, "gpu_sm_clock": card, "gpu_memory_clock": card}

    def read(self) -> dict[str, float]:
        """The counters that this GPU offers."""
        values = {
            name: _ask(functools.partial(_READERS[name], gpu)) for name, gpu in self._sources.items() if gpu
        }
        return {name: float(value) for name, value in values.items() if value is not None}

    def contended(self) -> bool | None:
        """Whether a process besides ours computes here. They are counted: containers renumber them."""
        if self._handle is None:
            return None
        return _ask(lambda: len(pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle)) > 1)
