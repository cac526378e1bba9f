"""The two ways in which this package compiles a function with Numba."""

from typing import Any

from numba import njit, types
from numba.extending import is_jitted

from engine.plan.jit_cache import KernelFiles
from engine.plan.jit_linking import LinkOnly


def entry(**options: Any) -> Any:
    """A function that Python calls: cached on disk, and run without the GIL so that lanes overlap."""

    def decorate(function: Any) -> Any:
        kernel = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        if is_jitted(kernel):  # not under NUMBA_DISABLE_JIT
            kernel._cache._cache_file = KernelFiles(kernel)  # Numba has no public hook for this
        return kernel

    return decorate


def is_cached(kernel: Any) -> bool:
    return not is_jitted(kernel) or bool(kernel.signatures or kernel._cache._cache_file.has_any())


def inner(**options: Any) -> Any:
    """A function that only compiled code calls, and that allocates nothing.

    Without wrappers it compiles sooner. Without reference counts, which are atomic, threads that take
    views of one array do not fight over a cache line.
    """
    # Numba would otherwise hand a caller's fast-math flags down.
    options = {"fastmath": False, "_nrt": False, **options}
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": LinkOnly}

    def decorate(function: Any) -> Any:
        compiled = njit(error_model="numpy", **options)(function)
        if is_jitted(compiled):  # or each constant that it is called with would make a variant
            typed = compiled.get_call_template
            compiled.get_call_template = lambda given, named: typed(list(map(types.unliteral, given)), named)
        return compiled

    return decorate
