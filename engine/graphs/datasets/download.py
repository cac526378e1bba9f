"""Gets a public graph's file into the cache, where only whole and checked files land.

Jobs may share the cache. Each writes a scratch file of its own and renames it, so nothing depends on
the lock, which some cluster file systems lack. The lock only spares the publisher a second download.
"""

import json
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from engine.errors import InputError
from engine.graphs.datasets.catalogue import PublicGraph
from engine.graphs.datasets.transfer import TransferError, shown_progress, transfer
from engine.graphs.events import EventGraph
from engine.util.files import replacing
from engine.util.progress import Progress

TIMEOUT_SECONDS = 30.0
"""How long the server may stay silent."""
_PATIENCE = 20  # timeouts for which another job's download may stand still, as it does while it is checked
_ABANDONED_SECONDS = 3600

Reader = Callable[[Path], EventGraph]


def fetched(
    graph: PublicGraph, read: Reader, progress: Progress | None = None, timeout: float = TIMEOUT_SECONDS
) -> Path:
    """The graph's file, downloaded if it is missing. `read` is called only if it has not been checked yet."""
    path = graph.path()
    if _was_checked(graph, path):
        return path
    with nullcontext(progress) if progress else shown_progress() as report:
        if not graph.is_cached():
            with _turn(graph, report, _PATIENCE * timeout):
                if not graph.is_cached():
                    _download(graph, read, report, timeout)
        if not _was_checked(graph, path):
            _check_placed_file(graph, read, report)
    return path


def _download(graph: PublicGraph, read: Reader, progress: Progress, timeout: float) -> None:
    path, url = graph.path(), graph.address()
    scratch = path.with_name(f".part-{uuid.uuid4().hex}-{path.name}")
    print(f"Downloading {graph.name} ({graph.size}) from {url}. Credit: {graph.credit}.", file=sys.stderr)
    try:
        _remove_abandoned(graph)
        progress(0, doing := f"Downloading {graph.name} ({graph.size})")
        for fraction in transfer(url, scratch, graph.bytes, timeout):
            progress(fraction, doing)
        if fault := _fault(graph, scratch, read, progress):
            raise TransferError(f"what came is not that graph, and was not kept. {fault}")
        if not graph.is_cached():  # or else someone has put a file there meanwhile, and it stays
            scratch.rename(path)
            _mark_checked(graph, path)
    except TransferError as error:
        raise InputError(
            f"Cannot download {graph.name}: {error}. Try again, or get {url} some other way and put it, "
            f"unchanged, at {path}"
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Make room there, or set DGNN_HOME to a folder "
            f"that you can write {graph.size} to."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def _check_placed_file(graph: PublicGraph, read: Reader, progress: Progress) -> None:
    path = graph.path()
    if fault := _fault(graph, path, read, progress):
        raise InputError(
            f"The file at {path} is not {graph.name} as it is published. {fault}. It is left as it is. "
            f"Give its path to use it anyway, or move it away to have {graph.address()} downloaded."
        )
    _mark_checked(graph, path)


def _fault(graph: PublicGraph, file: Path, read: Reader, progress: Progress) -> str | None:
    """What is wrong with the file, as a sentence without its full stop."""
    progress(1, f"Checking {graph.name}")
    try:
        found = read(file)
    except InputError as error:
        return str(error).replace(str(file), graph.file_name).rstrip(".")
    counts = {
        "events": (found.events, graph.events),
        "nodes": (found.nodes, graph.nodes),
        "edge features": (found.edge_features.shape[1], graph.edge_features),
    }
    wrong = [f"{has:,} {what}, not {known:,}" for what, (has, known) in counts.items() if has != known]
    return f"It has {'; '.join(wrong)}" if wrong else None


def _receipt(graph: PublicGraph, path: Path) -> tuple[Path, str]:
    """Where a passed check is noted, and the note, which a change to the file or the counts voids."""
    status = path.stat()
    facts = [status.st_size, status.st_mtime_ns, graph.events, graph.nodes, graph.edge_features]
    return path.with_name(f".checked-{path.name}.json"), json.dumps(facts)


def _was_checked(graph: PublicGraph, path: Path) -> bool:
    try:
        file, facts = _receipt(graph, path)
        return file.read_bytes() == facts.encode()
    except OSError:
        return False


def _mark_checked(graph: PublicGraph, path: Path) -> None:
    with suppress(InputError, OSError):  # a cache that is read-only still serves, and is checked each time
        file, facts = _receipt(graph, path)
        with replacing(file) as scratch:
            scratch.write_text(facts, encoding="utf-8")


def _parts(graph: PublicGraph) -> Iterator[tuple[Path, int, float]]:
    """Each unfinished download, with its size and the time when it last grew."""
    for part in graph.path().parent.glob(f".part-*-{graph.file_name}"):
        with suppress(OSError):  # it has just been finished
            status = part.stat()
            yield part, status.st_size, status.st_mtime


def _remove_abandoned(graph: PublicGraph) -> None:
    """What killed jobs left behind."""
    for part, _, changed in _parts(graph):
        if time.time() - changed > _ABANDONED_SECONDS:
            with suppress(OSError):
                part.unlink()


@contextmanager
def _turn(graph: PublicGraph, progress: Progress, patience: float) -> Iterator[None]:
    """Waits for another job's download for as long as that gets on."""
    lock = FileLock(graph.path().with_name(f".lock-{graph.file_name}"))
    seen, since = 0, time.monotonic()
    while not lock.is_locked and not graph.is_cached() and time.monotonic() - since < patience:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            _, size, _ = max(_parts(graph), key=lambda part: part[2], default=(None, 0, 0))
            if size != seen:
                seen, since = size, time.monotonic()
            progress(min(size / graph.bytes, 1), f"Waiting for another job's download of {graph.name}")
        except (OSError, NotImplementedError):  # this file system has no locks
            break
    try:
        yield
    finally:
        lock.release()
