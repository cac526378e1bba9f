"""Runs a Numba function on several threads, each of which takes a share of the work.

`prange` would optimise a kernel's code three times over, which took a fifth of a first run. So there is one
`prange` for all the kernels, and it calls each through a pointer.
"""

from collections.abc import Callable
from typing import Any

from numba import prange

from engine.plan.jit import entry
from engine.plan.shares import FAILURE, bind, call_share, specialise

_work: Any = None


def parallel(function: Callable[..., None]) -> Any:
    """Of `function(share, shares, *arguments)`, it makes `kernel(shares, arguments)`."""
    return specialise(_take_shares, function, _nrt=True)


def _take_shares(shares: int, arguments: tuple[Any, ...]) -> None:
    function, address = bind(_work, (shares,) + arguments)  # noqa: RUF005 (Numba has no such unpacking)
    # One share starts no thread, and so is safe in a forked process too.
    if call_share(function, address, 0) if shares == 1 else _call_on_threads(function, address, shares):
        raise RuntimeError(FAILURE)


@entry(parallel=True)
def _call_on_threads(function: int, address: int, shares: int) -> int:
    failed = 0
    for share in prange(shares):
        failed += call_share(function, address, share)
    return failed
