"""Profiles anyone's own loop."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from engine.errors import InputError
from engine.instrument.machine import describe_machine
from engine.instrument.ranges import is_under_nsys, stage_range
from engine.measure.probe.findings import VARIABLE
from engine.measure.probed import WARMUP, check_whole
from engine.profile.database import profile_path
from engine.profile.legible import legible
from engine.profile.nesting import find_enclosing
from engine.profile.run import table
from engine.profile.trace_profile import DEVICE_RANGE, TRACE_COLUMNS, TraceProfile

if TYPE_CHECKING:
    from engine.measure.operators import Operators
    from engine.measure.stream_timer import StreamTimer

MAX_SPANS = 1_000_000
_NOTHING = nullcontext()


@dataclass(slots=True)
class _Stage:
    name: str
    batch: int | None
    lane: str
    start_ns: int = 0
    end_ns: int = 0


class Recorder:
    """What `record` yields. Once its block has ended, `profile` is what was saved."""

    profile: TraceProfile

    def __init__(self, max_spans: int, operators: "Operators | None") -> None:
        self._operators, self._is_probed = operators, operators is not None or VARIABLE in os.environ
        self._max_spans = self._room = max_spans
        self._left_out = 0
        self._stages: list[_Stage] = []
        self._timer: StreamTimer | None = None
        self._lock, self._thread, self._threads = threading.Lock(), threading.local(), 0
        self._start_ns = time.perf_counter_ns()

    @contextmanager
    def stage(self, name: str, batch: int | None = None) -> Iterator[None]:
        """Time the block. Stages may nest, and any thread may open one."""
        if not isinstance(name, str) or not name:
            raise InputError(f'A stage\'s name must be text, such as "forward", not {name!r}.')
        batch = None if batch is None else check_whole(batch, "batch", -(2**63))
        with stage_range(name, batch):
            number, timer = self._admit(name, batch)
            if number is None:
                yield
                return
            stage = self._stages[number]
            stage.start_ns = time.perf_counter_ns()
            begun = timer and timer.begin()
            try:
                with self._mark(number) if self._is_probed else _NOTHING:
                    yield
            finally:
                if timer and begun:
                    timer.end(number, begun)
                stage.end_ns = time.perf_counter_ns()

    def _mark(self, number: int) -> AbstractContextManager[object]:
        """A range for torch's profiler, while ours or that of `dgnn record` runs."""
        profiler = sys.modules.get("torch.autograd.profiler")
        if profiler is None or not getattr(profiler, "_is_profiler_enabled", False):
            return _NOTHING
        name = self._operators.name_stage(number) if self._operators else legible(self._stages[number].name)
        return profiler.record_function(name)

    def _admit(self, name: str, batch: int | None) -> tuple[int | None, "StreamTimer | None"]:
        with self._lock:
            # A loop that has not started CUDA is not made to, nor to import torch.
            wants_timer = self._timer is None and self._operators is None
            if wants_timer and (cuda := sys.modules.get("torch.cuda")) and _started(cuda):
                from engine.measure.stream_timer import StreamTimer

                self._timer = StreamTimer()
            self._room -= 2 if self._timer else 1
            if self._room < 0:
                self._left_out += 1
                return None, None
            if not hasattr(self._thread, "lane"):
                self._thread.lane = f"thread {self._threads} ({threading.current_thread().name})"
                self._threads += 1
            self._stages.append(_Stage(name, batch, self._thread.lane))
            return len(self._stages) - 1, self._timer

    def _finish(self, path: Path) -> TraceProfile:
        with self._lock:
            self._room, left_out = 0, self._left_out
        now, name = time.perf_counter_ns(), legible(path.name)
        notes, command = list[str](), f"engine.record({name!r})"
        if self._operators:
            command = f"engine.record({name!r}, operators=True)"
            profile, notes = self._operators.finish(
                self._host_spans(now), name.removesuffix(".dgnn"), command
            )
            if profile is not None:
                return profile
        if left_out:
            notes.append(
                f"The budget of {self._max_spans:,} spans was reached, so the last {left_out:,} stages are "
                "left out. Record fewer batches, or raise max_spans."
            )
        if unfinished := sum(not stage.end_ns for stage in self._stages):
            notes.append(
                f"Stages that were still open, and are taken to end with the recording: {unfinished:,}."
            )
        if not self._stages:
            notes.append("No stage was recorded. Put the loop's parts in `with recorder.stage(name):`.")
        spans = self._host_spans(now)
        if self._timer:
            timed = self._timer.spans()
            both = spans.loc[timed["parent"], ["stage", "batch"]].reset_index(drop=True).join(timed)
            spans = pd.concat([spans, both.assign(kind=DEVICE_RANGE)], ignore_index=True)
            notes += self._timer.warnings
        times = spans[["start_ns", "end_ns"]] - (spans["start_ns"].min() if len(spans) else 0)
        spans = spans.assign(span=spans.index, domain="", process=0, by_time=0, **times)
        return TraceProfile(
            name=name.removesuffix(".dgnn"),
            source="record",
            spans=spans.reindex(columns=list(TRACE_COLUMNS)).astype(TRACE_COLUMNS),
            recorded_ns=None if left_out else now - self._start_ns,  # stages that were left out are no gap
            machine=describe_machine(self._timer.gpu if self._timer else None),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            command=command,
            warnings=notes,
        )

    def _host_spans(self, now: int) -> pd.DataFrame:
        texts = {stage.name for stage in self._stages} | {stage.lane for stage in self._stages}
        clean = {text: legible(text) for text in texts}
        rows = [
            (
                clean[stage.name],
                clean[stage.lane],
                stage.start_ns or now,
                stage.end_ns or max(now, stage.start_ns),
            )
            for stage in self._stages
        ]
        spans = table({"stage": "str", "lane": "str", "start_ns": "int64", "end_ns": "int64"}, rows)
        batches = pd.array([stage.batch for stage in self._stages], "Int64")
        parent = find_enclosing(spans, spans[:0], "lane").sort_index()
        return spans.assign(kind="range", batch=batches, parent=parent.where(parent < parent.index))


