"""Times a pass: on a CPU by the wall clock, on a GPU as a replayed CUDA graph with a cold cache."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch

from engine.kernels.stamp import stamp

Pass = Callable[[], object]
MarkedPass = Callable[[Callable[[int], None]], object]
"""Calls its argument with 0, 1 and 2, at the boundaries of its two spans."""

_BUFFER_BYTES = {"cpu": 2**29, "cuda": 2**30}  # far larger than any cache
_COPIES = 5
_TRACED_PASSES = 3


def free_bytes(device: torch.device) -> int:
    if device.type == "cpu":
        return int(psutil.virtual_memory().available)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


@contextmanager
def clock_for(device: torch.device) -> Iterator["Clock"]:
    """On a GPU the block runs on one stream of its own, since the default one cannot be captured."""
    if device.type == "cpu":
        yield Clock(device)
        return
    with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream(device)):
        yield GpuClock(device)
        torch.cuda.synchronize()


class Clock:
    def __init__(self, device: torch.device) -> None:
        size = min(_BUFFER_BYTES[device.type], free_bytes(device) // 8)
        self._buffer = torch.zeros(2, size // 2**13 * 2**10, dtype=torch.float32, device=device)

    def copy_bytes_per_second(self) -> float:
        """Bytes read plus bytes written, by the quickest of a few copies."""
        source, target = self._buffer
        return self._buffer.nbytes * 1e3 / min(self.ms(lambda: target.copy_(source)) for _ in range(_COPIES))

    def wall_ms(self, work: Pass) -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1e3

    def ms(self, work: Pass) -> float:
        return self.wall_ms(work)

    def repeatable(self, *passes: Pass) -> list[Pass]:
        """The passes in the form in which they are timed."""
        return list(passes)

    def peak_bytes(self, work: Pass) -> int | None:
        """torch does not count a CPU's memory."""
        return None

    def boundaries_ns(self, work: MarkedPass) -> list[int]:
        """The times of the three marks, from the first, in the median of a few passes."""
        run = self._marked(work)
        passes = sorted((run() for _ in range(_TRACED_PASSES)), key=lambda times: times[-1] - times[0])
        median = passes[len(passes) // 2]
        return [moment - median[0] for moment in median]

    def _marked(self, work: MarkedPass) -> Callable[[], list[int]]:
        def run() -> list[int]:
            times: list[int] = []
            work(lambda boundary: times.append(time.perf_counter_ns()))
            return times

        return run


class GpuClock(Clock):
    def wall_ms(self, work: Pass) -> float:
        def to_the_end() -> None:
            work()
            torch.cuda.synchronize()

        torch.cuda.synchronize()
        return super().wall_ms(to_the_end)

    def ms(self, work: Pass) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        # This flushes the L2 cache, and keeps the GPU busy while the host launches what follows.
        self._buffer.zero_()
        start.record()
        work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end)

    def repeatable(self, *passes: Pass) -> list[Pass]:
        # The graphs can share their memory, since they run one at a time and nothing reads their results.
        pool = torch.cuda.graph_pool_handle()
        graphs = [torch.cuda.CUDAGraph() for _ in passes]
        for graph, work in zip(graphs, passes, strict=True):
            work()  # loads and prepares all that it needs, which a capture could not
            with _no_collection(), torch.cuda.graph(graph, pool, torch.cuda.current_stream()):
                work()
            graph.replay()  # a first launch is slow
        return [graph.replay for graph in graphs]

    def peak_bytes(self, work: Pass) -> int | None:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before

    def _marked(self, work: MarkedPass) -> Callable[[], list[int]]:
        """The marks are kernels in the graph, which stamp the GPU's clock."""
        times = torch.zeros(3, dtype=torch.int64, device=self._buffer.device)
        (replay,) = self.repeatable(lambda: work(lambda boundary: stamp(times, boundary)))

        def run() -> list[int]:
            self.ms(replay)
            return times.tolist()

        return run


@contextmanager
def _no_collection() -> Iterator[None]:
    """Collecting an old graph would destroy it, which is forbidden during a capture."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
