"""Captures tasks as one CUDA graph, with lanes as streams and edges as events."""

import atexit
import gc
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

import torch

from engine.kernels.streams import lane_stream
from engine.pipeline.tracer import Stamps
from engine.pipeline.work import Work
from engine.strategies.strategy import Strategy
from engine.strategies.unroll import Task

_alive: weakref.WeakSet[torch.cuda.CUDAGraph] = weakref.WeakSet()


def _release_graphs() -> None:
    """NCCL's process groups cannot end while a graph holds their collectives."""
    for graph in _alive:
        graph.reset()


class CudaGraphs:
    def __init__(self, strategy: Strategy, device: torch.device) -> None:
        self._strategy, self._device = strategy, device
        self._pool = torch.cuda.graph_pool_handle()  # graphs never run at once, so they share memory
        atexit.unregister(_release_graphs)
        atexit.register(_release_graphs)  # anew, so that it comes before the end of any group made so far

    def wait(self) -> None:
        torch.cuda.current_stream().synchronize()

    def capture(self, work: Work, tasks: list[Task], stamps: Stamps | None) -> Callable[[], None]:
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
                    span = stamps.around(stage, self._strategy.depth + batch) if stamps else nullcontext()
                    with torch.cuda.stream(stream), span:
                        work.run(stage, batch)
                ended[stage, batch] = stream.record_event()
        _alive.add(graph)
        return graph.replay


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
