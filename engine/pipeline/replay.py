"""Captures a plan buffer's batches as one CUDA graph, with lanes as streams and edges as events."""

import gc
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress

import torch

from engine.pipeline.streams import lane_stream
from engine.pipeline.tracer import Stamps
from engine.pipeline.work import Work
from engine.strategies.strategy import Strategy
from engine.strategies.unroll import Task, graph_tasks


class Replayer:
    def __init__(self, strategy: Strategy, device: torch.device, buffer_batches: int) -> None:
        self._strategy, self._device, self._buffer_batches = strategy, device, buffer_batches
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        self._pool = torch.cuda.graph_pool_handle()  # graphs never run at once, so they share memory
        self._stamps = Stamps(strategy, strategy.depth + buffer_batches, device)
        self.capture_seconds = 0.0

    def replay(self, work: Work, batches: range, total: int, stamps: Stamps | None) -> None:
        """Run one plan buffer of a pass of `total` batches on the current stream, capturing it if new."""
        depth = self._strategy.depth
        first, last = (batches.start == 0, batches.stop == total) if depth else (True, True)
        key = (work.load(batches, keep_previous=not first), len(batches), first, last, stamps is not None)
        if key not in self._graphs:
            self._wait_for_device()  # so that no training hides in the capture's time
            start = time.perf_counter()
            tasks = list(graph_tasks(self._strategy, len(batches), self._buffer_batches, first, last))
            self._graphs[key] = self._capture(work, tasks, traced=stamps is not None)
            self.capture_seconds += time.perf_counter() - start
        if stamps is None:
            self._graphs[key].replay()
            return
        # Added, not copied, because two graphs may each stamp some of a batch's stages.
        self._stamps.times.zero_()
        self._graphs[key].replay()
        carried = 0 if first else depth
        stamped = self._stamps.times[depth - carried : depth + len(batches)]
        stamps.times[batches.start - carried : batches.stop] += stamped

    def _wait_for_device(self) -> None:
        torch.cuda.current_stream().synchronize()

    def _capture(self, work: Work, tasks: list[Task], traced: bool) -> torch.cuda.CUDAGraph:
        origin = torch.cuda.current_stream()
        streams = {task.lane: lane_stream(self._device, task.lane) for task in tasks}
        branches = [stream for stream in streams.values() if stream != origin]
        ended: dict[tuple[str, int], torch.cuda.Event] = {}
        with _capturing(self._pool) as graph, _branching(origin, branches):
            for stage, (batch,), lane, waits in tasks:
                stream = streams[lane]
                for other, earlier in waits:
                    if self._strategy.lanes[other] != lane:
                        stream.wait_event(ended[other, earlier])
                if stage in work.stages:
                    span = (
                        self._stamps.around(stage, self._strategy.depth + batch) if traced else nullcontext()
                    )
                    with torch.cuda.stream(stream), span:
                        work.run(stage, batch)
                ended[stage, batch] = stream.record_event()
        return graph


@contextmanager
def _branching(origin: torch.cuda.Stream, branches: list[torch.cuda.Stream]) -> Iterator[None]:
    """Bring streams into the capture, and join them again even after an error, or it could not end."""
    for stream in branches:
        stream.wait_stream(origin)
    try:
        yield
    finally:
        for stream in branches:
            origin.wait_stream(stream)


@contextmanager
def _capturing(pool: "torch.cuda._POOL_HANDLE") -> Iterator[torch.cuda.CUDAGraph]:
    graph = torch.cuda.CUDAGraph()
    collecting = gc.isenabled()
    gc.disable()  # collecting an old graph would destroy it, which is forbidden during a capture
    graph.capture_begin(pool, capture_error_mode="thread_local")  # the plan lane goes on copying
    try:
        yield graph
    except BaseException:
        with suppress(RuntimeError):  # a broken capture cannot end well, and the first error says why
            graph.capture_end()
        raise
    else:
        graph.capture_end()
    finally:
        if collecting:
            gc.enable()
