"""Keeps large parsed graphs under `DGNN_HOME`, so that a later run maps them and parses nothing.

An entry is a folder that appears whole, by a rename, and never changes. So jobs share the cache without
waiting for each other, on NFS too. Whatever goes wrong here costs only the time to read the file.
"""

import dataclasses
import functools
import hashlib
import itertools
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
import pyarrow.feather
from filelock import FileLock, Timeout

from engine.errors import InputError
from engine.graphs.columns.kinds import Graph
from engine.graphs.file_features import FileFeatures
from engine.graphs.stored import open_graph, store_graph
from engine.util.files import checksum, home

SIZE_VARIABLE = "DGNN_CACHE_GB"
LEAST_BYTES = 8 << 20
"""A graph with smaller arrays is parsed in a moment."""

_DEFAULT_GB = 32
_KINDS = {kind.__name__: kind for kind in get_args(Graph)}
_FOLDER, _CONTENTS, _SOURCES, _IDS = "parsed", ".contents.json", ".sources.json", "ids.arrow"
_CHECKED_BYTES_A_ROW = 1000
"""Checking this many takes longer than parsing a row."""
_ABANDONED_SECONDS = 24 * 3600


def read_cached(
    paths: Iterable[Path],
    settings: Any,
    rows: int | None,
    read: Callable[[], Graph],
    left: Path | None = None,
) -> Graph:
    """What `read` gives, which must depend on nothing but those files and `settings`.

    The edge features may stay in one of them, `left`. The entry then holds none of it, so a sample will do.
    """
    capacity, paths = _capacity(), list(paths)
    key = _key(paths, settings, rows, left) if capacity else None
    if key is None:
        return read()
    with suppress(OSError, InputError):
        if (entry := home(_FOLDER) / key).exists():
            with suppress(FileNotFoundError, ValueError, TypeError):
                return _open(entry)
            _remove(entry)
    graph = read()
    features = getattr(graph, "edge_features", None)
    if left and isinstance(features, np.ndarray) and features.size:
        return graph
    size = sum(array.nbytes for array in _arrays(graph))
    if size >= LEAST_BYTES and _key(paths, settings, rows, left) == key:  # or a file changed as it was read
        # JSON's ids may mix names and numbers of any size, which no Arrow column holds.
        with suppress(OSError, ValueError, OverflowError, pa.ArrowTypeError):
            _store(graph, paths, home(_FOLDER) / key, size, capacity)
    return graph


def forget_parsed(paths: Iterable[Path]) -> None:
    """Remove what was parsed from any of these files, unless a process maps it."""
    gone = {str(path.resolve()) for path in paths}
    for entry in home(_FOLDER).glob("[!.]*"):
        with suppress(OSError, ValueError):
            # One that lists no sources is another version's, and may be of any file.
            sources = json.loads((entry / _SOURCES).read_bytes()) if (entry / _SOURCES).exists() else gone
            if gone.intersection(sources) and not _is_leased(entry, entry.stat().st_mtime):
                _remove(entry)


def _capacity() -> float:
    text = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_GB)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f"{SIZE_VARIABLE} must be a number of gigabytes, or 0 for no cache, not {text!r}.")


