"""Memory, and the step's time for each unique row, as a generated graph grows tenfold and tenfold again.

On a GPU, a large graph is then trained once more, with torch's memory capped below the size of its features.
"""

import argparse
import dataclasses
import gc
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

import engine
from benchmarks.common import print_machine
from engine.analysis.compare.speedups import loss_gap, typical
from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.measure.trial import stretch
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.training.resolve import resolve

_EVENTS_A_NODE, _BATCH_SIZE = 10, 2000
_CHECKED_STEPS = 5
_MIB = 2**20
_CAPPED_SHARE, _LEAST_CAP = 0.75, 2048 * _MIB  # of the features; and ample for a batch's buffers


def _peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _check(dataset: Dataset, config: RunConfig) -> None:
    plain = dataclasses.replace(config, strategy="serial", kernels="reference", replay="off")
    items = stretch(dataset.train, _BATCH_SIZE, _CHECKED_STEPS)
    gap, exact = loss_gap(
        *(build_trainer(dataset, one).train(items, 0).values.tolist() for one in (plain, config))
    )
    if not exact:
        sys.exit(f"Not timing a wrong result: the loss gap from serial is {gap:.1e}.")


def _timed(dataset: Dataset, config: RunConfig, steps: int, repeats: int) -> str:
    if on_gpu := config.device != "cpu":
        torch.cuda.reset_peak_memory_stats()
    trainer = build_trainer(dataset, config)
    items, passes = stretch(dataset.train, _BATCH_SIZE, steps), []
    for traced in [False] * (1 + repeats) + [True]:  # the first captures
        trainer.restart()
        passes.append(trainer.train(items, epoch=0, traced=traced))
    taken, seconds = trainer.batches_in(items), typical([passed.seconds for passed in passes[1:-1]])
    rows = passes[0].traffic.rows_distinct
    trace = sum(frame.memory_usage(deep=True).sum() for frame in passes[-1].trace or ())
    return (
        f"{1e3 * seconds / taken:.3f} ms a step for {rows / taken:,.0f} unique rows, "
        f"{1e9 * seconds / rows:,.1f} ns each; plans {trainer.stages.plan_buffers.bytes / _MIB:.0f} MiB, "
        f"trace {trace / 1024:.0f} KiB; "
        f"the GPU's peak {torch.cuda.max_memory_allocated() / _MIB if on_gpu else 0:,.0f} MiB"
    )


def _capped(graph: EventGraph, config: RunConfig, steps: int, cap: float) -> str:
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
    result = engine.train(graph, steps=steps, batch_size=_BATCH_SIZE, device=config.device)
    return (
        f"    Capped at {cap / _MIB:,.0f} MiB: {len(result.losses):,} steps at {result.ms_per_step:.3f} ms, "
        f"with a peak of {torch.cuda.max_memory_allocated() / _MIB:,.0f} MiB. " + " ".join(result.warnings)
    )


def measure(events: int, config: RunConfig, given: argparse.Namespace) -> None:
    engine.train("hubs", steps=1, device=config.device)  # loads the libraries and kernels
    before, times = _peak(), [time.perf_counter()]
    graph = engine.generate_graph(
        "hubs", events=events, nodes=given.nodes or events // _EVENTS_A_NODE, edge_features=given.features
    )
    times.append(time.perf_counter())
    data = sum(part.nbytes for part in (graph.src, graph.dst, graph.times, graph.edge_features))
    dataset = Dataset(graph)
    _check(dataset, config)
    generating, indexing = np.diff([*times, time.perf_counter()])
    gc.collect()
    timed = _timed(dataset, config, given.steps, given.repeats)
    print(
        f"{events:,} events, {data / _MIB:,.0f} MiB: {timed}, the host's {(_peak() - before) / _MIB:,.0f}; "
        f"{generating:.0f} s to generate, and {indexing:.0f} s from there to the first steps",
        flush=True,
    )
    del dataset
    if config.device != "cpu" and (cap := _CAPPED_SHARE * graph.edge_features.nbytes) >= _LEAST_CAP:
        print(_capped(graph, config, given.capped_steps, cap), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--events", type=int, nargs="+", default=[10**6, 10**7, 10**8])
    parser.add_argument("--nodes", type=int, help="by default, one for every 10 events")
    parser.add_argument("--features", type=int, default=32)
    parser.add_argument("--steps", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--capped-steps", type=int, default=3500)
    given = parser.parse_args()
    config = RunConfig(device=resolve(RunConfig(device=given.device)).device, batch_size=_BATCH_SIZE)
    print_machine(config.device)
    for events in given.events:  # each in a new process, for its peak
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(measure, events, config, given).result()


if __name__ == "__main__":
    main()
