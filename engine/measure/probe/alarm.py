"""Gets the main thread to act at a given time, though the program never calls us."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

from .frames import name_module, walk_stack
from .hooks import Hooks

_SIGNAL = "SIGURG"  # ignored by default, and hardly ever used
_TICK_SECONDS, _RETRY_SECONDS = 0.05, 0.003
_PLAIN_TORCH = ("torch.nn.", "torch.utils.data.", "torch.utils._contextlib", "torch.functional")


class Alarm:
    """Calls `act` on the main thread whenever `is_due`, which another thread asks. Windows has no alarm."""

    def __init__(self, hooks: Hooks, is_due: Callable[[], bool], act: Callable[[], None]) -> None:
        self._is_due, self._act, self._main = is_due, act, threading.get_ident()
        self._handler = self._ring
        self._is_set = hooks.handle_signal(_SIGNAL, self._handler)
        if self._is_set:
            hooks.callback(setattr, self, "_is_set", False)
            threading.Thread(target=self._watch, name="dgnn alarm", daemon=True).start()

    def wake(self) -> None:
        """Even from a wait, as for the thread that trains."""
        if self._is_ours():
            signal.pthread_kill(self._main, getattr(signal, _SIGNAL))

    def _is_ours(self) -> bool:
        return self._is_set and signal.getsignal(getattr(signal, _SIGNAL)) is self._handler

    def _watch(self) -> None:
        while self._is_ours():
            is_due = self._is_due()
            if is_due and _is_plain(sys._current_frames().get(self._main)):
                _thread.interrupt_main(getattr(signal, _SIGNAL))  # no real signal, so no system call fails
            time.sleep(_RETRY_SECONDS if is_due else _TICK_SECONDS)

    def _ring(self, _number: int, frame: FrameType | None) -> None:
        if _is_plain(frame) and self._is_due():
            self._act()


def _is_plain(frame: FrameType | None) -> bool:
    """Not in the probe, autograd, the compiler or an operator, which rely on the profiler's state."""
    modules = map(name_module, walk_stack(frame))
    return not any(
        module.startswith(("torch.", f"{__package__}.")) and not module.startswith(_PLAIN_TORCH)
        for module in modules
    )
