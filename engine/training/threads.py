"""The threads on which torch and Numba compute, which are the user's again after a run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.training.spinning import spinning_only_on_free_cores
from engine.util.process_wide import ProcessWide

_this_thread = threading.local()


@contextmanager
def compute_threads(count: int) -> Iterator[None]:
    """Set torch's threads, which our Numba kernels follow, and put the user's setting back afterwards."""
    outer = getattr(_this_thread, "count", None)
    with users_threads() as users, spinning_only_on_free_cores(count):
        torch.get_num_threads()  # or this thread's first use would take the last count that any thread set
        torch.set_num_threads(count)
        _this_thread.count = count
        try:
            yield
        finally:
            torch.set_num_threads(outer or users)
            _this_thread.count = outer


@ProcessWide
@contextmanager
def users_threads() -> Iterator[int]:
    """A thread that starts during another's run finds that run's count, not the user's."""
    yield torch.get_num_threads()
