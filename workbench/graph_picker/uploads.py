"""Keeps uploaded graphs on disk, where a job can read them."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.errors import InputError
from engine.graphs.formats.containers import find_contents
from engine.graphs.formats.sidecars import feature_row_column, find_sidecars
from engine.graphs.formats.tables import read_head
from engine.graphs.options import ReadOptions
from engine.graphs.table import Remarks
from engine.util.files import home, replacing

_NAME_CHARACTERS = 60  # of up to 4 bytes each, where a name may have 255


class Upload(NamedTuple):
    name: str
    """Whatever the browser sent."""
    data: bytes


def keep_uploads(uploads: Sequence[Upload]) -> dict[str, Path]:
    """Where the "graph" now is, if one came; and, by option, each file that an option must name."""
    files = {_plain_name(upload.name): upload.data for upload in uploads}
    if len(files) < len(uploads):
        raise InputError("Two of these files have the same name. Rename one, or upload them in a zip file.")
    groups: dict[str, list[str]] = {}
    for name in sorted(files):
        groups.setdefault(_purpose(name.lower()), []).append(name)
    parts = groups.pop("graph", [])
    for option, names in groups.items():
        if len(names) > 1:
            raise InputError(
                f"{names[0]} and {names[1]} would both be the {option.replace('_', ' ')}. Upload one file "
                'for the edges, and one with "node" in its name for the nodes.'
            )
    # The folder of several parts gives the graph its name.
    folder = _keep(files, re.split(r"[-_.]", parts[0])[0] if len(parts) > 1 else "")
    kept = {option: folder / name for option, (name,) in groups.items()}
    if not parts:
        return kept
    graph = folder if len(parts) > 1 else folder / parts[0]
    taken = _found_by_layout(graph) if kept else set()
    return {"graph": graph} | {option: path for option, path in kept.items() if path not in taken}


def is_upload(file: Path) -> bool:
    return file.is_relative_to(home("uploads"))


def _purpose(name: str) -> str:
    if not name.endswith((".npy", ".pt")):
        return "graph"
    return "node_features" if "node" in name else "edge_features"


def _keep(files: dict[str, bytes], subfolder: str) -> Path:
    """Their place comes from their content, so nothing is overwritten, and nothing is kept twice."""
    digest = hashlib.sha256()
    for name, data in sorted(files.items()):
        digest.update(f"{name}/{len(data)}/".encode())
        digest.update(data)
    folder = home(f"uploads/{digest.hexdigest()[:16]}/{subfolder}")
    with suppress(OSError):
        folder.chmod(0o700)  # the graph may be private, and the machine shared
    for name, data in files.items():
        if not os.path.isfile(folder / name):  # noqa: PTH113 (this never raises)
            with replacing(folder / name) as scratch:
                scratch.write_bytes(data)
    return folder


def _found_by_layout(graph: Path) -> set[Path]:
    """DyGLib's and TGL's features go by a column of row numbers, which an option would override."""
    with suppress(InputError):
        contents = find_contents(graph, None)
        if (
            contents.is_table
            and feature_row_column(read_head(contents, ReadOptions(), Remarks())) is not None
        ):
            return {file.path for file in find_sidecars(contents.file)}
    return set()


def _plain_name(name: str) -> str:
    """Letters, digits and the ending, which name the graph and tell its format, and cannot lead elsewhere."""
    plain = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", name)[-1])[-_NAME_CHARACTERS:]
    return plain.lstrip("._-") or "graph"
