"""Measures a comparison's runs in turns: untraced repeats for speed, and a traced pass for the timeline."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from engine.config import MeasureConfig, RunConfig
from engine.distributed.membership import process_group_for, takes_part
from engine.distributed.world import World
from engine.errors import SetupError
from engine.measure.repeats import PILOT, Repeats, choose_repeats
from engine.measure.trial import Trial
from engine.profile.redact import redact
from engine.profile.run import Run
from engine.strategies.named import AUTO, is_exact, strategy_label
from engine.training.datasets import AnyDataset
from engine.util.failures import described, release_frames
from engine.util.process_wide import ProcessWide
from engine.util.progress import Progress

_NEVER = 2**31 - 1
_OTHER_SHARE = 0.12
"""Of the progress, for each kind of turn that times nothing."""


class Planned(NamedTuple):
    dataset: AnyDataset
    config: RunConfig
    label: str


class Rounds:
    """Every worker goes through the same turns, and sits out those of runs that have fewer workers.

    In one process, a run that fails has no more turns, and the others go on. Workers cannot recover so.
    """

    def __init__(
        self, planned: Mapping[int, Planned], method: MeasureConfig, report: Progress, world: World | None
    ) -> None:
        self._planned, self._method, self._report, self._world = planned, method, report, world
        self._counting = method.counters == "on" and any(
            run.config.device != "cpu" for run in planned.values()
        )
        self._scoring = bool(self._scored(planned))
        self.repeats, self._unused, self._done = method.repeats or PILOT, 0, 0.0
        self.trials: dict[int, Trial] = {}
        self.failures: dict[int, Exception] = {}
        self.warnings: list[str] = []
        self.on_turn: Callable[[int], None] = lambda position: None
        self.on_round: Callable[[bool], None] = lambda only_timed: None

    def measure(self) -> None:
        # The count of rounds is not known at first, so progress has shares of its own.
        self._take_turns("Compiling and warming up", self._build, _OTHER_SHARE, everyone=True)
        left = 1 - _OTHER_SHARE * (1 + self._counting + self._scoring)
        share = left / (self.repeats + 1) / (1 if self._method.repeats else 2)
        with _no_full_collections():
            # So that whatever a stopped comparison keeps has its timeline.
            self._take_turns(
                f"Timing, round 1 of {self.repeats}, and tracing", self._time_and_trace, 2 * share
            )
            start = time.perf_counter()
            self._time_rounds(range(2, self.repeats + 1), share)
            if self._method.repeats is None:
                self.repeats, unused = self._choose_repeats((time.perf_counter() - start) / (PILOT - 1))
                self._time_rounds(more := range(PILOT + 1, self.repeats + 1), left / 2 / max(1, len(more)))
                self._unused = unused
        if self._counting:
            self._take_turns("Reading counters", self._count, _OTHER_SHARE)
        if self._scoring:
            self._take_turns("Measuring accuracy", self._score, _OTHER_SHARE)

    def runs(self) -> dict[int, Run]:
        """Those that have been timed so far, over the rounds that they all took part in.

        Only worker 0 takes part in them all.
        """
        passes = {position: len(trial.timed) for position, trial in self.trials.items()}
        enough = max(1, max(passes.values(), default=0) - 1)
        kept = {position: self._planned[position] for position, count in passes.items() if count >= enough}
        repeats, runs = min((passes[position] for position in kept), default=0), {}
        for position, baseline in _baselines(kept).items():
            trial, (_, config, label) = self.trials[position], kept[position]
            if config.strategy == AUTO.name:
                label = label.replace(AUTO.name, f"{AUTO.name}: {strategy_label(trial.config)}", 1)
            used = slice(self._unused, repeats)
            runs[position] = trial.result(label, self.trials[baseline], list(kept).index(baseline), used)
        return runs

    def _time_rounds(self, numbers: range, share: float) -> None:
        for number in numbers:
            self._take_turns(f"Timing, round {number} of {self.repeats}", self._time, share)

    def _choose_repeats(self, round_seconds: float) -> Repeats:
        """Worker 0's choice, since only it takes part in every run."""
        timed = {at: self._planned[at] for at in self.trials if at not in self.failures}
        seconds = [[each.seconds for each in self.trials[at].timed] for at in timed]
        baselines = [list(timed).index(at) for at in _baselines(timed).values()]
        chosen = choose_repeats(seconds, baselines, self._method.budget / round_seconds)
        if world := self._world:
            timeout = max(run.config.timeout for run in self._planned.values())
            world.follow_first(timeout)
            return Repeats(*world.broadcast_bytes(bytes(chosen), timeout))
        return chosen

    def _build(self, position: int) -> None:
        dataset, config, _ = self._planned[position]
        if takes_part(config):
            self.trials[position] = Trial(dataset, config)
        else:
            process_group_for(config)

    def _time(self, position: int) -> None:
        self.trials[position].time()

    def _time_and_trace(self, position: int) -> None:
        self._time(position)
        try:
            self.trials[position].trace()
        except SetupError as error:
            self.warnings.append(f"There is no timeline, since a kernel reads the GPU's clock. {error}")

    def _count(self, position: int) -> None:
        if self.trials[position].gpu:
            self.trials[position].count()

    def _score(self, position: int) -> None:
        if position in self._scored(
            {at: run for at, run in self._planned.items() if at not in self.failures}
        ):
            self.trials[position].score(self._method.accuracy_steps)

    def _scored(self, runs: Mapping[int, Planned]) -> set[int]:
        """The inexact runs, and their baselines."""
        pairs = [pair for pair in _baselines(runs).items() if not is_exact(runs[pair[0]].config)]
        return {position for pair in pairs for position in pair} if self._method.accuracy_steps else set()

    def _take_turns(
        self, doing: str, turn: Callable[[int], None], share: float, everyone: bool = False
    ) -> None:
        for number, (position, (_, config, label)) in enumerate(self._planned.items()):
            if self._world:
                self._world.follow_first(config.timeout)
            self._report(self._done + share * number / len(self._planned), f"{doing}: {label}")
            self.on_turn(position)
            try:
                if everyone or (position in self.trials and position not in self.failures):
                    turn(position)
            except Exception as error:
                if self._world:
                    raise
                self._drop(position, error)
        self._done += share
        self.on_round(turn == self._time)

    def _drop(self, position: int, error: Exception) -> None:
        self.failures[position] = error
        self.warnings.append(failure_warning(self._planned[position].label, error))
        # The other runs may need its memory, which its trial and the error's frames hold.
        if position in self.trials and len(self.trials[position].timed) < self.repeats:
            del self.trials[position]
        release_frames(error)
        gc.collect()


def failure_warning(label: str, error: BaseException) -> str:
    return redact(f"The run {label} failed. {described(error)}")


def _baselines(runs: Mapping[int, Planned]) -> dict[int, int]:
    """Each run's: the first of its graph and model."""
    firsts: dict[tuple[AnyDataset, str], int] = {}
    return {at: firsts.setdefault((run.dataset, run.config.model), at) for at, run in runs.items()}


@ProcessWide
@contextmanager
def _no_full_collections() -> Iterator[None]:
    """A full collection walks all of torch's objects, for longer than a GPU takes over a whole pass."""
    users = gc.get_threshold()
    gc.set_threshold(*users[:2], _NEVER)
    try:
        yield
    finally:
        gc.set_threshold(*users)
