"""A whole epoch of Wikipedia with its validation, and the time of a whole command, at first and later."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import data_file, print_machine, wikipedia
from engine.config import RunConfig
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from engine.training.resolve import resolve

_LEAST_AP = 0.9


def time_epochs(dataset: Dataset, config: RunConfig, epochs: int) -> None:
    """The first also captures its graphs, so the others' median stands apart."""
    trainer, seconds = build_trainer(dataset, config), []
    for epoch in range(1 + epochs):
        start = time.perf_counter()
        trainer.stages.new_epoch()
        trainer.train(dataset.train, epoch)
        trained = time.perf_counter()
        scores = trainer.scores(dataset.validation)
        seconds.append((trained - start, time.perf_counter() - trained))
    if (scores.ap or 0) < _LEAST_AP:
        sys.exit(f"Not reporting a wrong result: validation has {scores}.")
    training, validation = 1e3 * np.median(seconds[1:], axis=0)
    print(
        f"batch {config.batch_size}: {training:,.0f} ms to train "
        f"({training / trainer.batches_in(dataset.train):.3f} a step) and {validation:,.0f} to validate; "
        f"the first epoch {1e3 * sum(seconds[0]):,.0f} ms in all; {scores}",
        flush=True,
    )


def time_starts(device: str, graph: str | Path, *options: str) -> None:
    command = [sys.executable, "-m", "engine", "train", str(graph), *options, f"--device={device}"]
    with tempfile.TemporaryDirectory() as empty:
        caches = {"DGNN_HOME": f"{empty}/home", "NUMBA_CACHE_DIR": f"{empty}/numba"}
        for title in ("with nothing compiled or cached", "again"):
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)
            print(f"{Path(graph).name}, {title}: {time.perf_counter() - start:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch-size", type=int, nargs="+", default=[200, 600, 2000])
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    dataset = Dataset(wikipedia())
    print_machine(resolve(RunConfig(device=arguments.device)).device)
    for batch_size in arguments.batch_size:
        time_epochs(dataset, RunConfig(device=arguments.device, batch_size=batch_size), arguments.epochs)
    time_starts(
        arguments.device, data_file("events", "wikipedia.csv"), "--random-edge-features=172", "--steps=1"
    )
    time_starts(arguments.device, "communities")


if __name__ == "__main__":
    main()
