"""Keeps large parsed graphs under `DGNN_HOME`, so that a later run maps them and parses nothing.

An entry is a folder that appears whole, by a rename, and never changes. So jobs share the cache without
waiting for each other, on NFS too. Whatever goes wrong here costs only the time to read the file.
"""

import dataclasses
import functools
import hashlib
import json
import os
import shutil
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from engine.errors import InputError
from engine.graphs.columns.kinds import Graph
from engine.graphs.leases import Lease, is_leased
from engine.graphs.stored import open_graph, store_graph
from engine.util.files import checksum, home

SIZE_VARIABLE = "DGNN_CACHE_GB"
LEAST_BYTES = 8 << 20
"""A graph with smaller arrays is parsed in a moment."""

_DEFAULT_GB = 32
_KINDS = {kind.__name__: kind for kind in get_args(Graph)}
_FOLDER, _CONTENTS, _IDS = "parsed", "contents.json", "ids.arrow"
_CHECKED_BYTES_A_ROW = 1000
"""Checking this many takes longer than parsing a row."""
_ABANDONED_SECONDS = 24 * 3600


def cached(paths: Iterable[Path], settings: Any, rows: int | None, read: Callable[[], Graph]) -> Graph:
    """What `read` gives, which must depend on nothing but those files and `settings`."""
    room, paths = _room(), list(paths)
    key = _key(paths, settings, rows) if room else None
    if key is None:
        return read()
    with suppress(OSError, InputError):
        if (graph := _opened(home(_FOLDER) / key)) is not None:
            return graph
    graph = read()
    size = sum(array.nbytes for array in _arrays(graph))
    if LEAST_BYTES <= size <= room and _key(paths, settings, rows) == key:  # or a file changed as it was read
        # JSON's ids may mix names and numbers of any size, which no Arrow column holds.
        with suppress(OSError, ValueError, OverflowError, pa.ArrowTypeError):
            _store(graph, home(_FOLDER) / key, size, room)
    return graph


def _room() -> float:
    text = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_GB)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f"{SIZE_VARIABLE} must be a number of gigabytes, or 0 for no cache, not {text!r}.")


@functools.cache
def _reader_version() -> str:
    """Any change to the reader's code may change what it reads."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _key(paths: list[Path], settings: Any, rows: int | None) -> str | None:
    try:
        if rows and sum(path.stat().st_size for path in paths) > rows * _CHECKED_BYTES_A_ROW:
            return None
        facts = [_reader_version(), settings, [_identity(path) for path in paths]]
    except (OSError, ValueError):  # the reader will say what is wrong
        return None
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _identity(path: Path) -> tuple[str, int, int, int]:
    """All of its bytes count, since writing to a mapped file need not change its times."""
    if not path.is_file():
        raise ValueError("a pipe can be read only once")
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, checksum(path)


def _arrays(graph: Graph) -> list[np.ndarray]:
    values = (getattr(graph, spec.name) for spec in dataclasses.fields(graph))
    return [value for value in values if isinstance(value, np.ndarray)]


def _checksums(folder: Path) -> dict[str, int]:
    files = (path for path in folder.iterdir() if path.name != _CONTENTS and not path.name.startswith("."))
    return {path.name: checksum(path) for path in files}


def _opened(entry: Path) -> Graph | None:
    if not entry.exists():
        return None
    try:
        lease = Lease(entry / _CONTENTS)
        contents = json.loads((entry / _CONTENTS).read_bytes())
        if contents["checksums"] != _checksums(entry):
            raise ValueError("damaged")
        graph = open_graph(entry, _KINDS[contents["kind"]])
        if (entry / _IDS).exists():
            ids = pa.ipc.open_file(pa.py_buffer((entry / _IDS).read_bytes())).read_all()[0]
            graph = dataclasses.replace(graph, node_ids=ids.to_numpy())
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        _remove(entry)
        return None
    for array in _arrays(graph):
        if isinstance(array.base, np.memmap):
            weakref.finalize(array.base.base, id, lease)  # holds the lease for as long as the mapping
    with suppress(OSError):
        os.utime(entry)
    return graph


def _store(graph: Graph, entry: Path, size: int, room: float) -> None:
    ids = None if graph.node_ids is None else pa.table({"id": pa.array(graph.node_ids)})
    size += 0 if ids is None else ids.nbytes
    # The disk's last gigabytes are for results.
    if not _make_room(entry.parent, room - size) or 2 * size > shutil.disk_usage(entry.parent).free:
        return
    with tempfile.TemporaryDirectory(prefix=".", dir=entry.parent, ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "entry")
        store_graph(graph, folder)
        folder.chmod(0o700)  # the user's file may be private
        if ids is not None:
            with (folder / _IDS).open("wb") as file, pa.ipc.new_file(file, ids.schema) as writer:
                writer.write(ids)
        contents = {"kind": type(graph).__name__, "checksums": _checksums(folder)}
        (folder / _CONTENTS).write_text(json.dumps(contents), encoding="utf-8")
        folder.rename(entry)  # fails if another job was first


def _make_room(folder: Path, allowed: float) -> bool:
    """Remove entries that no process maps, the longest unused first, until the rest take at most so much."""
    entries = []
    for entry in folder.iterdir():
        with suppress(OSError):  # another job has just removed it, or it is another user's
            used = entry.stat().st_mtime
            if not entry.name.startswith("."):
                entries.append((used, sum(path.stat().st_size for path in entry.iterdir()), entry))
            elif time.time() - used > _ABANDONED_SECONDS:
                shutil.rmtree(entry)
    total = sum(size for _, size, _ in entries)
    for used, size, entry in sorted(entries):
        if total <= allowed or allowed < 0:
            break
        if not is_leased(entry / _CONTENTS, if_unknown=time.time() - used < _ABANDONED_SECONDS):
            _remove(entry)
            total -= size
    return total <= allowed


def _remove(entry: Path) -> None:
    """Renamed first, so that no job sees half of it."""
    with suppress(OSError):
        shutil.rmtree(entry.rename(entry.with_name(f".{uuid.uuid4().hex}")))
