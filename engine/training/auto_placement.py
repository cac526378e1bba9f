"""Settles `--placement auto`: the device if the runs' tables leave it room, else the host, else the disk."""

import dataclasses
from collections.abc import Sequence

import torch

from engine.config import RunConfig
from engine.distributed.neighbours import neighbours
from engine.distributed.rank import current_rank
from engine.distributed.world import join
from engine.state.placement import Placement, free_memory
from engine.training.datasets import AnyDataset
from engine.training.events.dataset import Dataset
from engine.training.resolve import resolve

_TABLES_SHARE = 0.75  # the rest is for plans, libraries' workspaces and fragmentation
_FARTHER = ("device", "host", "disk")

Runs = Sequence[tuple[AnyDataset, RunConfig]]


def choose_placements(runs: Runs) -> list[RunConfig]:
    """A comparison's runs exist side by side and must be alike, so they get one answer, as workers do."""
    resolved = [(dataset, resolve(config)) for dataset, config in runs]
    undecided = [config for _, config in resolved if config.placement == "auto"]
    choice = max((_choose(resolved, device) for device in {run.device for run in undecided}), default=0)
    if undecided and current_rank() and any(config.distributed for _, config in runs):
        workers = max(config.workers for _, config in runs)
        choice = max(join(undecided[0].timeout).tell_each_other("placement", choice, workers))
    return [
        dataclasses.replace(config, placement=_FARTHER[min(choice, 1) if config.on_snapshots else choice])
        if config.placement == "auto"
        else config
        for _, config in runs
    ]


def placement_warnings(asked: RunConfig, chosen: RunConfig) -> list[str]:
    if asked.placement != "auto" or chosen.placement == "device":
        return []
    if chosen.placement == "disk":
        return ["Chose disk placement: a copy of the graph's features would leave the host too little room."]
    tables = (
        "signals" if chosen.on_snapshots else "features" + " and the nodes' memory" * bool(chosen.spec.state)
    )
    return [f"Chose host placement: the graph's {tables} would leave the GPU too little room."]


def _choose(runs: Runs, name: str) -> int:
    """A position in `_FARTHER`."""
    device = torch.device(name)
    there = [
        (dataset, run) for dataset, run in runs if run.device == name and run.placement in ("auto", "device")
    ]
    datasets = {dataset for dataset, _ in there}
    if device.type != "cpu":
        shared = sum(dataset.bytes_to_place(Placement(device, on_host=False)) for dataset in datasets)
        own = sum(dataset.state_bytes(config) for dataset, config in there)
        if (shared + own) * _count_sharers(there) <= _TABLES_SHARE * free_memory(device):
            return 0
    on_host = Placement(device, on_host=device.type != "cpu")
    copied = sum(dataset.bytes_to_place(on_host) for dataset in datasets if isinstance(dataset, Dataset))
    return 2 if copied > _TABLES_SHARE * free_memory(torch.device("cpu")) else int(on_host.on_host)


def _count_sharers(runs: Runs) -> int:
    """The workers on one GPU, as many as there can be."""
    config = max((config for _, config in runs), key=lambda config: config.workers)
    near = min(config.workers, len(neighbours(config.timeout).gpus)) if config.distributed else 1
    return 1 if config.backend == "nccl" else near