@functools.cache
def _reader_version() -> list[int]:
    """Any change to the reader's code may change what it reads."""
    return [checksum(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]


def _key(paths: list[Path], settings: Any, rows: int | None, left: Path | None) -> str | None:
    """None for a pipe, which can be read only once, and for a few rows of a long file."""
    with suppress(OSError):  # the reader will say what is wrong
        size = sum(path.stat().st_size for path in paths)
        if all(map(Path.is_file, paths)) and not (rows and size > rows * _CHECKED_BYTES_A_ROW):
            # All the bytes count, since writing to a mapped file need not change its times.
            files = [
                (path.resolve(), path.stat().st_mtime_ns, checksum(path, path == left)) for path in paths
            ]
            return hashlib.sha256(repr([_reader_version(), settings, size, files]).encode()).hexdigest()[:32]
    return None


def _arrays(graph: Graph) -> list[np.ndarray]:
    values = (value.rows if isinstance(value, FileFeatures) else value for value in vars(graph).values())
    return [value for value in values if isinstance(value, np.ndarray)]


def _checksums(folder: Path) -> dict[str, int]:
    """NumPy maps a damaged file without a word, and its values would be trained on."""
    return {path.name: checksum(path) for path in folder.glob("[!.]*")}


def _open(entry: Path) -> Graph:
    kind, checksums = json.loads((entry / _CONTENTS).read_bytes())
    lease = _take_lease(entry)
    if kind not in _KINDS or checksums != _checksums(entry):
        raise ValueError("damaged")
    graph = open_graph(entry, _KINDS[kind])
    for array in _arrays(graph):
        weakref.finalize(array.base, id, lease)  # holds the lease for as long as the mapping
    with suppress(OSError):
        os.utime(entry / _CONTENTS)
    ids = pa.feather.read_table(entry / _IDS)[0].to_numpy() if _IDS in checksums else None
    return dataclasses.replace(graph, node_ids=ids)


def _take_lease(entry: Path) -> FileLock | None:
    """Tells others that the entry is mapped. On NFS, its removal by another host could crash this job."""
    with suppress(OSError, NotImplementedError):  # the disk is read-only, or has no locks
        for slot in itertools.count():
            with suppress(Timeout):
                return FileLock(entry / f".lease-{slot}", thread_local=False).acquire(timeout=0).lock
    return None


def _is_leased(entry: Path, used: float) -> bool:
    try:
        for lease in {entry / ".lease-0", *entry.glob(".lease-*")}:
            FileLock(lease).acquire(timeout=0).lock.release()
    except (OSError, NotImplementedError) as error:
        return isinstance(error, Timeout) or time.time() - used < _ABANDONED_SECONDS
    return False


def _store(graph: Graph, paths: list[Path], entry: Path, size: int, capacity: float) -> None:
    ids = None if graph.node_ids is None else pa.table({"id": pa.array(graph.node_ids)})
    size += 0 if ids is None else ids.nbytes
    # The disk's last gigabytes are for results.
    if not _evict(entry.parent, capacity - size) or 2 * size > shutil.disk_usage(entry.parent).free:
        return
    with tempfile.TemporaryDirectory(prefix=".", dir=entry.parent, ignore_cleanup_errors=True) as scratch:
        store_graph(graph, folder := Path(scratch, "entry"))
        folder.chmod(0o700)  # the user's file may be private
        if ids is not None:
            pa.feather.write_feather(ids, folder / _IDS)
        (folder / _SOURCES).write_text(json.dumps([str(path.resolve()) for path in paths]))
        (folder / _CONTENTS).write_text(json.dumps([type(graph).__name__, _checksums(folder)]))
        folder.rename(entry)  # fails if another job was first


def _evict(folder: Path, allowed: float) -> bool:
    """Remove entries that no process maps, the longest unused first, until the rest take at most so much."""
    entries = []
    for entry in folder.iterdir():
        with suppress(OSError):  # another job has just removed it, or it is another user's
            used = (entry / _CONTENTS if (entry / _CONTENTS).exists() else entry).stat().st_mtime
            if not entry.name.startswith("."):
                entries.append((used, sum(path.stat().st_size for path in entry.iterdir()), entry))
            elif time.time() - used > _ABANDONED_SECONDS:
                shutil.rmtree(entry)
    total = sum(size for _, size, _ in entries)
    for used, size, entry in sorted(entries):
        if total > allowed >= 0 and not _is_leased(entry, used):
            _remove(entry)
            total -= size
    return total <= allowed


def _remove(entry: Path) -> None:
    """Renamed first, so that no job sees half of it."""
    with suppress(OSError):
        shutil.rmtree(entry.rename(entry.with_name(f".{uuid.uuid4().hex}")))
