"""Measures a comparison in this process, and makes a profile of as much as it has finished."""

import functools
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

import torch

from engine.config import MeasureConfig, RunConfig
from engine.distributed.neighbours import neighbours
from engine.distributed.rank import is_main_rank
from engine.distributed.world import join
from engine.instrument.machine import describe_machine, usable_cores
from engine.measure.labels import run_labels
from engine.measure.rounds import Planned, Rounds
from engine.profile.profile import Profile
from engine.profile.redact import redact
from engine.profile.run import Run
from engine.strategies.grid import with_repeat_numbers
from engine.training.auto_placement import choose_placements, placement_warnings
from engine.training.datasets import AnyDataset, Datasets
from engine.training.resolve import resolve, unused_gpu_warnings
from engine.util.failures import keep_finished
from engine.util.progress import Progress


class Comparison:
    def __init__(
        self,
        graphs: Sequence[Datasets],
        asked: Sequence[RunConfig],
        method: MeasureConfig,
        report: Progress,
        left_out: Collection[int] = (),
    ) -> None:
        pairs, self._placing = _distinct_runs(graphs, asked)
        labels = run_labels([(dataset.graph.name, config) for dataset, config in pairs])
        self.planned = {
            position: Planned(*pair, label)
            for position, (pair, label) in enumerate(zip(pairs, labels, strict=True))
            if position not in left_out
        }
        self._asked = asked
        self._describe_machine = functools.cache(describe_machine)  # workers make a profile every round
        self._world = join(asked[0].timeout) if any(config.distributed for _, config in pairs) else None
        self.rounds = Rounds(self.planned, method, report, self._world)

    def measure(self) -> Profile | None:
        """Of several workers, only the first has the profile. What this raises holds the finished runs."""
        try:
            self.rounds.measure()
            if self._world:
                self._world.follow_first(self._asked[0].timeout)
        except BaseException as error:
            if partial := self.profile(stopped=True):
                keep_finished(error, partial)
            raise
        profile = self.profile()
        for failure in self.rounds.failures.values():
            if profile:
                keep_finished(failure, profile)
            raise failure
        return profile

    def profile(self, stopped: bool = False) -> Profile | None:
        runs = self.rounds.runs() if is_main_rank() else {}
        if not runs:
            return None
        listed, trials = list(runs.values()), [self.rounds.trials[position] for position in runs]
        warnings = [self._stopped_warning(listed)] if stopped else []
        warnings += [redact(text) for run in self.planned.values() for text in run.dataset.graph.warnings]
        warnings += [warning for config in self._asked for warning in unused_gpu_warnings(config)]
        warnings += [*self._placing, *self.rounds.warnings]
        warnings += _run_warnings(listed, [self.planned[position].config.steps for position in runs])
        gpus = sorted({torch.cuda.get_device_name(trial.trainer.device) for trial in trials if trial.gpu})
        return Profile(
            runs=listed,
            machine=self._describe_machine(", ".join(gpus) or None),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            command="",
            warnings=list(dict.fromkeys(warnings)),
        )

    def _stopped_warning(self, runs: Sequence[Run]) -> str:
        traced = sum(run.traced_seconds is not None for run in runs)
        return (
            f"The comparison was stopped early. It kept {len(runs)} of {len(self.planned)} runs, with "
            f"{len(runs[0].seconds)} of {self.rounds.repeats} repeats, and timelines for {traced or 'none'}."
        ) + " One repeat gives no interval, so a difference may be chance." * runs[0].timed_once


def _distinct_runs(
    graphs: Sequence[Datasets], asked: Sequence[RunConfig]
) -> tuple[list[tuple[AnyDataset, RunConfig]], list[str]]:
    """Two that `auto` settles alike are one. With them come any warnings about their placement."""
    configs = dict.fromkeys((resolve(config), repeat) for config, repeat in with_repeat_numbers(asked))
    runs = [
        (datasets[config], config, (number, repeat))
        for number, datasets in enumerate(graphs)
        for config, repeat in configs
    ]
    distinct, warnings = {}, []
    for (dataset, config, key), chosen in zip(
        runs, choose_placements([run[:2] for run in runs]), strict=True
    ):
        distinct[chosen, key] = (dataset, chosen)
        warnings += placement_warnings(config, chosen)
    return list(distinct.values()), warnings


def _run_warnings(runs: Sequence[Run], asked_steps: Sequence[int | None]) -> Iterator[str]:
    for run, steps in zip(runs, asked_steps, strict=True):
        if steps is not None and run.steps < steps:
            batches = f"whole training batches of {run.config.batch_size} events"
            lacking = "training snapshots" if run.config.on_snapshots else batches
            yield f"Timed {run.steps} steps, not {steps}: {run.graph.name} has no more {lacking}."
        sharing = min(run.config.workers, len(neighbours(run.config.timeout).cores))
        if sharing > (cores := usable_cores()) and run.config.device == "cpu":
            yield f"{sharing} workers shared {cores} cores, which slows them all."
        if run.contended:
            yield "Another process was using the GPU, so the timings may be too slow."
        if run.exact and runs[run.baseline].exact and run.matches is False:
            yield f"{run.label} did not train the same model as the baseline: loss gap {run.loss_gap:.1e}."
