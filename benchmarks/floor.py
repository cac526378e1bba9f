"""The least time that a GPU could take over TGN's step, by its launches, its bytes and its arithmetic."""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.common import print_machine, wikipedia
from engine.config import RunConfig
from engine.measure.trial import stretch
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.training.trainer import Trainer

_STEPS = 48


class Ceilings(NamedTuple):
    seconds_a_launch: float
    bytes_a_second: float
    operations_a_second: float


def _replayed_seconds(work: Callable[[], object], times: int) -> float:
    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(times):
            work()
    seconds = []
    for _ in range(3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return min(seconds) / times


def ceilings() -> Ceilings:
    """A chain of empty kernels, a pass over 1 GiB, and a float32 product of side 8,192."""
    one, matrix = torch.zeros(1, device="cuda"), torch.randn(8192, 8192, device="cuda")
    source, target = torch.randn(2, 2**28, device="cuda")
    return Ceilings(
        _replayed_seconds(one.zero_, 2000),
        2 * source.nbytes / _replayed_seconds(lambda: torch.neg(source, out=target), 10),
        2 * len(matrix) ** 3 / _replayed_seconds(lambda: matrix @ matrix, 2),
    )


def least_work(trainer: Trainer, rows: float, slots: float, written: float) -> tuple[float, float]:
    """Bytes and operations for a step that has so many unique rows, neighbours and rows to write.

    Bytes: each row and the features of each request once, and Adam's three reads and three writes.
    Operations: the products forward, twice that backward but once for the GRU, and attention's sums.
    """
    config, features = trainer.config, trainer.dataset.info().edge_features
    dim, width, roots = config.dim, 2 * config.dim + features, 3 * trainer.batch_size
    weights = sum(weight.numel() for weight in trainer.model.parameters())
    floats = (rows + written) * 2 * dim + (rows + slots) * features + 6 * weights
    products = 2 * rows * 3 * dim * (width + 2 * dim) + 3 * roots * dim * (2 * width + 4 * dim)
    return 4 * floats, 2 * (products + slots * config.heads * (4 * width + 2 * dim))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, nargs="+", default=[200, 600, 2000])
    dataset, sizes = Dataset(wikipedia()), parser.parse_args().batch_size
    print_machine("cuda")
    launch, bandwidth, rate = ceilings()
    print(f"{1e6 * launch:.2f} µs a launch, {bandwidth / 1e12:.2f} TB/s, {rate / 1e12:.1f} TFLOP/s")
    for batch_size in sizes:
        trainer = build_trainer(dataset, RunConfig(device="cuda", batch_size=batch_size))
        events = stretch(dataset.train, batch_size, _STEPS)
        steps, traffic = trainer.batches_in(events), trainer.train(events, 0).traffic
        with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as traced:
            trainer.train(events, 0)
        kernels = [
            event
            for event in traced.events()
            if event.device_type == torch.autograd.DeviceType.CUDA and not event.name.startswith("Mem")
        ]
        launches, busy = len(kernels) / steps, sum(event.time_range.elapsed_us() for event in kernels) / steps
        in_products = sum(event.time_range.elapsed_us() for event in kernels if "products" in event.name)
        slots = traffic.rows_requested / steps - 3 * batch_size
        size, operations = least_work(
            trainer, traffic.rows_updated / steps, slots, traffic.rows_written / steps
        )
        print(
            f"batch {batch_size}: {launches:.0f} launches, {1e6 * launches * launch:.0f} µs; "
            f"{size / 1e6:.1f} MB, {1e6 * size / bandwidth:.1f} µs; "
            f"{operations / 1e9:.2f} GFLOP, {1e6 * operations / rate:.0f} µs. "
            f"The kernels take {busy:.0f} µs, {in_products / steps:.0f} of them in products."
        )


if __name__ == "__main__":
    main()
