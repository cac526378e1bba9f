"""Edge features on disk: beside host placement, and with a quarter of the memory that they need."""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import engine
from benchmarks.common import print_machine, real_graph
from engine.analysis.compare.speedups import speedup, typical
from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.training.build import build_trainer
from engine.training.datasets import Datasets
from engine.training.resolve import resolve

_MIB, _ROWS_AT_ONCE = 2**20, 4096


def save_features(path: Path, events: int, width: int) -> None:
    rows = np.lib.format.open_memmap(path, "w+", np.float32, (events, width))
    random = np.random.default_rng(0)
    for first in range(0, events, _ROWS_AT_ONCE):
        random.random(dtype=np.float32, out=rows[first : first + _ROWS_AT_ONCE])
    rows.flush()


def beside_host(
    graph: EventGraph, path: Path, device: str, batch_size: int, steps: int, repeats: int
) -> None:
    """From the first event, with an empty cache, and a file that the page cache holds."""
    configs = [RunConfig(device=device, batch_size=batch_size, placement=at) for at in ("host", "disk")]
    dataset = Datasets(graph, edge_features=path)[configs[0]]
    trainers, events = (
        [build_trainer(dataset, config) for config in configs],
        dataset.train[: steps * batch_size],
    )
    host, disk = (trainer.train(events, 0) for trainer in trainers)
    if not np.allclose(host.values[:5], disk.values[:5], atol=1e-5, rtol=0):
        sys.exit("Not timing a wrong result: the placements' losses differ.")
    ms: list[list[float]] = [[], []]
    for _ in range(repeats):
        for trainer, times in zip(trainers, ms, strict=True):
            trainer.restart()
            times.append(1e3 * trainer.train(events, 0).seconds / len(host.batches))
    ratio = speedup(*([1 / one for one in each] for each in ms))
    print(
        f"{graph.name}, batch {batch_size}: host {typical(ms[0]):.3f} ms a step, disk {typical(ms[1]):.3f}: "
        f"{ratio.value:.0%} ({ratio.low:.0%}–{ratio.high:.0%}) of its speed, "
        f"with {disk.traffic.hit_rate:.0%} hits",
        flush=True,
    )


def _forget(path: Path) -> None:
    """Empty the page cache of it."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _peak_mib() -> float:
    """Of resident memory. `getrusage` would give the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _train(events: int, path: Path, batch_size: int, limit: int | None) -> tuple[list[float], str]:
    """`limit` bounds the process's memory. The page cache then loses the file ten times a second."""
    done = threading.Event()

    def keep_forgetting() -> None:
        while not done.wait(0.1):
            _forget(path)

    if limit:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        _forget(path)
        threading.Thread(target=keep_forgetting, daemon=True).start()
    graph = engine.generate_graph("hubs", events=events)
    options: dict[str, Any] = {
        "batch_size": batch_size,
        "steps": int(0.7 * events) // batch_size,
        "model": "jodie",
    }
    result = engine.train(graph, edge_features=path, device="cpu", **options)
    done.set()
    seconds = result.ms_per_step * len(result.losses) / 1e3
    read = (1 - (result.hit_rate or 0)) * (result.bytes_moved - 800 * result.rows_moved) / _MIB / seconds
    return result.losses, (
        f"{result.config.placement}: {result.ms_per_step:.1f} ms a step, a peak of "
        f"{_peak_mib():,.0f} MiB"
        + f", {result.hit_rate or 0:.0%} hits, {read:,.0f} MiB/s from the file"
        * bool(limit)
    )


def _time_disk(path: Path, row_bytes: int) -> str:
    size, speeds = path.stat().st_size, []
    scattered = np.random.default_rng(0).integers(size - row_bytes, size=20_000).tolist()
    for places, length in ((range(0, size, 8 * _MIB), 8 * _MIB), (scattered, row_bytes)):
        _forget(path)
        with path.open("rb", buffering=0) as file:
            start = time.perf_counter()
            total = sum(len(os.pread(file.fileno(), length, place)) for place in places)
        speeds.append(total / _MIB / (time.perf_counter() - start))
    return "The disk alone reads {:,.0f} MiB/s in order, and {:,.0f} in single rows.".format(*speeds)


def beyond_memory(path: Path, limit_mib: int, width: int, batch_size: int) -> None:
    events, found = 4 * limit_mib * _MIB // (4 * width), []
    save_features(path, events, width)
    print(
        f"{events:,} events, with {4 * limit_mib:,} MiB of features.", _time_disk(path, 4 * width), flush=True
    )
    for limit in (limit_mib * _MIB, None):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            losses, words = pool.submit(_train, events, path, batch_size, limit).result()
        found.append(losses)
        print(f"  {words}", flush=True)
    gap = np.abs(np.diff(found, axis=0)).max()
    print(f"  The largest gap between their {len(losses):,} losses is {gap:.0e}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch-size", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--steps", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--limit", type=int, metavar="MIB", help="train on four times this memory, on the CPU"
    )
    parser.add_argument("--folder", help="on the disk to try")
    given = parser.parse_args()
    print_machine(device := resolve(RunConfig(device="cpu" if given.limit else given.device)).device)
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        path = Path(folder, "features.npy")
        if given.limit:
            beyond_memory(path, given.limit, 1024, 600)
            return
        for graph in (real_graph("wikipedia.csv"), engine.generate_graph("hubs", events=2_000_000)):
            save_features(path, graph.events, 172)
            for batch_size in given.batch_size:
                beside_host(graph, path, device, batch_size, given.steps, given.repeats)


if __name__ == "__main__":
    main()
