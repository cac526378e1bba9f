"""Keeps uploaded graphs on disk, where a job can read them."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.errors import InputError
from engine.graphs.cache import forget_parsed
from engine.graphs.formats.containers import find_contents
from engine.graphs.formats.sidecars import feature_row_column, find_sidecars
from engine.graphs.formats.tables import read_head
from engine.graphs.options import ReadOptions
from engine.graphs.table import Remarks
from engine.util.files import home, replacing

_NAME_CHARACTERS = 60  # of up to 4 bytes each, where a name may have 255
_DIGITS = 16
_SIGNALS = "+signals"
"""The folder of an upload of signals, which no name tells from a graph. No graph's can be called so."""


class Upload(NamedTuple):
    name: str
    """Whatever the browser sent."""
    data: bytes


def keep_uploads(uploads: Sequence[Upload]) -> dict[str, Path]:
    """Where the "graph" now is, if one came; and, by option, each file that an option must name."""
    files = {_plain_name(upload.name): upload.data for upload in uploads}
    if len(files) < len(uploads):
        raise InputError("Two of these files have the same name. Rename one, or upload them in a zip file.")
    groups = _group(files)
    parts = groups.pop("graph", [])
    for option, names in groups.items():
        if len(names) > 1:
            raise InputError(
                f"{names[0]} and {names[1]} would both be the {option.replace('_', ' ')}. Upload one file "
                'for the edges, and one with "node" in its name for the nodes.'
            )
    # The folder of several parts gives the graph its name.
    graph, features = _sort_out(_keep(files, re.split(r"[-_.]", parts[0])[0] if len(parts) > 1 else ""))
    return features if graph is None else {"graph": graph} | features_to_name(graph, features)


def keep_signals(upload: Upload) -> Path:
    name = _plain_name(upload.name)
    return _keep({name: upload.data}, _SIGNALS) / name


def list_uploads() -> list[tuple[Path | None, dict[str, Path]]]:
    """Each upload's graph, if it has one, and its feature files by option."""
    found = []
    for folder in home("uploads").glob("[0-9a-f]" * _DIGITS):
        with suppress(OSError):  # another tab has just deleted it
            found.append(_sort_out(next(filter(Path.is_dir, folder.iterdir()), folder)))
    return found


def features_to_name(graph: Path, features: dict[str, Path]) -> dict[str, Path]:
    """Those that the reader would not find by itself."""
    taken = _found_by_layout(graph) if features else set()
    return {option: path for option, path in features.items() if path not in taken}


def purpose_of(name: str) -> str:
    """The option that takes a file of this name, or else "graph"."""
    if not name.lower().endswith((".npy", ".pt")):
        return "graph"
    return "node_features" if "node" in name.lower() else "edge_features"


def is_upload(file: Path) -> bool:
    return file.is_relative_to(home("uploads"))


def graph_files(graph: Path) -> list[Path]:
    """An uploaded graph's one file or its parts, without the features that came with them."""
    if not graph.is_dir():
        return [graph]
    return [graph / name for name in _group(_list_names(graph)).get("graph", [])]


def remove_uploads(files: Collection[Path]) -> None:
    """With what was parsed from them, and the folders that this leaves empty."""
    for file in filter(is_upload, files):
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot delete {file}: {error.strerror}.") from error
        with suppress(OSError):  # it holds more
            for folder in file.relative_to(home("uploads")).parents[:-1]:
                (home("uploads") / folder).rmdir()
    forget_parsed(files)


def _sort_out(folder: Path) -> tuple[Path | None, dict[str, Path]]:
    if folder.name == _SIGNALS:
        return None, dict(zip(["signals"], folder.glob("[!.]*"), strict=False))
    groups = _group(_list_names(folder))
    parts = groups.pop("graph", [])
    graph = None if not parts else folder if len(parts) > 1 else folder / parts[0]
    return graph, {option: folder / names[0] for option, names in groups.items()}


def _list_names(folder: Path) -> list[str]:
    return [file.name for file in folder.glob("[!.]*")]  # a dot marks one that is still being written


def _group(names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in sorted(names):
        groups.setdefault(purpose_of(name), []).append(name)
    return groups


def _keep(files: dict[str, bytes], subfolder: str) -> Path:
    """Their place comes from their content, so nothing is overwritten, and nothing is kept twice."""
    digest = hashlib.sha256(subfolder.encode() * (subfolder == _SIGNALS))  # the same file may be a graph too
    for name, data in sorted(files.items()):
        digest.update(f"{name}/{len(data)}/".encode())
        digest.update(data)
    folder = home(f"uploads/{digest.hexdigest()[:_DIGITS]}/{subfolder}")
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
