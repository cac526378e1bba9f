"""A graph as a folder of arrays, which several processes can map without copying."""

import dataclasses
import json
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from engine.graphs.file_features import FileFeatures

_FACTS, _FILE_ROWS = "facts.json", "file_rows"

Kind = TypeVar("Kind")


def store_graph(graph: Any, folder: Path) -> None:
    """All but the users' ids, which training does not need. Features that are in a file stay there."""
    folder.mkdir()
    facts: dict[str, Any] = {}
    for spec in dataclasses.fields(graph):
        value = None if spec.name == "node_ids" else getattr(graph, spec.name)
        if isinstance(value, FileFeatures):
            np.save(folder / _FILE_ROWS, value.rows, allow_pickle=False)
            facts[spec.name] = vars(value) | {"rows": None}
        elif isinstance(value, np.ndarray):
            np.save(folder / spec.name, value, allow_pickle=False)
        else:
            facts[spec.name] = value.item() if isinstance(value, np.generic) else value
    (folder / _FACTS).write_text(json.dumps(facts), encoding="utf-8")


def open_graph(folder: Path, kind: type[Kind]) -> Kind:
    facts = json.loads((folder / _FACTS).read_text(encoding="utf-8"))
    facts = {name: _as_tuples(value) for name, value in facts.items()}
    # Copy-on-write, because torch and Numba want arrays that could be written.
    facts |= {path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in folder.glob("*.npy")}
    if _FILE_ROWS in facts:
        described = {name: _as_tuples(value) for name, value in facts["edge_features"].items()}
        facts["edge_features"] = FileFeatures(**described | {"rows": facts.pop(_FILE_ROWS)})
    return kind(**facts)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
