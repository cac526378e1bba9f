"""Settings of the whole process, which runs in several threads may need at once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


class _InForce(NamedTuple):
    arguments: tuple[Any, ...]
    value: Any
    entered: ExitStack
    threads: list[int]


class ProcessWide(Generic[T]):
    """Wraps a context manager so that the first thread in enters it, and the last one out leaves it.

    If each put back what it had found, the last could leave another's value behind. A thread that gives other
    arguments waits for the rest to leave.
    """

    def __init__(self, setting: Callable[..., AbstractContextManager[T]]) -> None:
        self._setting, self._changed = setting, threading.Condition()
        self._nested: list[_InForce] = []

    @contextmanager
    def __call__(self, *arguments: Any) -> Iterator[T]:
        thread, nested = threading.get_ident(), self._nested
        with self._changed:
            while nested and nested[-1].arguments != arguments and set(nested[-1].threads) != {thread}:
                self._changed.wait()
            if not nested or nested[-1].arguments != arguments:
                value = (entered := ExitStack()).enter_context(self._setting(*arguments))
                nested.append(_InForce(arguments, value, entered, []))
            (held := nested[-1]).threads.append(thread)
        try:
            yield held.value
        finally:
            with self._changed:
                held.threads.remove(thread)
                self._changed.notify_all()
                while nested and not nested[-1].threads:
                    nested.pop().entered.close()
