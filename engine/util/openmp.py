"""GNU's OpenMP, on whose threads torch and Numba compute on Linux. This module loads neither."""

import ctypes
import os
import sys
import threading

_TORCH, _NUMBA = "torch._C", "numba.np.ufunc.omppool"
_SOFT_PAUSE = 1
_numba_was_inherited = False


def park_team() -> None:
    """Give the calling thread an idle team as large as the machine, until it ends or calls `end_team`.

    OpenMP's threads spin for milliseconds when they wait, which starves any that they wait for on a shared
    core. The variables that set this are read only as torch is imported. But the runtime also cuts the spin
    to 100 turns whenever it has more threads than cores, and an idle team counts.
    """
    for runtime in _runtimes():
        runtime.GOMP_parallel(runtime.omp_get_thread_num, None, os.cpu_count(), 0)


def end_team() -> None:
    """End the calling thread's team. Its next parallel region starts a new one."""
    for runtime in _runtimes():
        runtime.omp_pause_resource_all(_SOFT_PAUSE)


def start_no_team() -> None:
    """Have the calling thread compute alone. A second team would cut the first one's spin.

    `torch.set_num_threads` would also set the count of every thread that is yet to start.
    """
    for runtime in _runtimes():
        runtime.omp_set_num_threads(1)
        if hasattr(runtime, "MKL_Set_Num_Threads_Local"):
            runtime.MKL_Set_Num_Threads_Local(1)


def numba_may_use_threads() -> bool:
    """Numba kills a forked process that runs a parallel kernel, if its parent had started OpenMP."""
    return not _numba_was_inherited


def survive_forks() -> None:
    """A child has none of its parent's threads, so torch would wait for ever for the parent's team."""
    if sys.platform == "linux":
        os.register_at_fork(before=end_team, after_in_child=_note_inheritance)


def _note_inheritance() -> None:
    global _numba_was_inherited
    _numba_was_inherited = _NUMBA in sys.modules
    # Every parallel launch takes this lock, which forks share. One that is killed there would hang the rest.
    if parallel := sys.modules.get("numba.np.ufunc.parallel"):
        vars(parallel)["_backend_init_process_lock"] = threading.RLock()


def _runtimes() -> list[ctypes.CDLL]:
    """Numba has a runtime of its own if it was started before torch. Others than GNU's yield as they spin."""
    modules = [sys.modules[name] for name in (_TORCH, _NUMBA) if name in sys.modules]
    libraries = [ctypes.CDLL(module.__file__) for module in modules if sys.platform == "linux"]
    return [library for library in libraries if hasattr(library, "omp_pause_resource_all")]
