"""One model with its stages and executor: runs passes over ranges of a dataset's items."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from engine.config import RunConfig
from engine.errors import TrainingError
from engine.pipeline.executor import Executor, Pass
from engine.pipeline.tracer import Tracer
from engine.plan.random import EVALUATION_EPOCH
from engine.strategies.named import strategy_of
from engine.trace.run import Traffic
from engine.training.datasets import AnyDataset
from engine.training.event_stages import EventStages
from engine.training.metrics import Scores
from engine.training.resolve import resolve
from engine.training.snapshot_dataset import SnapshotDataset
from engine.training.snapshot_stages import SnapshotStages
from engine.training.stages import Stages
from engine.training.threads import compute_threads, thread_budget


@dataclass(frozen=True)
class PassResult:
    batches: list[np.ndarray]
    """Each one's loss or, from evaluating links, its logits: [true and negative, links]."""
    seconds: float
    """Wall time, with planning and without capture."""
    traffic: Traffic
    snapshots: pd.DataFrame | None
    trace: tuple[pd.DataFrame, pd.DataFrame] | None

    @property
    def values(self) -> np.ndarray:
        return np.concatenate(self.batches, axis=-1)


class Trainer:
    def __init__(self, dataset: AnyDataset, config: RunConfig) -> None:
        start = time.perf_counter()
        self.dataset = dataset
        self.config = resolve(config)
        self.strategy = strategy_of(self.config)
        self.device = torch.device(self.config.device)
        self._on_gpu = self.device.type == "cuda"
        self._threads = thread_budget(self.config.threads or 1, self._on_gpu)
        with self._on_device():
            self.stages = self._bind(dataset)
            self.model, self.batch_size = self.stages.model, self.stages.batch_size
            self._executor = Executor(self.strategy, self.device, self.stages.tapes.batches)
            self._warm_up()
        self._build_seconds = time.perf_counter() - start

    @property
    def setup_seconds(self) -> float:
        """Spent so far on building, compiling, warming up and capturing."""
        return self._build_seconds + self._executor.capture_seconds

    def batches_in(self, items: range) -> int:
        return -(-len(items) // self.batch_size)

    def restart(self) -> None:
        self.stages.restart()

    def train(
        self,
        items: range,
        epoch: int,
        *,
        traced: bool = False,
        on_progress: Callable[[int], None] | None = None,
    ) -> PassResult:
        """Take a step for each batch of `items`."""
        return self._run(items, epoch, traced=traced, on_progress=on_progress)

    def evaluate(self, items: range) -> PassResult:
        """Score each event before it updates memory."""
        return self._run(items, EVALUATION_EPOCH)

    def scores(self, items: range) -> Scores:
        return self.dataset.scores(self.evaluate(items).batches)

    def _bind(self, dataset: AnyDataset) -> Stages:
        if isinstance(dataset, SnapshotDataset):
            cut = dataset.graph
            self.config = dataclasses.replace(self.config, window=cut.window, stride=cut.stride)
            return SnapshotStages(dataset, self.config, self.strategy, self._threads.planners)
        return EventStages(dataset, self.config, self.strategy, self._threads.planners)

    def _warm_up(self) -> None:
        """Compile the kernels, and have cuBLAS allocate its workspace, before any capture."""
        self._run(self.dataset.train[: self.batch_size], epoch=0, warming_up=True)
        self.restart()

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        try:
            with torch.cuda.device(self.device) if self._on_gpu else compute_threads(self._threads.compute):
                yield
        except torch.OutOfMemoryError as error:
            smaller = "--cache, --snapshots, --window" if self.config.on_snapshots else "--batch-size"
            raise TrainingError(
                f"The GPU ran out of memory. Try --placement host, or a smaller {smaller} or --depth."
            ) from error

    def _run(
        self,
        items: range,
        epoch: int,
        *,
        traced: bool = False,
        warming_up: bool = False,
        on_progress: Callable[[int], None] | None = None,
    ) -> PassResult:
        batches, first_batch = self.batches_in(items), self.batches_in(range(items.start))
        replay = self.config.replay == "on" and not warming_up
        with self._on_device():
            self.stages.begin(items, epoch, replay)
            tracer = Tracer(batches, self.device) if traced else None
            job = Pass(
                work=self.stages,
                batches=batches,
                replay=replay,
                tracer=tracer,
                label_from=None if warming_up else first_batch,
                on_progress=on_progress,
            )
            start = time.perf_counter() - self._executor.capture_seconds
            self._executor.run(job)
            seconds = time.perf_counter() - self._executor.capture_seconds - start

        results = self.stages.results()
        for batch, values in enumerate(results, start=first_batch):
            if not np.isfinite(values).all():
                raise TrainingError(
                    f"The model's output is not finite from batch {batch} on. "
                    "Lower --learning-rate, or scale the graph's features down."
                )
        account = self.stages.account()
        trace = tracer.spans(self._executor.tasks(job), first_batch, account.moved) if tracer else None
        return PassResult(results, seconds, account.traffic, account.snapshots, trace)
