"""Copies a URL to a file, whole or not at all, and says how far it has got."""

import http.client
import os
import shutil
import sys
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rich.filesize import decimal

from engine.util.progress import PROGRESS_FILE_VARIABLE, Progress, throttle, write_progress

_CHUNK_BYTES = 1 << 20
_CUT_SHORT = "the connection ended before the whole file had come"


class TransferError(Exception):
    """Holds the cause, as a clause. The caller knows the remedy."""


def transfer(url: str, target: Path, expected: int, timeout: float) -> Iterator[float]:
    """Yields the share that has come. `expected` is the rough size, and twice that is the limit."""
    limit, received = 2 * expected, 0
    with _network_errors(timeout):
        request = urllib.request.Request(url, headers={"User-Agent": "dgnn-workbench"})
        if request.type not in ("http", "https"):
            raise TransferError("the address is not an http or https URL")
        response = urllib.request.urlopen(request, timeout=timeout)
    with closing(response), target.open("wb") as file:
        announced = response.length
        _check_room(announced or expected, limit, target.parent)
        last = b""
        while chunk := _next_chunk(response, timeout):
            if not received and chunk.lstrip().startswith(b"<"):
                raise TransferError("a web page came in place of the file, as from a proxy or a sign-in")
            received, last = received + len(chunk), chunk
            if received > limit:
                raise _too_large(limit)
            file.write(chunk)
            yield min(received / (announced or expected), 1)
        # With no length to go by, a cut within the last row would leave every count right.
        unbounded_text = announced is None and not response.chunked and not url.endswith(".gz")
        if received < (announced or 0) or (unbounded_text and not last.endswith(b"\n")):
            raise TransferError(_CUT_SHORT)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """For callers that have no bar: a line on a terminal, and the file that the app follows."""
    file, terminal = os.environ.get(PROGRESS_FILE_VARIABLE), sys.__stderr__

    def draw(text: str) -> None:
        # A plain line, because a command's own bar may be on it, and Rich cannot draw two there.
        if terminal and terminal.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{text[:width]:<{width}}\r", end="", file=terminal, flush=True)

    @throttle
    def report(fraction: float, message: str) -> None:
        draw(f"{fraction:4.0%} {message}")
        if file:
            write_progress(Path(file), fraction, message)

    try:
        yield report
    finally:
        draw("")


def _next_chunk(response: http.client.HTTPResponse, timeout: float) -> bytes:
    with _network_errors(timeout):
        return response.read1(_CHUNK_BYTES)  # whatever has come, so that a slow link still shows progress


def _check_room(size: int, limit: int, folder: Path) -> None:
    if size > limit:
        raise _too_large(limit)
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(f"It needs {decimal(size)}, and {decimal(free)} are free")


def _too_large(limit: int) -> TransferError:
    return TransferError(f"the server sends more than {decimal(limit)}, which is twice the file's known size")


@contextmanager
def _network_errors(timeout: float) -> Iterator[None]:
    """Keeps the network's `OSError`s apart from the disk's."""
    try:
        yield
    except urllib.error.HTTPError as error:
        error.close()
        phrase = http.client.responses.get(error.code, "error")
        raise TransferError(f"the server answered {error.code} ({phrase})") from error
    except http.client.IncompleteRead as error:
        raise TransferError(_CUT_SHORT) from error
    except (ValueError, http.client.InvalidURL) as error:
        raise TransferError("the address is not an http or https URL") from error
    except (OSError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, TimeoutError):
            raise TransferError(f"nothing came for {timeout:g} s") from error
        detail = getattr(cause, "strerror", None) or type(cause).__name__
        raise TransferError(f"the connection failed ({detail}), so this machine may be offline") from error
