"""The changes that `dgnn explain` advises, written as its code has them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

Batch = Sequence[Tensor]

_STEPS_BEFORE_CAPTURE = 11  # as many as DistributedDataParallel needs


def load_in_background(batches: Iterable[Batch]) -> Iterator[Batch]:
    source = iter(batches)
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(next, source, None)
        while (batch := upcoming.result()) is not None:
            upcoming = pool.submit(next, source, None)
            yield batch


def send_ahead(batches: Iterable[Batch], device: torch.device) -> Iterator[Batch]:
    """Each batch is copied on a side stream during the step before."""
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()
    batch: Batch = ()
    for upcoming in batches:
        with torch.cuda.stream(side):
            sent = [
                each if each.is_cuda else each.pin_memory().to(device, non_blocking=True) for each in upcoming
            ]
        if batch:
            yield batch
        main.wait_stream(side)
        for each in sent:
            each.record_stream(main)
        batch = sent
    if batch:
        yield batch


class GraphedStep:
    """Runs a step as it is for a while, and then as a CUDA graph. The stream must not be the default."""

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self.graph = torch.cuda.CUDAGraph()
        self._step, self._calls = step, 0
        self._inputs: Batch = ()

    def __call__(self, *batch: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= _STEPS_BEFORE_CAPTURE:
            return self._step(*batch)
        if not self._inputs:
            self._inputs = [each.clone() for each in batch]
            # NCCL's watchdog and a loader's pinning thread call CUDA meanwhile.
            stream = torch.cuda.current_stream()
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self._loss = self._step(*self._inputs)
        for static, each in zip(self._inputs, batch, strict=True):
            static.copy_(each)
        self.graph.replay()
        return self._loss
