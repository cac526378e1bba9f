"""Tries each optional part of the machine, and says how to get those that are missing."""

from dataclasses import dataclass

import torch

from engine.instrument import nvml
from engine.instrument.machine import cpu_name, usable_cores
from engine.interop.isolation import isolating_command
from engine.interop.nsight import (
    IMPORT_NVTXT_SETTING,
    NSYS_SETTING,
    find_import_nvtxt,
    find_nsys,
    find_qdstrm_importer,
)
from engine.kernels import tilings
from engine.kernels.nvrtc import compile_cubin, compile_target, nvrtc_version
from engine.kernels.stamp import clock_offset
from engine.training.resolve import why_no_gpu

_GET_NSIGHT = "Install Nsight Systems (https://developer.nvidia.com/nsight-systems), or set {} to its path."


@dataclass(frozen=True)
class Check:
    name: str
    works: bool
    detail: str
    """What was found, or what is lost without it and how to get it."""


def doctor() -> list[Check]:
    cpu = Check("CPU", True, f"{cpu_name()}, {usable_cores()} usable cores, torch {torch.__version__}")
    return [cpu, _gpu(), _nvrtc(), _nvml(), *_nsight()]


def _gpu() -> Check:
    if reason := why_no_gpu():
        return Check("GPU", False, f"Runs use the CPU: {reason}.")
    gpu = torch.cuda.get_device_properties()
    found = f"{gpu.name}, sm_{gpu.major}{gpu.minor}, {gpu.total_memory / 2**30:.0f} GiB"
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:  # torch lists a GPU for which it has no kernels
        cause = str(error).partition("\n")[0]
        return Check("GPU", False, f"{found}, but torch {torch.__version__} cannot run on it: {cause}")
    return Check("GPU", True, found)


def _nvrtc() -> Check:
    present = torch.cuda.is_available()
    major, minor = torch.cuda.get_device_capability() if present else (9, 0)
    try:
        # No other kernel asks as much of a GPU.
        compile_cubin("products", 10 * major + minor, tilings.SMALL.constants("float32"))
        built = f"{nvrtc_version()} built kernels for {compile_target(10 * major + minor)}"
        if not present:
            return Check("NVRTC", True, f"{built}; there is no GPU to run them")
        clock_offset(torch.device("cuda", torch.cuda.current_device()))
        return Check("NVRTC", True, f"{built}, and one ran")
    except RuntimeError as error:
        return Check("NVRTC", False, str(error) if present else f"Only a GPU needs it. {error}")


def _nvml() -> Check:
    if version := nvml.driver_version():
        return Check("NVML", True, f"driver {version}")
    return Check("NVML", False, "Profiles hold no GPU counters. NVML comes with NVIDIA's driver.")


def _nsight() -> list[Check]:
    nsys, converter = find_nsys(), find_import_nvtxt()
    capturing = [
        f"`dgnn capture` needs it. {_GET_NSIGHT.format(NSYS_SETTING)}" if nsys is None else str(nsys)
    ]
    if nsys and not find_qdstrm_importer():
        capturing.append("it has no working importer, so a capture is a .qdstrm to convert elsewhere")
    if nsys and not isolating_command():
        capturing.append("`unshare` is not allowed here, so a report may hold other processes' environments")
    converting = converter or f"Export to nsys-rep needs it. {_GET_NSIGHT.format(IMPORT_NVTXT_SETTING)}"
    return [
        Check("Nsight nsys", bool(nsys), "; ".join(capturing)),
        Check("Nsight ImportNvtxt", bool(converter), str(converting)),
    ]
