"""What the benchmarks share: the real graphs, and a line that says where they ran."""

import os
import sys
from pathlib import Path

import torch

from engine.graphs.events import EventGraph
from engine.graphs.load import load_events
from engine.instrument.machine import describe_machine


def data_file(folder: str, name: str) -> Path:
    path = Path(os.environ.get("DGNN_DATA", "")) / folder / name
    if not path.is_file():
        sys.exit(f"This benchmark needs {folder}/{name} in the folder that DGNN_DATA names.")
    return path


def real_graph(name: str, random_edge_features: int | None = None) -> EventGraph:
    return load_events(data_file("events", name), random_edge_features=random_edge_features)


def wikipedia() -> EventGraph:
    """With as many edge features as the original has."""
    return real_graph("wikipedia.csv", random_edge_features=172)


def print_machine(device: str) -> None:
    machine = describe_machine(None if device == "cpu" else torch.cuda.get_device_name(device))
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
    print(f"{machine.gpu or 'No GPU'}; {machine.cores} cores of {machine.cpu}; {versions}")
