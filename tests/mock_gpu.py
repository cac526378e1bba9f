"""Writes what torch.profiler would, for a program on a made-up GPU whose every rule is here.

A test runs the program with a fix too, and so knows what a prediction should be. Times are in µs.
"""

import itertools
import json
from contextlib import contextmanager

LAUNCH, LATENCY, GAP, QUEUE = 5, 8, 1, 1024
PAGEABLE_BYTES_A_US, PINNED_BYTES_A_US = 8_000, 50_000


class MockProgram:
    def __init__(self, rank=None, clock=0):
        self.now, self.rank, self.clock = 1000.0, rank, clock
        self.events, self.free, self.ends, self.done = [], {}, [], []
        self.thread, self._ids, self._steps = 1, itertools.count(1), itertools.count()

    def emit(self, category, name, start, end, thread=None, **args):
        where = {"pid": 1, "tid": thread or self.thread}
        times = {"ts": start + self.clock, "dur": end - start}
        self.events.append({"ph": "X", "cat": category, "name": name, **where, **times, "args": args})

    def python(self, us):
        self.now += us

    @contextmanager
    def range(self, name, category="user_annotation"):
        start = self.now
        self.now += 2
        yield
        self.now += 2
        self.emit(category, name, start, self.now)
        self.now += 1

    def operator(self, name):
        return self.range(name, "cpu_op")

    @contextmanager
    def step(self):
        with self.range(f"ProfilerStep#{next(self._steps)}"):
            yield
        self.done.append(max([self.now, *self.free.values()]))

    @contextmanager
    def backward(self):
        self.thread = 2
        with self.operator("autograd::engine::evaluate_function: MmBackward0"):
            yield
        self.thread = 1

    def call(self, name, until=0, correlation=None):
        correlation = correlation or next(self._ids)
        start, self.now = self.now, max(self.now, until) + LAUNCH
        self.emit("cuda_runtime", name, start, self.now, correlation=correlation)
        return correlation

    def run(self, category, name, us, stream, correlation, **args):
        start = max(self.now + LATENCY, self.free.get(stream, 0) + GAP)
        self.free[stream] = end = us(start) if callable(us) else start + us
        self.ends.append(end)
        where = {"device": 0, "stream": stream, "correlation": correlation}
        self.emit(category, name, start, end, f"stream {stream}", **where, **args)
        return end

    def kernel(self, us, name="gemm", stream=7, grid=1):
        """`us` may be a function from its start to its end."""
        correlation, room = next(self._ids), self.ends[-QUEUE] if len(self.ends) >= QUEUE else 0
        self.run("kernel", name, us, stream, correlation, grid=[grid, 1, 1])
        self.call("cudaLaunchKernel", room, correlation)

    def mm(self, us, **options):
        with self.operator("aten::mm"):
            self.kernel(us, **options)

    def graph(self, kernels):
        correlation = next(self._ids)
        for us in kernels:
            self.free[7] = self.run("kernel", "gemm", us, 7, correlation) - GAP
        self.call("cudaGraphLaunch", correlation=correlation)

    def upload(self, size, pinned=False, stream=7):
        with self.operator("aten::to"):
            correlation, kind = next(self._ids), "Pinned" if pinned else "Pageable"
            us = size / (PINNED_BYTES_A_US if pinned else PAGEABLE_BYTES_A_US)
            end = self.run(
                "gpu_memcpy", f"Memcpy HtoD ({kind} -> Device)", us, stream, correlation, bytes=size
            )
            self.call("cudaMemcpyAsync", 0 if pinned else end, correlation)
            if not pinned:
                self.call("cudaStreamSynchronize", end)

    def read(self, operator="aten::item"):
        with self.operator(operator):
            correlation = next(self._ids)
            end = self.run("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 2, 7, correlation, bytes=4)
            self.call("cudaMemcpyAsync", correlation=correlation)
            self.call("cudaStreamSynchronize", end)

    def wait_stream(self, stream, other, recorded=False):
        event, wait = self.call("cudaEventRecord"), self.call("cudaStreamWaitEvent")
        self.free[stream] = max(self.free.get(stream, 0), self.free.get(other, 0))
        if recorded:
            args = {"stream": stream, "wait_on_stream": other, "wait_on_cuda_event_record_corr_id": event}
            self.emit(
                "cuda_sync", "Stream Wait Event", self.now, self.now, correlation=wait, device=0, **args
            )

    @property
    def ms_per_step(self):
        return (self.done[-1] - self.done[0]) / (len(self.done) - 1) / 1000

    def save(self, path, **header):
        header = {"deviceProperties": [{"id": 0, "name": "Made-up GPU", "computeMajor": 9}], **header}
        header |= {} if self.rank is None else {"distributedInfo": {"rank": self.rank}}
        path.write_text(json.dumps({**header, "traceEvents": self.events}))
        return path


def run_steps(step, steps=6, **options):
    program = MockProgram()
    for number in range(steps):
        with program.step():
            program.number = number
            step(program, **options)
    return program
