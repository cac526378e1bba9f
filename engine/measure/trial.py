"""One run of a comparison, and the passes that measure it."""

import dataclasses
import math
import time

import torch

from engine.analysis.compare.speedups import loss_gap, speedup, typical
from engine.config import RunConfig
from engine.distributed.neighbours import neighbours
from engine.errors import InputError
from engine.instrument.nvml import Gpu
from engine.instrument.sampler import Sampler
from engine.profile.run import SNAPSHOT_COLUMNS, SPAN_COLUMNS, WAIT_COLUMNS, Run, table
from engine.strategies.grid import COUNTER_SECONDS, DEFAULT_STEPS
from engine.strategies.named import is_exact
from engine.training.build import build_trainer
from engine.training.datasets import AnyDataset
from engine.training.trainer import PassResult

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
    def __init__(self, dataset: AnyDataset, config: RunConfig) -> None:
        """`config` is resolved. On a GPU the warm-up is a whole pass, which captures every graph."""
        device = torch.device(config.device)
        batch_size = dataset.items_a_batch(config)
        self.items = stretch(dataset.train, batch_size, config.steps or DEFAULT_STEPS[device.type])
        self.events = dataset.events_in(self.items)
        if not self.events:
            raise InputError(
                "The steps to time have no links to predict. Raise --steps, or lengthen --stride."
            )
        self.trainer = build_trainer(dataset, config)
        self.steps = self.trainer.batches_in(self.items)
        self.config = dataclasses.replace(self.trainer.config, steps=self.steps)
        self.gpu = Gpu(str(torch.cuda.get_device_properties(device).uuid)) if device.type == "cuda" else None
        self._pass(self.items if self.gpu else self.items[: _CPU_WARM_UP_STEPS * batch_size])
        self.timed: list[PassResult] = []
        self._traced: PassResult | None = None
        self._sampler = Sampler()
        self.contended: bool | None = None
        self._ap: float | None = None
        self._ap_steps: int | None = None

    def time(self) -> None:
        self.timed.append(self._pass(self.items))
        # NVML would take another worker for a stranger.
        if self.gpu and len(neighbours(self.config.timeout).gpus) == 1:
            self.contended = self.contended or self.gpu.contended()

    def trace(self) -> None:
        """Call it after a timed pass, since a CPU's warm-up is only a few steps."""
        if self.config.replay == "on":
            self._pass(self.items, traced=True)  # the traced graphs are others, and a first launch is slow
        if self.gpu:
            self._traced = self._pass(self.items, traced=True)
        else:
            with self._sampler:
                self._traced = self._pass(self.items, traced=True)

    def count(self) -> None:
        """Repeat the stretch for long enough that NVML, which averages over up to a second, sees it."""
        self._sampler = Sampler(self.gpu)
        group, start = self.trainer.group, time.perf_counter()
        with self._sampler:
            while group.all_reduce_max(time.perf_counter() - start) < COUNTER_SECONDS:
                self._pass(self.items)

    def score(self, most_steps: int) -> None:
        """Train from the start of the stream, for longer than a stretch, and take the AP of what follows."""
        trainer = self.trainer
        trained = trainer.dataset.train[: most_steps * trainer.batch_size]
        validation = trainer.dataset.validation  # which sizes the buffer of a snapshot model's scores
        following = range(trained.stop, validation.stop)[: min(max(1, len(trained) // 4), len(validation))]
        if following:
            self._pass(trained)
            scores = trainer.dataset.scores_after(trained, trainer.evaluate(following).batches)
            self._ap, self._ap_steps = scores.ap, trainer.batches_in(trained)

    def result(self, label: str, baseline: "Trial", baseline_position: int, used: slice = slice(None)) -> Run:
        snapshots = self.timed[0].snapshots
        losses = self.timed[0].values.tolist()
        seconds = [timed.seconds for timed in self.timed[used]]
        gap = matches = ap_cost = None
        if self.config.workload == baseline.config.workload:
            gap, matches = loss_gap(baseline.timed[0].values.tolist(), losses)
            inexact = not is_exact(self.config) and baseline is not self
            if inexact and self._ap is not None and baseline._ap is not None:
                ap_cost = baseline._ap - self._ap
        ratio = speedup(baseline._rates()[used], self._rates()[used])
        trace = self._traced.trace if self._traced else None
        spans, waits = trace or (table(SPAN_COLUMNS), table(WAIT_COLUMNS))
        return Run(
            label=label,
            graph=self.trainer.dataset.info(),
            config=self.config,
            definition=self.trainer.strategy,
            first_batch=self.items.start // self.trainer.batch_size,
            steps=self.steps,
            events=self.events,
            seconds=seconds,
            ms_per_step=1e3 * typical(seconds) / self.steps,
            setup_seconds=self.trainer.setup_seconds,
            traced_seconds=self._traced.seconds if self._traced else None,
            losses=losses,
            traffic=self.timed[0].traffic,
            contended=self.contended,
            baseline=baseline_position,
            speedup=ratio.value,
            speedup_low=ratio.low if len(seconds) > 1 else 0.0,
            speedup_high=ratio.high if len(seconds) > 1 else math.inf,
            loss_gap=gap,
            matches=matches,
            ap=self._ap,
            ap_steps=self._ap_steps,
            ap_cost=ap_cost,
            spans=spans,
            waits=waits,
            counters=self._sampler.counters(),
            snapshots=table(SNAPSHOT_COLUMNS) if snapshots is None else snapshots,
        )

    def _pass(self, items: range, traced: bool = False) -> PassResult:
        self.trainer.restart()
        return self.trainer.train(items, epoch=0, traced=traced)

    def _rates(self) -> list[float]:
        return [self.events / timed.seconds for timed in self.timed]
