"""Writes a made-up trace of any length in torch.profiler's JSON, with a real one's mix and size of events.

Each step loads a batch, copies it from pageable memory, trains a narrow MLP and reads the loss. So every
change that can be predicted applies, which is the most work for `dgnn explain`.
"""

import itertools
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_LAYERS, _KERNEL_KINDS = 48, 40
_PROCESS, _MAIN, _AUTOGRAD, _STREAM = 4100, 4100, 4163, 7
_HEADER = {
    "schemaVersion": 1,
    "deviceProperties": [{"id": 0, "name": "Made-up GPU", "computeMajor": 9}],
    "baseTimeNanoseconds": 1_750_000_000 * 10**9,
}
_FUNCTOR = "at::native::(anonymous namespace)::Functor<float, float, float, std::array<char*, 3ul> >"
_FORWARD = (("aten::linear", "aten::t", "aten::addmm"), ("aten::relu", "aten::empty", "aten::clamp_min"))
_BACKWARD = (
    ("ReluBackward0", "aten::empty", "aten::threshold_backward"),
    ("AddmmBackward0", "aten::t", "aten::mm"),
    ("TBackward0", "aten::view", "aten::sum"),
)


def write_trace(path: Path, events: int) -> int:
    """Write whole steps until there are this many events, and return how many there are."""
    with path.open("w") as file:
        file.write(json.dumps(_HEADER).removesuffix("}") + ', "traceEvents": [')
        writer = _Writer(file)
        for step in itertools.count():
            writer.write_step(step)
            if writer.events >= events:
                break
        file.write("]}")
    return writer.events


class _Writer:
    def __init__(self, file: IO[str]) -> None:
        self.file, self.events, self.random = file, 0, random.Random(0)
        self.thread, self.now, self.gpu_free = _MAIN, 5e12, 0.0

    def write_step(self, step: int) -> None:
        with self._range(f"ProfilerStep#{step}", "user_annotation"):
            with self._range(
                "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", "user_annotation"
            ):
                self._advance(3000)
            self._copy("aten::to", "HtoD (Pageable -> Device)", 2**23)
            for layer, names in itertools.product(range(_LAYERS), _FORWARD):
                self._compute(layer, *names)
            self.thread = _AUTOGRAD
            for layer, names in itertools.product(range(_LAYERS), _BACKWARD):
                self._flow("fwdbwd", (_PROCESS, _MAIN, self.now - 2000), (_PROCESS, _AUTOGRAD, self.now))
                with self._range(f"autograd::engine::evaluate_function: {names[0]}"):
                    self._compute(layer, *names)
            self.thread = _MAIN
            with self._range("Optimizer.step#SGD.step", "user_annotation"):
                self._compute(0, "aten::_foreach_add_", "aten::result_type", "aten::add_")
            self._copy("aten::item", "DtoH (Device -> Pinned)", 4)

    def _compute(self, layer: int, outer: str, helper: str, inner: str) -> None:
        kind = (layer + len(inner)) % _KERNEL_KINDS
        name = f"void at::native::kernel_{kind}<4, {_FUNCTOR} >(int, {_FUNCTOR})"
        details = {"registers per thread": 32, "shared memory": 0, "blocks per SM": 1.939394}
        details |= {"warps per SM": 7.757576, "est. achieved occupancy %": 12}
        with self._range(outer):
            with self._range(helper), self._range("aten::as_strided"):
                pass
            with self._range(inner):
                shape = {"grid": [256, 1, 1], "block": [128, 1, 1]}
                self._launch("cudaLaunchKernel", "kernel", name, 4, {**details, **shape})

    def _copy(self, operator: str, direction: str, size: int) -> None:
        with self._range(operator), self._range("aten::copy_"):
            self._launch(
                "cudaMemcpyAsync", "gpu_memcpy", f"Memcpy {direction}", 2 + size / 1e4, {"bytes": size}
            )
            start, self.now = self.now, max(self.now, self.gpu_free) + 3
            self._span(
                "cuda_runtime", "cudaStreamSynchronize", start, {"cbid": 131, "correlation": self.events}
            )

    def _launch(self, call: str, category: str, name: str, us: float, details: dict[str, Any]) -> None:
        asked, correlation = self.now, self.events
        self._advance(5)
        self._span("cuda_runtime", call, asked, {"cbid": 211, "correlation": correlation})
        start = max(asked + 7, self.gpu_free + 1)
        self.gpu_free = start + us * self.random.uniform(0.9, 1.1)
        details = {"device": 0, "context": 1, "stream": _STREAM, "correlation": correlation, **details}
        self._span(category, name, start, details, on_gpu=True)
        self._flow("ac2g", (_PROCESS, self.thread, asked), (0, _STREAM, start))

    @contextmanager
    def _range(self, name: str, category: str = "cpu_op") -> Iterator[None]:
        start = self.now
        self._advance(2)
        yield
        self._advance(1)
        details = {"Record function id": 0, "Sequence number": self.events, "Ev Idx": self.events}
        self._span(category, name, start, details)
        self._advance(1)

    def _advance(self, us: float) -> None:
        self.now += us * self.random.uniform(0.7, 1.3)

    def _span(self, category: str, name: str, start: float, details: dict, on_gpu: bool = False) -> None:
        pid, tid, end = (0, _STREAM, self.gpu_free) if on_gpu else (_PROCESS, self.thread, self.now)
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": round(start, 3)}
        self._write(**event, dur=round(end - start, 3), args={"External id": self.events, **details})

    def _flow(self, category: str, *ends: tuple[int, int, float]) -> None:
        number = self.events
        for phase, (pid, tid, time) in zip("sf", ends, strict=True):
            self._write(ph=phase, id=number, pid=pid, tid=tid, ts=round(time, 3), cat=category, name=category)

    def _write(self, **event: Any) -> None:
        self.file.write(",\n" * bool(self.events) + json.dumps(event))
        self.events += 1
