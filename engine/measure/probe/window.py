"""One stretch of a program under torch's profiler."""

import gc
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.autograd import profiler

from .findings import STEP_MARK, Excerpt
from .frames import StackReader
from .sampler import Sampler

_LOG_LEVEL, _SILENT = "KINETO_LOG_LEVEL", "6"


class Window:
    """It opens when it is made. Only the thread that opened it is profiled, and only that can close it."""

    def __init__(self, reader: StackReader, is_spare: bool) -> None:
        self.is_spare, self.marks, self.thread = is_spare, 0, threading.get_ident()
        on_gpu = torch.cuda.is_initialized()
        options: dict[str, Any] = {"use_device": "cuda"} if on_gpu else {}
        if on_gpu:
            with suppress(TypeError):  # an older torch
                options["experimental_config"] = profiler._ExperimentalConfig(enable_cuda_sync_events=True)
        self._profiler = profiler.profile(use_kineto=True, **options)
        is_ours = _LOG_LEVEL not in os.environ
        os.environ.setdefault(_LOG_LEVEL, _SILENT)
        try:
            self._profiler.__enter__()
        finally:
            if is_ours:
                del os.environ[_LOG_LEVEL]
        self._sampler = Sampler(reader, on_gpu)
        self._opened = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._opened

    def mark_step(self) -> None:
        self.marks += 1
        with profiler.record_function(STEP_MARK):
            pass

    def close(self) -> None:
        _end_open_ranges()
        self._sampler.stop()
        try:
            self._profiler.__exit__(None, None, None)  # which waits for the GPU
        except RuntimeError:  # the program crashed CUDA, and what came before is still wanted
            self._profiler.use_device = None
            self._profiler.__exit__(None, None, None)

    def export(self, file: Path) -> Excerpt:
        self._profiler.export_chrome_trace(str(file))
        return Excerpt(file.name, file.stat().st_size, self.marks, self.is_spare, self._sampler.samples[:])

    def mute(self) -> None:
        """In a forked child, which would else gather events for ever, and may not touch CUDA to stop."""
        torch.autograd._enable_record_function(False)
        with suppress(RuntimeError):
            self._sampler.stop()

    def discard(self) -> None:
        """In such a child, once it turns out to train."""
        torch.autograd._enable_record_function(True)
        self.close()


def _end_open_ranges() -> None:
    """One that ended under a later profiler would write to this one's freed memory. Ending twice is safe."""
    for each in gc.get_referrers(profiler.record_function):
        if type(each) is profiler.record_function and getattr(each, "record", None) is not None:
            each.__exit__(None, None, None)
