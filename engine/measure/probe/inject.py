"""Attaches a probe to a program once that has imported torch, and saves its window however it ends."""

import atexit
import importlib.util
import os
import signal
import sys
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

# Launchers and pools import torch, but run no operators.
_HELPERS = ("torchrun", "torch.distributed.run", "torch.distributed.launch", "compile_worker/__main__.py")


def await_torch() -> None:
    if not any(argument.endswith(_HELPERS) for argument in sys.orig_argv[1:3]):
        sys.meta_path.insert(0, _TorchFinder())


class _TorchFinder:
    _is_searching = False

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader

        def execute(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            if self in sys.meta_path:
                sys.meta_path.remove(self)
                _attach()

        loader.exec_module = execute
        return spec


def _attach() -> None:
    from .findings import Settings

    if (settings := Settings.from_environment()) is None:
        return
    try:
        from .probe import Probe

        probe = Probe(settings)
        # Most of multiprocessing's children load data. One that trains shows it by its first step.
        probe.attach(may_be_loader=any(each.startswith("from multiprocessing.") for each in sys.orig_argv))
    except Exception as error:  # an old torch must not stop the program
        settings.report_failure(error)
        return

    def terminate(number: int, _frame: FrameType | None) -> None:
        # A program that chains to the handler that it found means to decide for itself.
        is_fatal = signal.getsignal(number) is terminate
        probe.detach()
        if is_fatal:
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)

    atexit.register(probe.detach)
    for name in ("SIGTERM", "SIGHUP"):
        probe.hooks.handle_signal(name, terminate)
