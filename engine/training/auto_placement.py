"""Settles `--placement auto`: on the device, unless the runs' tables would leave a GPU too little room."""

import dataclasses
from collections.abc import Sequence

import torch

from engine.config import RunConfig
from engine.state.placement import Placement
from engine.training.datasets import AnyDataset
from engine.training.resolve import resolve

_TABLES_SHARE = 0.75  # the rest is for plans, libraries' workspaces and fragmentation


def choose_placements(runs: Sequence[tuple[AnyDataset, RunConfig]]) -> list[RunConfig]:
    """A comparison's runs exist side by side and must be alike, so they get one answer."""
    resolved = [(dataset, resolve(config)) for dataset, config in runs]
    # Workers would have to agree, and each sees another GPU.
    gpus = {config.device for _, config in resolved if config.placement == "auto" and not config.distributed}
    crowded = any(
        _table_bytes(resolved, gpu) > _TABLES_SHARE * free_gpu_memory(torch.device(gpu))
        for gpu in gpus - {"cpu"}
    )
    choice = "host" if crowded and not any(config.distributed for _, config in runs) else "device"
    return [
        dataclasses.replace(config, placement=choice) if config.placement == "auto" else config
        for _, config in runs
    ]


def placement_warnings(asked: RunConfig, chosen: RunConfig) -> list[str]:
    if (asked.placement, chosen.placement) != ("auto", "host"):
        return []
    tables = (
        "signals" if chosen.on_snapshots else "features" + " and the nodes' memory" * bool(chosen.spec.state)
    )
    return [f"Chose host placement: the graph's {tables} would leave the GPU too little room."]


def free_gpu_memory(device: torch.device) -> int:
    """What torch could still allocate, beside other processes and under its own cap."""
    free, total = torch.cuda.mem_get_info(device)
    cap = int(total * torch.cuda.get_per_process_memory_fraction(device))
    return min(free + torch.cuda.memory_reserved(device), cap) - torch.cuda.memory_allocated(device)


def _table_bytes(runs: Sequence[tuple[AnyDataset, RunConfig]], gpu: str) -> int:
    there = [(dataset, run) for dataset, run in runs if run.device == gpu and run.placement != "host"]
    placement = Placement(torch.device(gpu), on_host=False)
    shared = sum(dataset.bytes_to_place(placement) for dataset in {dataset for dataset, _ in there})
    return shared + sum(dataset.state_bytes(config) for dataset, config in there)
