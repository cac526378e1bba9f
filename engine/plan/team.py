"""The planners' threads, which wait for work without the GIL.

Python's would each have to take it in turn, and 16 of them would start over 2 ms. Numba's own are compute's,
and spin when they are idle.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from engine.plan.jit import entry, inner
from engine.plan.shares import FAILURE, bind, call_share, specialise
from engine.strategies.planning import MAX_PLANNERS

_WAKES = 4  # each thread wakes so many, since waking is slow in a virtual machine
# The rows of a team's state: each thread's two locks and whether it failed, and what all of them are to do.
_START, _END, _FAILED, _JOB = range(4)
# The interpreter's locks need no GIL, and exist on every system.
_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
_allocate = ctypes.PYFUNCTYPE(ctypes.c_ssize_t)(("PyThread_allocate_lock", ctypes.pythonapi))
_take = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_work: Any = None


def teamwork(function: Callable[..., None]) -> Any:
    """Of `function(share, shares, *arguments)`, it makes a kernel for `run_in_team`."""
    return specialise(_lead, function, _nrt=False)


class _Team:
    def __init__(self) -> None:
        self.state, self.size, self.process = np.zeros((4, MAX_PLANNERS), np.intp), 1, os.getpid()
        self.busy = threading.Lock()

    def grow(self, size: int) -> None:
        while self.size < size:
            _serve.compile((types.intp[:, ::1], types.intp))  # here, where a failure would be heard of
            for row in (_START, _END):
                self.state[row, self.size] = lock = _allocate()
                _take(lock, 1)
            threading.Thread(
                target=_serve, args=(self.state, self.size), name="dgnn planner", daemon=True
            ).start()
            self.size += 1


_team = _Team()


def run_in_team(kernel: Any, shares: int, *arguments: Any) -> None:
    """The caller takes share 0."""
    global _team
    if _team.process != os.getpid():  # a fork has none of its parent's threads
        _team = _Team()
    if shares == 1:
        return kernel(_team.state, 1, arguments)
    with _team.busy:
        _team.grow(shares)
        kernel(_team.state, shares, arguments)


def _lead(state: np.ndarray, shares: int, arguments: tuple[Any, ...]) -> None:
    function, address = bind(_work, (shares,) + arguments)  # noqa: RUF005 (Numba has no such unpacking)
    if shares > 1:
        state[_JOB, 0], state[_JOB, 1], state[_JOB, 2] = function, address, shares
    failed = _take_share(state, function, address, shares, 0)
    for share in range(1, shares):
        _acquire(state[_END, share], 1)
        failed += state[_FAILED, share]
    if failed:
        raise RuntimeError(FAILURE)


@entry(_nrt=False)
def _serve(state: np.ndarray, share: int) -> None:
    while _acquire(state[_START, share], 1):
        state[_FAILED, share] = _take_share(state, state[_JOB, 0], state[_JOB, 1], state[_JOB, 2], share)
        _release(state[_END, share])


@inner()
def _take_share(state: np.ndarray, function: int, address: int, shares: int, share: int) -> int:
    for other in range(_WAKES * share + 1, min(_WAKES * (share + 1) + 1, shares)):
        _release(state[_START, other])
    return call_share(function, address, share)
