"""Takes a program through a recording: warm-up, steps timed without the profiler, and the profiled window.

Until then it takes spare windows, in case the program ends early or never steps.
"""

import gc
import itertools
import math
import os
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from .alarm import Alarm
from .findings import Excerpt, Findings, Settings
from .frames import StackReader
from .hooks import AtThreadEnd, Hooks, on_main_thread
from .steps import StepCounter, has_optimiser, is_capturing
from .surroundings import count_workers, find_rank, may_have_gpu, wait_for_gpu
from .window import Window

_STEPS, _FEWEST_STEPS, _WINDOW_SECONDS = 20, 3, 4.0
_TIMED_STEPS, _TIMED_SECONDS = 10, 4.0
_SPARE_SECONDS, _STEPPING_SPARE_SECONDS = 2.0, 8.0
_SLIGHT_BYTES = 200_000
"""A spare window this small cost nothing, so the next follows at once."""
_GPU_PATIENCE_SECONDS = {False: 5.0, True: 60.0}
"""How long to wait for a first step, by whether there is an optimiser."""
_LISTED_STEPS = 1000


class Probe:
    def __init__(self, settings: Settings) -> None:
        self.hooks = Hooks()
        self._settings, self._reader = settings, StackReader(settings.project)
        self._window: Window | None = None
        self._inherited: Window | None = None
        self._alarm: Alarm | None = None
        self._is_attached = self._is_busy = self._has_rival = False
        self._files, self._local = itertools.count(), threading.local()
        self._has_gpu = may_have_gpu()
        self._begin()

    def _begin(self) -> None:
        versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
        self._findings = Findings(os.getpid(), time.time_ns(), versions)
        self._phases: Iterator[None] | None = None
        self._began = self._next_spare = time.monotonic()
        self._cuda_began = math.inf

    def attach(self, may_be_loader: bool = False) -> None:
        self._is_attached = True
        self._has_rival = self._findings.met_profiler = torch.autograd._profiler_enabled()
        self._counter = StepCounter(self.hooks, self._guard, self._step, self._start_again)
        rivals = torch.autograd.profiler
        for name in ("_prepare_profiler", "_enable_profiler"):
            self.hooks.surround(rivals, name, before=self._guard(self._give_way))
        self.hooks.surround(rivals, "_disable_profiler", after=self._guard(self._take_back))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)
        if may_be_loader:
            return
        if torch.cuda.is_initialized():
            self._cuda_began = -math.inf
        self._write()
        self._alarm = Alarm(self.hooks, self._is_spare_due, self._guard(self._turn_spare))
        if self._is_spare_due():
            self._guard(self._turn_spare)()

    def detach(self) -> None:
        """Save whatever is open, and leave the program as it was."""
        self._guard(self._finish)()

    def remove(self) -> None:
        """`detach`, from outside any step."""
        self.detach()
        self._counter.handle.remove()

    def _finish(self) -> None:
        self._close()
        if self._alarm or self._findings.steps:
            self._findings.has_ended = True
            self._write()
        self._leave()

    def _leave(self) -> None:
        self._is_attached = False
        self.hooks.close()

    def _guard(self, action: Callable[..., None]) -> Callable[..., None]:
        """No failure of ours reaches the program, and no action interrupts another."""

        def guarded(*arguments: Any) -> None:
            if self._is_busy or not self._is_attached:
                return
            self._is_busy = True
            try:
                action(*arguments)
            except Exception as error:
                self._settings.report_failure(error)
                with suppress(Exception):
                    self._close()
                self._leave()
            finally:
                self._is_busy = False

        return guarded

    def _step(self) -> None:
        findings = self._findings
        findings.steps += 1
        if findings.steps <= _LISTED_STEPS:
            findings.step_ends_ns.append(time.time_ns())
        if self._inherited:
            self._inherited.discard()
            self._inherited = None
        if self._window and self._window.thread != threading.get_ident():
            self._next_spare = math.inf
            if self._alarm:
                self._alarm.wake()
        elif not self._has_rival:
            if not on_main_thread() and not hasattr(self._local, "watch"):
                self._local.watch = AtThreadEnd(self._guard(self._end_with_thread))
            self._phases = self._phases or self._run_phases()
            next(self._phases, None)

    def _run_phases(self) -> Iterator[None]:
        """It starts at the end of a step, and each `yield` lasts until the end of the next."""
        settings, findings = self._settings, self._findings
        self._reader.note_loop(sys._getframe())
        self._write()
        yield from self._warm_up()
        if gc.isenabled():
            gc.collect()  # start-up leaves a full collection due, which outlasts a hundred short steps

        # A loader's workers deliver in turns, and get ahead whenever the loop pauses.
        workers = count_workers()
        for _ in range(self._agree("settling", 2 * workers + 1)):
            began = time.perf_counter()
            yield
        count = _fit(min(_TIMED_STEPS, settings.steps or _STEPS), _TIMED_SECONDS, time.perf_counter() - began)
        count = self._agree("timed", _round_up(count, workers))
        began = wait_for_gpu()
        for _ in range(count):
            yield
        ended = wait_for_gpu()
        pace = (ended - began) / count
        findings.unprofiled_ms = 1000 * pace

        count = self._agree(
            "profiled", settings.steps or _round_up(_fit(_STEPS, _WINDOW_SECONDS, pace), workers)
        )
        self._write()
        window = self._window = Window(self._reader, is_spare=False)
        for _ in range(self._agree("lead-in", min(3 * workers, int((time.perf_counter() - ended) / pace)))):
            yield
        window.mark_step()
        for _ in range(count + (count > 1)):  # the analysis drops the first of three or more
            yield
            window.mark_step()
        self._close(is_complete=True)
        self._finish()

    def _warm_up(self) -> Iterator[None]:
        self._counter.is_warming_up, self._next_spare = True, math.inf
        # Any profiler attaches CUPTI, which slows launches for good, and so would spoil the timed steps.
        if not self._window and self._settings.warmup > 1 and not torch.cuda.is_initialized():
            self._window = Window(self._reader, is_spare=True)
        for step in range(max(1, self._settings.warmup)):
            if step:
                yield
            if window := self._window:
                window.mark_step()
                is_long = window.marks > _FEWEST_STEPS and window.seconds > _SPARE_SECONDS
                if is_long or window.marks > _STEPS:
                    self._close()
        self._close()
        self._counter.is_warming_up = False

    def _agree(self, question: str, answer: int) -> int:
        return answer if self._findings.rank is None else self._settings.agree(question, answer)

    def _start_again(self) -> None:
        self._close()
        self._phases = None

    def _end_with_thread(self) -> None:
        """A profiler that outlives its thread crashes the process."""
        if self._window and self._window.thread == threading.get_ident():
            self._start_again()

    def _give_way(self, *_: Any) -> None:
        """There can be only one profiler."""
        self._has_rival = self._findings.met_profiler = True
        self._start_again()

    def _take_back(self) -> None:
        self._has_rival = False

    def _is_spare_due(self) -> bool:
        """Whether one is to be closed or opened."""
        now, window = time.monotonic(), self._window
        if self._has_rival or self._is_busy:
            return False
        if window:
            is_in_the_way = self._findings.steps > 0 and self._phases is None  # of a thread that trains
            longest = _STEPPING_SPARE_SECONDS if window.marks else _SPARE_SECONDS
            is_mine = window.is_spare and window.thread == threading.main_thread().ident
            return is_mine and (is_in_the_way or window.seconds > longest)
        if now < self._next_spare or not self._has_gpu:
            return now >= self._next_spare
        # The profiler would start CUDA, which fixes the visible GPUs and denies them to forked children.
        if not torch.cuda.is_initialized():
            return False
        self._cuda_began = min(self._cuda_began, now)
        waited = now - max(self._cuda_began, self._began if has_optimiser() else -math.inf)
        return not self._settings.warmup or waited > _GPU_PATIENCE_SECONDS[has_optimiser()]

    def _turn_spare(self) -> None:
        if is_capturing():
            return
        if self._window and (excerpt := self._close()) and excerpt.size > _SLIGHT_BYTES:
            self._next_spare = max(self._next_spare, 2 * time.monotonic() - self._began)
        if time.monotonic() >= self._next_spare:
            self._window = Window(self._reader, is_spare=True)

    def _close(self, is_complete: bool = False) -> Excerpt | None:
        """Close any window of this thread's, and keep it if it is the best so far."""
        window, findings, folder = self._window, self._findings, Path(self._settings.folder)
        if window is None or window.thread != threading.get_ident():
            return None
        self._window = None
        window.close()
        new, old = window.export(folder / f"{findings.pid}-{next(self._files)}.json"), findings.excerpt
        if is_complete or (_has_operators(folder / new.file) and (old is None or _is_better(new, old))):
            findings.excerpt, findings.is_complete, spent = new, is_complete, old
        else:
            spent = new
        self._write()
        if spent:
            (folder / spent.file).unlink()
        return new

    def _write(self) -> None:
        self._findings.until_ns = time.time_ns()
        self._findings.rank, self._findings.local_ranks = find_rank(self._findings)
        self._findings.write(self._settings.folder)

    def _after_fork(self) -> None:
        if self._is_attached:
            if self._window and self._window.thread == threading.get_ident():
                self._window.mute()
                self._inherited = self._window
            self._window = self._alarm = None
            self._begin()


def _is_better(new: Excerpt, old: Excerpt) -> bool:
    """Steps count for most. Otherwise the later is likelier to show the loop, unless it is slight."""
    if max(new.marks, old.marks) > 1:
        return new.marks >= old.marks or (not new.is_spare and new.marks > _FEWEST_STEPS + 1)
    return 4 * new.size >= old.size


def _has_operators(file: Path) -> bool:
    with file.open("rb") as stream:
        head = stream.read(2**20)
    return b'"cpu_op"' in head or b'"kernel"' in head or len(head) == 2**20


def _fit(most: int, seconds: float, pace: float) -> int:
    return min(most, max(_FEWEST_STEPS, int(seconds / pace)))


def _round_up(count: int, workers: int) -> int:
    return count + -count % max(workers, 1)
