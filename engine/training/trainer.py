"""One model with its stages and executor: runs passes over ranges of a dataset's items."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from engine.config import RunConfig
from engine.distributed.combine import Trace, combine_trace, combine_traffic
from engine.distributed.membership import process_group_for
from engine.distributed.process_group import ProcessGroup
from engine.errors import TrainingError
from engine.kernels.precision import rounding_to
from engine.pipeline.executor import Executor, Pass
from engine.pipeline.tracer import Tracer
from engine.plan.random import EVALUATION_EPOCH
from engine.profile.run import Traffic
from engine.strategies.named import AUTO, strategy_of
from engine.training.auto import choose_config
from engine.training.auto_placement import choose_placements
from engine.training.datasets import AnyDataset
from engine.training.events.event_stages import EventStages
from engine.training.events.segments import Segment
from engine.training.heap import keep_freed_memory
from engine.training.resolve import resolve
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.snapshots.snapshot_stages import SnapshotStages
from engine.training.stages import Stages
from engine.training.tasks.metrics import Scores
from engine.training.threads import compute_threads, thread_budget

_CHUNK_COUNTS = (1, 2, 4, 8)
_PROBE_STEPS = {"cpu": 4, "cuda": 32}
_PROBE_REPEATS = 3


@dataclass(frozen=True)
class PassResult:
    batches: list[np.ndarray]
    """Each one's loss or, from evaluating links, its logits: [true and negative, links]."""
    seconds: float
    """Wall time, with planning and without capture."""
    traffic: Traffic
    snapshots: pd.DataFrame | None
    trace: Trace | None

    @property
    def values(self) -> np.ndarray:
        return np.concatenate(self.batches, axis=-1)


class Trainer:
    def __init__(
        self, dataset: AnyDataset, config: RunConfig, group: ProcessGroup | None = None, probing: bool = False
    ) -> None:
        start = time.perf_counter()
        self.dataset = dataset
        self.config = resolve(*choose_placements([(dataset, config)]))
        self.device = torch.device(self.config.device)
        self._on_gpu = self.device.type == "cuda"
        self._threads = thread_budget(self.config.threads or 1, self._on_gpu)
        if not self._on_gpu:
            keep_freed_memory()
        with self.on_device():
            self.group = group or process_group_for(self.config)
            if self.config.strategy == AUTO.name and not probing:
                self.config = choose_config(Trainer(dataset, self.config, self.group, probing=True))
            self.strategy = strategy_of(self.config)
            self.stages = self._bind(dataset)
            self.model, self.batch_size = self.stages.model, self.stages.batch_size
            self._use_chunks(self.config.chunks or 1)
            self._warm_up()
            if self.strategy.chunked and self.config.chunks is None:
                self._probe_chunks()
        self._build_seconds = time.perf_counter() - start - self._executor.capture_seconds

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

    def train_segment(self, steps: range, epoch: int, on_progress: Callable[[int], None]) -> PassResult:
        """Take some of an epoch's steps, so that the next segment goes on as if there had been no pause."""
        train = self.dataset.train
        if not isinstance(self.stages, EventStages):  # a snapshot model's steps leave nothing pending
            return self.train(train[steps.start : steps.stop], epoch, on_progress=on_progress)
        segment = Segment(self.stages, self.strategy, train, steps)
        skipped = steps.start - segment.first

        def report(batches: int) -> None:
            on_progress(min(max(0, batches - skipped), len(steps)))

        passed = self._run(segment.items, epoch, segment=segment, on_progress=report)
        return dataclasses.replace(passed, batches=passed.batches[skipped:])

    def rebuild_memory(self, steps: int, epoch: int) -> None:
        """Leave memory as an epoch's first steps would with these weights, which stay as they are."""
        assert isinstance(self.stages, EventStages)
        self.stages.new_epoch()
        segment = Segment(self.stages, self.strategy, self.dataset.train, range(steps), learns=False)
        self._run(segment.items, epoch, segment=segment, labelled=False, eager=True)

    def copy_weights(self) -> dict[str, torch.Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.model.state_dict().items()}

    def probes(self, traced: bool = False) -> Iterator[PassResult]:
        """For an adaptive choice: a few steps from the middle of the stream, several times from scratch."""
        train = self.dataset.train
        items = train[self.batches_in(train) // 2 * self.batch_size :][
            : _PROBE_STEPS[self.device.type] * self.batch_size
        ]
        for _ in range(_PROBE_REPEATS):
            yield self._run(items, epoch=0, traced=traced, labelled=False)
            self.restart()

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
        self.config = dataclasses.replace(
            self.config, time_scale=self.config.time_scale or dataset.time_scale
        )
        return EventStages(dataset, self.config, self.strategy, self._threads.planners, self.group)

    def _use_chunks(self, chunks: int) -> None:
        self.stages.chunks, self._running = chunks, self.strategy.in_chunks(chunks)
        self._executor = Executor(self._running, self.device, self.stages.plan_buffers.batches)

    def _probe_chunks(self) -> None:
        """Double the count while that is faster: more chunks hide more of `read`, and each costs a launch."""
        best = (math.inf, 1)
        for chunks in _CHUNK_COUNTS:
            self._use_chunks(chunks)
            seconds = min(passed.seconds for passed in self.probes())
            if seconds >= best[0]:
                break
            best = (seconds, chunks)
        self.config = dataclasses.replace(self.config, chunks=best[1])
        self._use_chunks(best[1])

    def _warm_up(self) -> None:
        """Compile the kernels, and have cuBLAS allocate its workspace, before any capture."""
        self._run(self.dataset.train[: self.batch_size], epoch=0, labelled=False, eager=True)
        self.restart()

    @contextmanager
    def on_device(self) -> Iterator[None]:
        try:
            if self._on_gpu:
                with torch.cuda.device(self.device), rounding_to(self.config.precision):
                    yield
            else:
                with compute_threads(self._threads.compute), rounding_to(self.config.precision):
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
        labelled: bool = True,
        eager: bool = False,
        segment: Segment | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> PassResult:
        batches, first_batch = self.batches_in(items), self.batches_in(range(items.start))
        replay = self.config.replay == "on" and not eager
        group, stages = self.group, segment or self.stages
        with self.on_device(), group.world.ending_on_failure() if group else nullcontext() as on_failure:
            stages.begin(items, epoch, replay)
            tracer = Tracer(self._running, batches, self.device) if traced else None
            job = Pass(
                work=stages,
                batches=batches,
                replay=replay,
                tracer=tracer,
                label_from=first_batch if labelled else None,
                on_progress=on_progress,
                on_failure=on_failure,
            )
            if group:
                group.all_reduce_max(0)  # so that all start together
                group.sent.clear()
            start = time.perf_counter() - self._executor.capture_seconds
            self._executor.run(job)
            stages.end(batches)
            if self._on_gpu:
                torch.cuda.synchronize()
            seconds = time.perf_counter() - self._executor.capture_seconds - start

        results = stages.results()
        for batch, values in enumerate(results, start=first_batch):
            if not np.isfinite(values).all():
                raise TrainingError(
                    f"The model's output is not finite from batch {batch} on. "
                    "Lower --learning-rate, or scale the graph's features down."
                )
        account = stages.account()
        trace = tracer.spans(self._executor.tasks(job), first_batch, account.moved) if tracer else None
        traffic = account.traffic
        if group:
            seconds, traffic = group.all_reduce_max(seconds), combine_traffic(group, traffic)
            trace = combine_trace(group, trace, tracer.origin_ns) if trace and tracer else None
        return PassResult(results, seconds, traffic, account.snapshots, trace)