@contextmanager
def record(
    path: str | os.PathLike[str],
    *,
    max_spans: int = MAX_SPANS,
    operators: bool = False,
    warmup: int = WARMUP,
    steps: int | None = None,
) -> Iterator[Recorder]:
    """Profile a loop's stages, and save them to `path` when the block ends, even by an error.

    A stage is one span, and with CUDA a second on the current stream. Those past `max_spans` are left out.

    With `operators`, the profile is instead as `dgnn record` takes it: the stages, operators and kernels of
    some `steps` of the optimiser, after `warmup`.
    """
    file, max_spans = profile_path(path).absolute(), check_whole(max_spans, "max_spans", 1)
    if not operators and (warmup, steps) != (WARMUP, None):
        raise InputError("warmup and steps choose the window of operators=True. Pass that too.")
    rival = "`dgnn record`" if VARIABLE in os.environ else "Nsight Systems" if is_under_nsys() else None
    if operators and not rival:
        from engine.measure.operators import Operators  # which imports torch

        recorder = Recorder(max_spans, Operators(warmup, steps))
    else:
        recorder = Recorder(max_spans, None)
    failure: BaseException | None = None
    try:
        yield recorder
    except BaseException as error:
        failure = error
        raise
    finally:
        recorder.profile = recorder._finish(file)
        if operators and rival:
            recorder.profile.warnings.append(
                f"Operators are left to {rival}: there can be only one profiler."
            )
        if failure is not None:
            recorder.profile.warnings.append(f"The loop was ended early by {type(failure).__name__}.")
        try:
            recorder.profile.save(file)
        except InputError as error:
            if failure is None:
                raise
            failure.add_note(str(error))  # the loop's own error matters more
    for warning in recorder.profile.warnings:
        warnings.warn(warning, stacklevel=3)


def _started(cuda: object) -> bool:
    """Another thread may be halfway through importing torch."""
    return getattr(cuda, "is_initialized", bool)()
