"""Gets a public graph's file into the cache, where only whole and checked files land.

Jobs may share the cache. Each writes a scratch file of its own and renames it, so nothing depends on
the lock, which some cluster file systems lack. The lock only spares the publisher a second download.
"""

import os
import ssl
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

from filelock import FileLock

from engine.errors import InputError
from engine.graphs.datasets.catalogue import PublicGraph
from engine.graphs.events import EventGraph
from engine.util.files import put_in_place
from engine.util.progress import PROGRESS_FILE_VARIABLE, Progress, throttle, write_progress

TIMEOUT_SECONDS = 30.0
"""How long the server may stay silent."""
_ABANDONED_SECONDS = 3600
_CHUNK_BYTES = 1 << 16
_HEADERS = {"User-Agent": "dgnn-workbench", "Accept-Encoding": "identity"}

Reader = Callable[[Path], EventGraph]


def fetch_graph(graph: PublicGraph, read: Reader, progress: Progress | None = None) -> Path:
    """The graph's file, downloaded if it is missing. `read` is called only if it has not been checked yet."""
    path, progress = graph.path(), progress or throttle(_show_progress)
    with ExitStack() as stack:
        if not graph.is_cached():
            progress(0, f"Waiting for any other job's download of {graph.name}")
            with suppress(OSError, NotImplementedError):  # there are no locks here, or that job hangs
                stack.enter_context(FileLock(path.with_name(f".lock-{path.name}"), _ABANDONED_SECONDS))
        if not graph.is_cached():
            _download(graph, read, progress)
    with suppress(OSError):
        if _receipt(graph).exists():
            return path
    try:
        _check(graph, path, read, progress)
    except InputError as error:
        raise InputError(
            f"The file at {path} is not {graph.name} as it is published. {error} It is left as it is. "
            f"Give its path to use it anyway, or move it away to have {graph.address()} downloaded."
        ) from error
    with suppress(OSError):  # a cache that is read-only still serves, and is checked each time
        _receipt(graph).touch()
    return path


def _download(graph: PublicGraph, read: Reader, progress: Progress) -> None:
    path, url = graph.path(), graph.address()
    scratch = path.with_name(f".part-{uuid.uuid4().hex}-{path.name}")
    for part in path.parent.glob(f".part-*-{path.name}"):
        with suppress(OSError):  # it has just been finished
            if time.time() - part.stat().st_mtime > _ABANDONED_SECONDS:
                part.unlink()
    print(f"Downloading {graph.name} ({graph.size}) from {url}. Credit: {graph.credit}.", file=sys.stderr)
    try:
        _transfer(graph, scratch, progress)
        _check(graph, scratch, read, progress)
        if not graph.is_cached():  # or else someone has put a file there meanwhile, and it stays
            put_in_place(scratch, path)
            _receipt(graph).touch()
    except InputError as error:
        raise InputError(
            f"Cannot download {graph.name}. {error} Nothing was kept. Try again, or get {url} some other "
            f"way and put it, unchanged, at {path}"
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Free some space there, or set DGNN_HOME to a folder "
            f"that you can write {graph.size} to."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def _transfer(graph: PublicGraph, target: Path, progress: Progress) -> None:
    import pooch  # slow to import
    import requests

    doing, last, answers = f"Downloading {graph.name} ({graph.size})", b"", list[requests.Response]()

    def write(chunk: bytes) -> None:
        nonlocal last
        file.write(last := chunk)
        if file.tell() > 2 * graph.bytes:
            raise InputError(f"The server sends more than twice the file's known size of {graph.size}.")
        progress(min(file.tell() / graph.bytes, 1), doing)

    def receive(answer: requests.Response, **_: object) -> None:
        answer.raw.headers.discard("Content-Encoding")  # or a .gz file that is marked so would be unpacked
        answers.append(answer)

    progress(0, doing)
    trusted = ssl.get_default_verify_paths()  # the machine's own authorities, and SSL_CERT_FILE
    options = {"timeout": TIMEOUT_SECONDS, "headers": _HEADERS, "verify": trusted.cafile or trusted.capath}
    download = pooch.HTTPDownloader(chunk_size=_CHUNK_BYTES, hooks={"response": receive}, **options)
    try:
        with target.open("wb") as file:
            download(graph.address(), SimpleNamespace(write=write, flush=file.flush), None)
    except requests.HTTPError as error:
        raise InputError(f"The server answered {answers[-1].status_code}.") from error
    except requests.RequestException as error:
        raise InputError(f"The connection failed, so this machine may be offline: {error}.") from error
    # With no length to go by, a cut within the last row would leave every count right.
    has_length = "Content-Length" in answers[-1].headers or answers[-1].raw.chunked
    if not (has_length or target.suffix == ".gz" or last.endswith(b"\n")):
        raise InputError("The connection ended before the whole file had come.")


def _check(graph: PublicGraph, file: Path, read: Reader, progress: Progress) -> None:
    progress(1, f"Checking {graph.name}")
    try:
        found = read(file)
    except InputError as error:
        raise InputError(str(error).replace(str(file), graph.file_name)) from error
    counts = {
        "events": (found.events, graph.events),
        "nodes": (found.nodes, graph.nodes),
        "edge features": (found.edge_features.shape[1], graph.edge_features),
    }
    if wrong := [f"{has:,} {what}, not {known:,}" for what, (has, known) in counts.items() if has != known]:
        raise InputError(f"It has {'; '.join(wrong)}.")


def _receipt(graph: PublicGraph) -> Path:
    """An empty file that marks a passed check. A change to the graph's file or counts changes its name."""
    status = graph.path().stat()
    facts = (status.st_size, status.st_mtime_ns, graph.events, graph.nodes, graph.edge_features)
    return graph.path().with_name(f".checked-{graph.file_name}-{'-'.join(map(str, facts))}")


def _show_progress(fraction: float, message: str) -> None:
    """For callers that have no bar. A plain line, since Rich cannot draw a second bar under a command's."""
    if sys.__stderr__ and sys.__stderr__.isatty():
        line = f"{fraction:4.0%} {message}" * (fraction < 1)
        print(f"\r{line:<79.79}\r", end="", file=sys.__stderr__, flush=True)
    if file := os.environ.get(PROGRESS_FILE_VARIABLE):
        write_progress(Path(file), fraction, message)
