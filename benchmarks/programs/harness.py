"""What the programs share: their options, their timing, and the places at which `--fix` changes them."""

import argparse
import itertools
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.utils.data import DataLoader

from benchmarks.programs.fixes import Batch, GraphedStep, load_in_background, send_ahead
from benchmarks.programs.turns import TIMED_STEPS, WARM_UP_STEPS, take_turn

NO_SYNC, OVERLAP_COPIES, CUDA_GRAPH = "no-sync", "overlap-copies", "cuda-graph"
LOADER = "scale:data loader"

_STARTING_STEPS = 3  # these compile, and load the GPU's libraries
_SPARE_STEPS, _SPARE_STEPS_A_WORKER = 40, 6  # after the timed ones, for a recording
_TURN_SECONDS = {"cuda": 25, "cpu": 600}


class Harness:
    """With no `--fix`, each method does what a plain training loop would."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        default = "cuda" if torch.cuda.is_available() else "cpu"
        parser.add_argument("--device", choices=("cpu", "cuda"), default=default)
        parser.add_argument("--fix", default="", metavar="CHANGE", help="as `dgnn explain` advises it")
        parser.add_argument("--workers", type=int, default=2, help="of a DataLoader, where the fix needs any")
        parser.add_argument("--report", type=Path, help="wait for a turn, and write the figures to this file")
        options = parser.parse_args()
        self.device, self.on_gpu = torch.device(options.device), options.device == "cuda"
        self._fixes = {change.partition("=")[0] for change in options.fix.split(",") if change}
        possible = {LOADER, NO_SYNC, *(OVERLAP_COPIES, CUDA_GRAPH) * self.on_gpu}
        if strangers := self._fixes - possible:
            parser.error(f"cannot apply {min(strangers)}; choose from {', '.join(sorted(possible))}")
        self._workers = options.workers if LOADER in self._fixes else 0
        self._report, self._steps = options.report, 0
        self._graphed: GraphedStep | None = None
        self._total: float | Tensor = 0.0
        self._figures: dict[str, float] = {}
        torch.manual_seed(0)

    def prepare(self, model: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
        """Move the model to the device, and return its optimiser."""
        optimiser = torch.optim.Adam(model.parameters(), learning_rate, capturable=CUDA_GRAPH in self._fixes)
        if self.on_gpu:
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        if CUDA_GRAPH in self._fixes:
            torch.cuda.set_stream(torch.cuda.Stream())
        model.to(self.device)
        return optimiser

    def hold(self, data: Tensor) -> Tensor:
        """For a data set on the host, whose batches are slices of it."""
        return data.pin_memory() if OVERLAP_COPIES in self._fixes else data

    def make_loader(self, dataset: Any, **options: Any) -> DataLoader:
        pinned = OVERLAP_COPIES in self._fixes
        return DataLoader(dataset, num_workers=self._workers, pin_memory=pinned, **options)

    def wrap_step(self, step: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if CUDA_GRAPH not in self._fixes:
            return step
        self._graphed = GraphedStep(step)
        return self._graphed

    def iterate(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        count = WARM_UP_STEPS + TIMED_STEPS + _SPARE_STEPS + _SPARE_STEPS_A_WORKER * self._workers
        if LOADER in self._fixes and not isinstance(batches, DataLoader):
            batches = load_in_background(batches)
        if OVERLAP_COPIES in self._fixes:
            batches = send_ahead(batches, self.device)
        return itertools.islice(batches, count)

    def log(self, loss: Tensor) -> None:
        """Call this at the end of each step."""
        self._total += loss.detach() if NO_SYNC in self._fixes else loss.item()
        self._steps += 1
        if self._steps == 1:
            self._figures["first_loss"] = float(self._total)
        elif self._steps == _STARTING_STEPS and self._report:
            self._wait_for_turn()
        elif self._steps == WARM_UP_STEPS:
            self._total, self._began = 0.0, self._read_clock()
        elif self._steps == WARM_UP_STEPS + TIMED_STEPS:
            self._figures["ms_per_step"] = (self._read_clock() - self._began) * 1000 / TIMED_STEPS
            self._figures["loss"] = float(self._total) / TIMED_STEPS

    def finish(self) -> None:
        self._read_clock()
        if self._graphed:
            self._graphed.graph.reset()  # NCCL cannot close while a graph holds its work
        if not int(os.environ.get("RANK", 0)):
            words = "{ms_per_step:.3f} ms a step; the loss went from {first_loss:.4f} to {loss:.4f}"
            print(words.format_map(self._figures))
            if self._report:
                self._report.write_text(json.dumps(self._figures))

    def _wait_for_turn(self) -> None:
        self._read_clock()
        # A rank that waited in NCCL would keep the GPU busy.
        ranks = dist.new_group(backend="gloo") if dist.is_initialized() else None
        if not int(os.environ.get("RANK", 0)):
            take_turn(self._report, _TURN_SECONDS[self.device.type])
        if ranks is not None:
            dist.all_reduce(torch.zeros(1), group=ranks)

    def _read_clock(self) -> float:
        if self.on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()
