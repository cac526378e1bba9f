"""The small graphs that ship with the package."""

from dataclasses import dataclass
from pathlib import Path

from engine.graphs.datasets.catalogue import catalogue_entries
from engine.util.files import find_shipped


@dataclass(frozen=True)
class Sample:
    name: str
    description: str
    path: Path
    nodes: int
    events: int
    edge_features: int


def samples() -> dict[str, Sample]:
    """The samples by name, the default first. Reads only the catalogue."""
    folder = find_shipped("sample_graphs")
    return {
        name: Sample(
            name=name,
            description=entry["description"],
            path=folder / entry["file"],
            nodes=entry["generator"]["nodes"],
            events=entry["generator"]["events"],
            edge_features=entry["generator"]["edge_features"],
        )
        for name, entry in catalogue_entries("samples").items()
    }
