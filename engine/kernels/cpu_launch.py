"""Calls Numba's kernels on tensors' memory."""

import multiprocessing
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import torch

from engine.util.openmp import numba_may_use_threads

# Numba's workqueue layer aborts the process if two threads launch parallel kernels at once.
_parallel_launch = threading.Lock()


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Run a single-threaded kernel."""
    kernel(*_as_arrays(arguments))


def launch_parallel(kernel: Callable[..., None], *arguments: Any) -> None:
    """Run one that `parallel` made, on as many threads as torch has."""
    with _parallel_launch:
        _start_numba()
        users = numba.get_num_threads()
        threads = min(users, torch.get_num_threads()) if numba_may_use_threads() else 1
        if threads > 1:
            numba.set_num_threads(threads)
            try:
                return kernel(threads, _as_arrays(arguments))
            finally:
                numba.set_num_threads(users)
    kernel(1, _as_arrays(arguments))  # a side lane's, for which compute's need not wait


def _as_arrays(item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple(map(_as_arrays, item))
    return item.detach().numpy() if isinstance(item, torch.Tensor) else item


@cache
def _start_numba() -> None:
    """Undo what its start does: it fixes multiprocessing's start method, and resets torch's thread count."""
    method, threads = multiprocessing.get_start_method(allow_none=True), torch.get_num_threads()
    numba.get_num_threads()
    multiprocessing.set_start_method(method, force=True)
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
