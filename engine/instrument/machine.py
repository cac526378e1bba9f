"""What this machine has, found without importing torch."""

import functools
import importlib.metadata
import importlib.util
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from engine.instrument import nvml
from engine.util.resources import usable_cores

if TYPE_CHECKING:
    from engine.profile.run import Machine

_PACKAGES = ("dgnn-workbench", "torch", "numba", "numpy", "cuda-bindings")
_PRINT_GPUS = """
from cuda.bindings import driver
if not driver.cuInit(0)[0]:
    for number in range(driver.cuDeviceGetCount()[1]):
        print(driver.cuDeviceGetName(256, driver.cuDeviceGet(number)[1])[1].partition(b"\\0")[0].decode())
"""


def torch_cuda_version() -> str | None:
    """The CUDA release that the installed torch was built for."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    text = Path(spec.origin).with_name("version.py").read_text(encoding="utf-8")
    found = re.search(r"^cuda\b.*= *['\"]([\d.]+)", text, re.MULTILINE)
    return found[1] if found else None


def gpu_name() -> str | None:
    """The GPU that a run would use as `cuda:0`, if any."""
    return next(iter(gpu_names()), None)


def gpu_names() -> list[str]:
    return _cuda_devices(os.environ.get("CUDA_VISIBLE_DEVICES")) if torch_cuda_version() else []


@functools.cache
def _cuda_devices(_visible: str | None) -> list[str]:
    """Only CUDA knows: NVML lists hidden GPUs too, and in another order.

    Another process asks, since one that has started CUDA cannot use it in the children that it forks.
    """
    asked = subprocess.run([sys.executable, "-P", "-c", _PRINT_GPUS], capture_output=True, text=True)
    return asked.stdout.splitlines()


def gpu_available() -> bool:
    return gpu_name() is not None


def cpu_name() -> str:
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1]
    return platform.processor() or platform.machine()


def describe_machine(gpu: str | None) -> "Machine":
    """This machine as a profile records it: hardware and versions, but no host or user name."""
    from engine.profile.run import Machine  # brings pandas, which the functions above do without

    versions: dict[str, str | None] = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    if gpu:
        versions |= {"cuda": torch_cuda_version(), "driver": nvml.driver_version()}
    return Machine(
        cpu=cpu_name(),
        cores=usable_cores(),
        gpu=gpu,
        platform=f"{platform.system()} {platform.machine()}",
        versions={name: version for name, version in versions.items() if version},
    )
