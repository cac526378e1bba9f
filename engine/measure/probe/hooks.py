"""Changes to a running program that can all be taken back."""

import functools
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from typing import Any


class Hooks(ExitStack):
    """`close` undoes each, unless the program has since put its own in that place."""

    def replace(self, owner: Any, name: str, value: Any) -> None:
        original = getattr(owner, name)
        setattr(owner, name, value)

        @self.callback
        def restore() -> None:
            if getattr(owner, name) is value:
                setattr(owner, name, original)

    def surround(
        self,
        owner: Any,
        name: str,
        before: Callable[..., object] = lambda *_: None,
        after: Callable[..., object] = lambda *_: None,
    ) -> None:
        """Both are given the positional arguments of each call."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def surrounded(*arguments: Any, **keywords: Any) -> Any:
            before(*arguments)
            result = original(*arguments, **keywords)
            after(*arguments)
            return result

        self.replace(owner, name, surrounded)

    def handle_signal(self, name: str, handler: Callable[[int, FrameType | None], None]) -> bool:
        """Only one that exists here, and that the program has left alone."""
        number = getattr(signal, name, None)
        if number is None or signal.getsignal(number) != signal.SIG_DFL or not on_main_thread():
            return False
        signal.signal(number, handler)

        @self.callback
        def restore() -> None:
            if signal.getsignal(number) is handler and on_main_thread():
                signal.signal(number, signal.SIG_DFL)

        return True


class AtThreadEnd:
    """Kept in a `threading.local`, it acts on that thread as it ends."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
