"""One run of a comparison, and the passes that measure it."""

import dataclasses
import time

import torch

from engine.analysis.speedups import loss_gap, speedup, typical
from engine.config import RunConfig
from engine.errors import InputError
from engine.strategies.grid import COUNTER_SECONDS, DEFAULT_STEPS
from engine.trace.nvml import Gpu
from engine.trace.run import SPAN_COLUMNS, WAIT_COLUMNS, GraphInfo, Run, table
from engine.trace.sampler import Sampler
from engine.training.dataset import Dataset
from engine.training.trainer import PassResult, Trainer

MAX_STEPS = 4096
"""The span budget: a traced pass makes about 8 spans a step."""
_CPU_WARM_UP_STEPS = 3


def stretch(train: range, batch_size: int, steps: int) -> range:
    """Whole batches from the middle of the training events, where neighbour lists are full."""
    if steps > MAX_STEPS:
        raise InputError(f"A comparison times at most {MAX_STEPS:,} steps, not {steps:,}. Lower --steps.")
    spare = max(0, len(train) // batch_size - steps)
    whole = train[: len(train) // batch_size * batch_size] or train
    return whole[spare // 2 * batch_size :][: steps * batch_size]


class Trial:
    def __init__(self, dataset: Dataset, config: RunConfig) -> None:
        """`config` is resolved. On a GPU the warm-up is a whole pass, which captures every graph."""
        device = torch.device(config.device)
        self.events = stretch(dataset.train, config.batch_size, config.steps or DEFAULT_STEPS[device.type])
        self.trainer = Trainer(dataset, config)
        self.steps = self.trainer.batches_in(self.events)
        self.config = dataclasses.replace(config, steps=self.steps)
        self.gpu = Gpu(str(torch.cuda.get_device_properties(device).uuid)) if device.type == "cuda" else None
        self._pass(self.events if self.gpu else self.events[: _CPU_WARM_UP_STEPS * config.batch_size])
        self._timed: list[PassResult] = []
        self._traced: PassResult | None = None
        self._sampler = Sampler()
        self.contended: bool | None = None

    def time(self) -> None:
        self._timed.append(self._pass(self.events))
        if self.gpu:
            self.contended = self.contended or self.gpu.contended()

    def trace(self) -> None:
        if self.config.replay == "on":
            self._pass(self.events, traced=True)  # the traced graphs are others, and a first launch is slow
        if self.gpu:
            self._traced = self._pass(self.events, traced=True)
        else:
            with self._sampler:
                self._traced = self._pass(self.events, traced=True)

    def count(self) -> None:
        """Repeat the stretch for long enough that NVML, which averages over up to a second, sees it."""
        self._sampler = Sampler(self.gpu)
        end = time.perf_counter() + COUNTER_SECONDS
        with self._sampler:
            while time.perf_counter() < end:
                self._pass(self.events)

    def result(self, label: str, baseline: "Trial", baseline_position: int) -> Run:
        graph = self.trainer.dataset.graph
        losses = self._timed[0].values.tolist()
        seconds = [timed.seconds for timed in self._timed]
        gap = matches = None
        if self.config.workload == baseline.config.workload:
            gap, matches = loss_gap(baseline._timed[0].values.tolist(), losses)
        ratio = speedup(baseline._rates(), self._rates())
        trace = self._traced.trace if self._traced else None
        spans, waits = trace or (table(SPAN_COLUMNS), table(WAIT_COLUMNS))
        return Run(
            label=label,
            graph=GraphInfo(
                graph.name, graph.fingerprint, graph.nodes, graph.events, graph.edge_features.shape[1]
            ),
            config=self.config,
            definition=self.trainer.strategy,
            first_batch=self.events.start // self.trainer.batch_size,
            steps=self.steps,
            events=len(self.events),
            seconds=seconds,
            ms_per_step=1e3 * typical(seconds) / self.steps,
            setup_seconds=self.trainer.setup_seconds,
            traced_seconds=self._traced.seconds if self._traced else None,
            losses=losses,
            traffic=self._timed[0].traffic,
            contended=self.contended,
            baseline=baseline_position,
            speedup=ratio.value,
            speedup_low=ratio.low,
            speedup_high=ratio.high,
            loss_gap=gap,
            matches=matches,
            spans=spans,
            waits=waits,
            counters=self._sampler.counters(),
        )

    def _pass(self, events: range, traced: bool = False) -> PassResult:
        self.trainer.restart()
        return self.trainer.train(events, epoch=0, traced=traced)

    def _rates(self) -> list[float]:
        return [len(self.events) / timed.seconds for timed in self._timed]
