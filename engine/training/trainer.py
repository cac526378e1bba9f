"""One model with its state, plan and executor: runs passes over ranges of events."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from engine.config import RunConfig
from engine.errors import TrainingError
from engine.models.tgn import TGN
from engine.pipeline.executor import Executor, Pass
from engine.pipeline.tracer import Tracer
from engine.plan.batch import Job
from engine.plan.planner import Planner, tape_layout
from engine.plan.random import EVALUATION_EPOCH
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.strategies.named import strategy_of
from engine.trace.run import Traffic
from engine.training.adam import Adam
from engine.training.dataset import Dataset
from engine.training.resolve import resolve
from engine.training.stages import EventStages
from engine.training.tapes import Tapes
from engine.training.threads import compute_threads, thread_budget
from engine.training.traffic import TrafficCounter


@dataclass(frozen=True)
class PassResult:
    values: np.ndarray
    """From training, each batch's loss. From evaluation, logits: [true and negative, events]."""
    seconds: float
    """Wall time, with planning and without capture."""
    traffic: Traffic
    trace: tuple[pd.DataFrame, pd.DataFrame] | None


class Trainer:
    def __init__(self, dataset: Dataset, config: RunConfig) -> None:
        start = time.perf_counter()
        self.dataset = dataset
        self.config = config = resolve(config)
        self.strategy = strategy_of(config)
        self.device = torch.device(config.device)
        self._on_gpu = self.device.type == "cuda"
        self._threads = thread_budget(config.threads or 1, self._on_gpu)
        with self._on_device():
            self._build()
            self._initial_weights = copy.deepcopy(self.model.state_dict())
            self._warm_up()
        self._build_seconds = time.perf_counter() - start

    @property
    def setup_seconds(self) -> float:
        """Spent so far on building, compiling, warming up and capturing."""
        return self._build_seconds + self._executor.capture_seconds

    def batches_in(self, events: range) -> int:
        return -(-len(events) // self.batch_size)

    def restart(self) -> None:
        """Reset weights, Adam and memory: in place, since CUDA graphs hold their addresses."""
        self.model.load_state_dict(self._initial_weights)
        self._optimiser.reset()
        self.memory.reset()

    def train(
        self,
        events: range,
        epoch: int,
        *,
        traced: bool = False,
        on_progress: Callable[[int], None] | None = None,
    ) -> PassResult:
        """Take a step for each batch of `events`."""
        return self._run(events, epoch, traced=traced, on_progress=on_progress)

    def evaluate(self, events: range) -> PassResult:
        """Score each event before it updates memory."""
        return self._run(events, EVALUATION_EPOCH)

    def _build(self) -> None:
        config, graph, history = self.config, self.dataset.graph, self.dataset.history
        placement = Placement(self.device, on_host=config.placement == "host")
        self._features = self.dataset.features(placement)
        # Drawn on the CPU, so that every device starts alike, and without moving the user's generator.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            self.model = TGN(config, graph.edge_features.shape[1], graph.node_features.shape[1])
        self.model.to(self.device)
        self._optimiser = Adam(self.model.parameters(), config.learning_rate)
        self.memory = NodeMemory(graph.nodes, self.model.row_width, placement, fused=self.model.fused)

        layout = tape_layout(history, config, self.strategy, self._features.staged)
        self.batch_size = layout.batch_size
        self._slots = self.strategy.slots()
        self._tapes = Tapes(layout, Planner(history, layout, self._threads.planners), self.device)
        self._stages = EventStages(
            self.model,
            self._optimiser,
            self.memory,
            self._features,
            self._tapes,
            layout=layout,
            placement=placement,
            slots=self._slots,
            max_batches=self.batches_in(range(graph.events)),
        )
        self._executor = Executor(self.strategy, self.device, layout.batches)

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
            raise TrainingError(
                "The GPU ran out of memory. Try --placement host, or a smaller --batch-size or --depth."
            ) from error

    def _run(
        self,
        events: range,
        epoch: int,
        *,
        traced: bool = False,
        warming_up: bool = False,
        on_progress: Callable[[int], None] | None = None,
    ) -> PassResult:
        training, batches = epoch != EVALUATION_EPOCH, self.batches_in(events)
        first_batch = self.batches_in(range(events.start))
        replay = self.config.replay == "on" and not warming_up
        with self._on_device():
            self._stages.begin(self._job(events, epoch), batches, training=training, replay=replay)
            tracer = Tracer(batches, self.device) if traced else None
            job = Pass(
                work=self._stages,
                batches=batches,
                replay=replay,
                tracer=tracer,
                label_from=None if warming_up else first_batch,
                on_progress=on_progress,
            )
            start = time.perf_counter() - self._executor.capture_seconds
            self._executor.run(job)
            seconds = time.perf_counter() - self._executor.capture_seconds - start

        values = self._stages.results[:batches].to("cpu", copy=True).numpy()
        if not (finite := np.isfinite(values).all(axis=1)).all():
            raise TrainingError(
                f"The model's output is not finite from batch {first_batch + finite.argmin()} on. "
                "Lower --learning-rate, or scale the graph's features down."
            )
        if training:
            values = values[:, 0]
        else:
            values = np.hstack(list(values.reshape(batches, 2, -1)))[:, : len(events)]
        widths = (self.model.row_width, self._features.edges.shape[1], self._features.nodes.shape[1])
        counter = TrafficCounter(self._tapes.counts, *widths, staged=self._features.staged)
        trace = tracer.spans(self._executor.tasks(job), first_batch, counter.moved) if tracer else None
        return PassResult(values, seconds, counter.traffic(), trace)

    def _job(self, events: range, epoch: int) -> Job:
        return Job(
            start=events.start,
            stop=events.stop,
            batch_size=self.batch_size,
            seed=self.config.seed,
            epoch=epoch,
            dropout=0.0 if epoch == EVALUATION_EPOCH else self.config.dropout,
            dedup=self.strategy.dedup,
            stage_features=self._features.staged,
            forwarded_batches=self.strategy.forwarded_batches,
            slots=self._slots,
        )
