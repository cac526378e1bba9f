"""One model with its stages and executor: runs passes over ranges of a dataset's items."""

import copy
import dataclasses
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from engine.config import RunConfig
from engine.distributed.group import ProcessGroup, Trace
from engine.errors import TrainingError
from engine.models.specs import EVENTS, SNAPSHOTS, Family
from engine.pipeline.executor import Executor, Pass
from engine.pipeline.replay import GRAPH_BACKENDS
from engine.pipeline.tracer import Tracer
from engine.plan.candidates import Sampler
from engine.plan.random import EVALUATION_EPOCH
from engine.profile.run import Traffic
from engine.strategies.named import evaluation_strategy, strategy_of
from engine.strategies.planning import planners
from engine.training.datasets import AnyDataset
from engine.training.device import on_device
from engine.training.events.dataset import Dataset
from engine.training.events.event_stages import EventStages
from engine.training.heap import keep_freed_memory
from engine.training.segments import Segment
from engine.training.snapshots.snapshot_stages import SnapshotStages
from engine.training.stages import Stages
from engine.training.tasks.metrics import Scores

_STAGES: dict[Family, Callable[..., Stages]] = {EVENTS: EventStages, SNAPSHOTS: SnapshotStages}


@dataclass(frozen=True)
class PassResult:
    batches: list[np.ndarray]
    """Each one's loss or, from evaluating links, its logits: [candidates, links]."""
    seconds: float
    """Wall time, with planning and without capture."""
    traffic: Traffic
    snapshots: pd.DataFrame | None
    trace: Trace | None

    @property
    def values(self) -> np.ndarray:
        return np.concatenate(self.batches, axis=-1)


class Trainer:
    def __init__(self, dataset: AnyDataset, config: RunConfig, group: ProcessGroup) -> None:
        """For `build_trainer`, which has resolved `config`."""
        self.dataset, self.config, self.group = dataset, config, group
        self.device, self.strategy = torch.device(config.device), strategy_of(config)
        self._on_gpu, self.build_seconds = self.device.type == "cuda", 0.0
        if not self._on_gpu:
            keep_freed_memory()
        threads = planners(config.threads or 1, self._on_gpu)
        self.stages = _STAGES[config.spec.family](dataset, config, self.strategy, threads, group)
        self.model, self.batch_size = self.stages.model, self.stages.batch_size
        self.use_chunks(config.chunks)
        # Compile the kernels, and have cuBLAS allocate its workspace, before any capture.
        self.run(dataset.train[: self.batch_size], epoch=0, labelled=False, eager=True)
        self.restart()

    @property
    def capture_seconds(self) -> float:
        return self._executor.capture_seconds

    @property
    def setup_seconds(self) -> float:
        """Spent so far on building, compiling, warming up and capturing."""
        return self.build_seconds + self.capture_seconds

    def use_chunks(self, chunks: int | None) -> None:
        if chunks != self.config.chunks:
            self.config = dataclasses.replace(self.config, chunks=chunks)
        self.stages.chunks, self._running = chunks or 1, self.strategy.in_chunks(chunks or 1)
        backend = (
            GRAPH_BACKENDS[self.device.type](self._running, self.device)
            if self.config.replay == "on"
            else None
        )
        self._executor = Executor(self._running, self.device, self.stages.plan_buffers.batches, backend)

    def against(self, sampler: Sampler) -> Self:
        """A trainer that only evaluates this one's model, on its memory, against other negatives."""
        assert isinstance(self.stages, EventStages)
        other = copy.copy(self)
        other.strategy = evaluation_strategy(self.config)
        with on_device(self.config):
            other.stages = self.stages.against(sampler, other.strategy)
            other.use_chunks(None)
        other.run(self.dataset.validation[: self.batch_size], EVALUATION_EPOCH, labelled=False, eager=True)
        self.stages.new_epoch()
        return other

    def on(self, dataset: Dataset, config: RunConfig) -> Self:
        """A trainer that only evaluates this one's model, on another graph. `config` is resolved."""
        assert isinstance(self.stages, EventStages)
        other = copy.copy(self)
        other.dataset, other.config = dataset, config
        with on_device(config):
            other.stages = self.stages.on(dataset, config)
            other.batch_size = other.stages.batch_size
            other.use_chunks(None)
        return other

    def batches_in(self, items: range) -> int:
        return -(-len(items) // self.batch_size)

    def restart(self) -> None:
        self.stages.restart()

    def copy_weights(self) -> dict[str, torch.Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.model.state_dict().items()}

    def train(
        self,
        items: range,
        epoch: int,
        *,
        traced: bool = False,
        on_progress: Callable[[int], None] | None = None,
    ) -> PassResult:
        """Take a step for each batch of `items`."""
        return self.run(items, epoch, traced=traced, on_progress=on_progress)

    def train_segment(self, steps: range, epoch: int, on_progress: Callable[[int], None]) -> PassResult:
        """Take some of an epoch's steps, so that the next segment goes on as if there had been no pause."""
        train = self.dataset.train
        if self.config.on_snapshots:  # its steps leave nothing pending
            return self.train(train[steps.start : steps.stop], epoch, on_progress=on_progress)
        segment = Segment(self.stages, self.strategy, train, steps)
        skipped = steps.start - segment.first

        def report(batches: int) -> None:
            on_progress(min(max(0, batches - skipped), len(steps)))

        passed = self.run(segment.items, epoch, segment=segment, on_progress=report)
        return dataclasses.replace(passed, batches=passed.batches[skipped:])

    def evaluate(self, items: range) -> PassResult:
        """Score each event before it updates memory."""
        return self.run(items, EVALUATION_EPOCH)

    def scores(self, items: range) -> Scores:
        return self.dataset.task.score(self.evaluate(items).batches)

    def run(
        self,
        items: range,
        epoch: int,
        *,
        traced: bool = False,
        labelled: bool = True,
        eager: bool = False,
        segment: Segment | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> PassResult:
        batches, first_batch = (
            self.batches_in(items) * self.stages.rounds,
            self.batches_in(range(items.start)),
        )
        replay = self.config.replay == "on" and not eager
        group, stages = self.group, segment or self.stages
        with on_device(self.config), group.guard_pass() as on_failure:
            stages.begin(items, epoch, replay)
            tracer = Tracer(self._running, batches, self.device) if traced else None
            whole = Pass(
                work=stages,
                batches=batches,
                replay=replay,
                tracer=tracer,
                label_from=first_batch if labelled else None,
                on_progress=on_progress,
                on_failure=on_failure,
                guard_replay=group.guard_replay,
            )
            group.barrier()
            start = time.perf_counter() - self.capture_seconds
            self._executor.run(whole)
            drains = self.strategy.late_gradients and self.model.training
            with tracer.around("step", batches) if tracer and drains else nullcontext():
                stages.end(batches)
            if self._on_gpu:
                torch.cuda.synchronize()
            seconds = time.perf_counter() - self.capture_seconds - start

        results = stages.results()
        for batch, values in enumerate(results, start=first_batch):
            if not np.isfinite(values).all():
                raise TrainingError(
                    f"The model's output is not finite from batch {batch} on. "
                    "Lower --learning-rate, or scale the graph's features down."
                )
        account = stages.account()
        seconds, traffic, trace = group.all_reduce_max(seconds), group.combine_traffic(account.traffic), None
        if tracer:
            mine = tracer.spans(self._executor.tasks(whole), first_batch, account.moved)
            trace = group.combine_trace(mine, tracer.origin_ns)
        return PassResult(results, seconds, traffic, account.snapshots, trace)
