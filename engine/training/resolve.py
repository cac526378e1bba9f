"""Settles a configuration's open choices for this machine, and refuses those that it cannot meet."""

import dataclasses
import re

import psutil
import torch

from engine.config import RunConfig
from engine.distributed.neighbours import neighbours
from engine.distributed.rank import current_rank
from engine.errors import InputError, SetupError
from engine.instrument import nvml
from engine.instrument.machine import usable_cores
from engine.kernels.nvrtc import nvrtc_version
from engine.pipeline.replay import GRAPH_BACKENDS
from engine.strategies.grid import settle


def resolve(config: RunConfig) -> RunConfig:
    config, here = settle(config), current_rank()
    near = neighbours(config.timeout) if here and config.distributed else None
    on_cores = min(config.workers, len(near.cores)) if near else config.workers
    on_gpus = min(config.workers, len(near.gpus)) if near else config.workers
    device, backend = _device(config.device), config.backend
    if config.distributed:
        backend = _backend(config, device, on_gpus)
        in_turn = ":" not in config.device or (backend == "nccl" and on_gpus > 1)
        if here and near and device != "cpu" and in_turn:
            device = f"cuda:{near.gpus.index(here.rank) % torch.cuda.device_count()}"
    can_replay = torch.device(device).type in GRAPH_BACKENDS
    if config.replay == "on" and not can_replay:
        raise InputError("--replay on needs a GPU, since it replays CUDA graphs. Leave it out on the CPU.")
    if backend == "gloo" and device != "cpu":
        if config.replay == "on":
            raise InputError(
                "--replay on needs --backend nccl with workers: a CUDA graph cannot hold Gloo's work."
            )
        can_replay = False
    if config.rounds_products and (device == "cpu" or torch.cuda.get_device_capability(device) < (8, 0)):
        raise InputError(
            f"--precision {config.precision} needs the tensor cores of an NVIDIA GPU from Ampere on. "
            "Pass --precision float32."
        )
    if device != "cpu" and config.kernels == "fused":
        nvrtc_version()  # fails at once if the kernels cannot be built
    # Two threads on one core only slow a matrix product.
    cores = min(usable_cores(), psutil.cpu_count(logical=False) or usable_cores())
    return dataclasses.replace(
        config,
        device=device,
        backend=backend,
        replay="on" if can_replay and config.replay != "off" else "off",
        threads=config.threads or max(1, cores // on_cores),
    )


def _backend(config: RunConfig, device: str, workers: int) -> str:
    gpus = 0 if device == "cpu" else torch.cuda.device_count()
    if config.backend == "nccl" and gpus < workers:
        raise InputError(
            f"NCCL needs a GPU for each of the {workers} workers on this machine, which may use {gpus}. "
            "Pass --backend gloo."
        )
    if config.backend != "auto":
        return config.backend
    return "nccl" if gpus >= workers and ":" not in config.device else "gloo"


def why_no_gpu() -> str | None:
    """Why torch cannot use a GPU, with the remedy; `None` if it can."""
    if torch.cuda.is_available():
        return None
    name = nvml.first_gpu_name()
    if name is None:
        return "no NVIDIA GPU with a working driver was found"
    if torch.version.cuda is None:
        return f"this machine has an {name}, but torch {torch.__version__} is a CPU build; install a CUDA one"
    return (
        f"torch cannot use the {name}; check CUDA_VISIBLE_DEVICES, and that driver {nvml.driver_version()} "
        f"supports CUDA {torch.version.cuda}"
    )


def unused_gpu_warnings(config: RunConfig) -> list[str]:
    """`auto` never passes over a GPU in silence."""
    if config.device == "auto" and nvml.first_gpu_name() and (reason := why_no_gpu()):
        return [f"Running on the CPU: {reason}."]
    return []


def _device(name: str) -> str:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return "cpu"
    parsed = re.fullmatch(r"auto|cuda(?::([0-9]{1,4}))?", name)
    if parsed is None:
        raise InputError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    if reason := why_no_gpu():
        raise SetupError(f"Cannot run on {name}: {reason}. --device cpu runs without one.")
    index = torch.cuda.current_device() if parsed[1] is None else int(parsed[1])
    if index >= torch.cuda.device_count():
        raise InputError(f"There is no {name}: GPUs are numbered from 0 to {torch.cuda.device_count() - 1}.")
    return f"cuda:{index}"
