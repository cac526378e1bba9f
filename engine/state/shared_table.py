"""One table in host memory for all of a machine's workers."""

import ctypes
import json
import math
import mmap
import os
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from engine.distributed.group import ProcessGroup
from engine.util.resources import require_free_memory


def share_table(
    shape: tuple[int, ...], fill: Callable[[np.ndarray], None], group: ProcessGroup
) -> np.ndarray:
    """A machine's first worker fills it, and the others map that. One that cannot fills its own.

    It is a file with no name, since /dev/shm is tiny in a container, and outlives a worker that is killed.
    """
    size, token = 4 * math.prod(shape), f"dgnn-{secrets.token_hex(8)}"
    hosts = [name.item() for name in group.all_gather(np.array(socket.gethostname()))]
    first, table, offer = hosts.index(hosts[group.rank]), None, ["", ""]

    def mapped(file: int) -> np.ndarray:
        return np.ndarray(shape, np.float32, mmap.mmap(file, size))

    with ExitStack() as opened:
        if group.rank == first and sys.platform == "linux":
            require_free_memory(size, "the graph's features")
            file = ctypes.CDLL(None).memfd_create(token.encode(), 0)  # conda's Python lacks it in `os`
            opened.callback(os.close, file)
            os.ftruncate(file, size)
            fill(table := mapped(file))
            offer = [f"/proc/{os.getpid()}/fd/{file}", token]
        path, token = json.loads(group.all_gather(np.array(json.dumps(offer)))[first].item())
        with suppress(OSError):  # in another container, that path is nothing, or another process's
            if table is None and token and token in str(Path(path).readlink()):
                table = mapped(opened.enter_context(Path(path).open("r+b")).fileno())
        group.barrier()
    if table is None:
        require_free_memory(size, "the graph's features")
        fill(table := np.empty(shape, np.float32))
    return table
