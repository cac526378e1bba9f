"""A program that imports torch first, uses a layer, trains and forks. It prints what it saw."""

import json
import multiprocessing
import resource
import sys
import time
from types import SimpleNamespace

import psutil
import torch

import engine
from tests.training.helpers import random_graph

REGIONS = 50
GRAPH = random_graph(events=300)


def train(progress=None):
    options = {"model": "tgcn", "snapshots": 12, "dim": 8, "steps": 1, "threads": 2, "device": "cpu"}
    losses = engine.train(GRAPH, progress=progress, **options).losses
    layer = engine.nn.AGNNConv()(torch.ones(3, 4), torch.tensor([[0, 1], [1, 2]]))
    return [*losses, layer.sum().item(), float(torch.ones(1_000_000).sum())]


def count_sleeps():
    """Of the other threads, between parallel regions that come sooner than a spin would end."""

    def so_far():
        everyone, own = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_THREAD))
        return everyone.ru_nvcsw - own.ru_nvcsw

    values, before = torch.zeros(100_000), so_far()
    for _ in range(REGIONS):
        values.add_(1)
        time.sleep(1e-5)
    return so_far() - before


def main():
    seen = {}
    psutil.cpu_times = lambda percpu: [SimpleNamespace(idle=0, iowait=0)]  # others take every core
    time.process_time = lambda: 0
    torch.set_num_threads(1)
    engine.nn.AGNNConv()(torch.ones(3, 4), torch.tensor([[0, 1], [1, 2]]))
    seen["threads"] = torch.get_num_threads()
    torch.set_num_threads(2)

    def progress(fraction, message):
        if message.startswith("Epoch"):
            seen["sleeps"] = count_sleeps()

    seen["parent"] = train(progress)
    seen["start method"] = multiprocessing.get_start_method(allow_none=True)

    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(train()), daemon=True)
    with sys.modules["numba.np.ufunc.parallel"]._backend_init_process_lock:  # as a killed sibling would
        child.start()
        child.join(200)
    seen["child"] = results.get() if child.exitcode == 0 else child.exitcode
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
