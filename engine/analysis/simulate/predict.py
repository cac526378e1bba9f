"""Predicts a run that was not measured, from one that was."""

import dataclasses
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from engine.analysis.compare.depth import families
from engine.analysis.find_run import find_run
from engine.analysis.simulate.calibration import MAX_STEPS, is_whole
from engine.analysis.simulate.changes import SPEED_LIMITS, Changes
from engine.analysis.simulate.choice import best_exact, simulate_config
from engine.analysis.simulate.pass_model import Simulated, branching
from engine.analysis.simulate.scenario import Scenario
from engine.config import RunConfig
from engine.errors import InputError
from engine.profile.profile import Profile, load_profile
from engine.profile.run import SPAN_COLUMNS, Run, table
from engine.strategies.grid import auto_choices, settle
from engine.strategies.named import AUTO, strategy_label, strategy_of
from engine.strategies.own import is_own
from engine.strategies.strategy import STAGES, Strategy, parse_chunk
from engine.util.options import unknown


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction:
    """Every figure here is simulated."""

    label: str
    config: RunConfig
    definition: Strategy
    ms_per_step: float
    based_on: Run = field(repr=False)
    """The measured run whose stage times were used."""
    assumptions: list[str]
    spans: pd.DataFrame = field(repr=False)
    """One worker's timeline, with the columns of a run's."""

    @property
    def exact(self) -> bool:
        return self.definition.exact and not self.config.rounds_products

    @property
    def speedup(self) -> float:
        return self.based_on.ms_per_step / self.ms_per_step


def predict(
    profile: Profile | str | os.PathLike[str],
    *,
    strategy: Any = None,
    run: str | int | None = None,
    speed: Mapping[str, float] | None = None,
    graph: Any = None,
    **changes: Any,
) -> Prediction:
    """Simulate one of a profile's runs, given by its label or index, with some things changed.

    `speed` says how many times as fast some stages become. `changes` are `depth`, `workers`, `link`,
    `bandwidth` in GB/s and `latency` in microseconds. Other workers need the `graph`, unless a sample.
    """
    loaded = load_profile(profile) if isinstance(profile, str | os.PathLike) else profile
    if not isinstance(loaded, Profile):
        raise InputError("Strategies are predicted from a profile of `dgnn compare`.")
    asked = Changes.of(changes)
    chosen = _likeliest(loaded.runs, strategy, asked) if run is None else find_run(loaded.runs, run)
    held = {each.strategy: each.config.strategy for each in loaded.runs if "\n" in each.config.strategy}
    strategy = held.get(strategy, strategy) if isinstance(strategy, str) else strategy
    config = _apply_changes(chosen, strategy, asked)
    base = _base(loaded.runs, chosen, strategy_of(config), preferred=run is not None)
    config = dataclasses.replace(config, chunks=base.config.chunks)
    scenario = Scenario(base, loaded, asked, graph)
    factors = _slowdowns(speed or {})

    options = auto_choices(config) if config.strategy == AUTO.name else [settle(config)]
    passes = [simulate_config(scenario.costs(option), option, base.steps, factors) for option in options]
    best = best_exact([each.ms for each in passes])
    config, steps = options[best], min(base.steps, MAX_STEPS)
    if asked.depth and asked.depth != config.depth:
        why = (
            "auto picks its own" if len(options) > 1 else f"{strategy_label(config)} prepares no batch ahead"
        )
        scenario.assumptions.append(f"The depth of {asked.depth} plays no part, since {why}.")
    return Prediction(
        label=strategy_label(config) + f", workers {config.workers}" * (config.workers > 1),
        config=config,
        definition=strategy_of(config),
        ms_per_step=float(passes[best].ms / steps),
        based_on=base,
        assumptions=list(dict.fromkeys(scenario.assumptions)),
        spans=_spans(passes[best], base.first_batch),
    )


def _likeliest(runs: list[Run], strategy: Any, asked: Changes) -> Run:
    """The first, unless another of its graph and model is nearer to what is asked."""

    def distance(run: Run) -> tuple[bool, int, bool]:
        workers = asked.workers or runs[0].config.workers
        no_link = workers > 1 and run.config.workers == 1
        no_depth = strategy is None and asked.depth is not None and not run.definition.uses_depth
        return no_link, abs(run.config.workers - workers), no_depth

    return min((run for run in runs if run.baseline == runs[0].baseline), key=distance)


def _apply_changes(run: Run, strategy: Any, asked: Changes) -> RunConfig:
    config = run.config
    if strategy is None and is_own(config.strategy) and "\n" not in config.strategy:
        raise InputError(f"{run.label} names its strategy's file, and does not hold it. Give --strategy.")
    workers = asked.workers or config.workers
    return dataclasses.replace(
        config,
        strategy=config.strategy if strategy is None else strategy,
        depth=config.depth if asked.depth is None and run.definition.uses_depth else asked.depth,
        workers=workers,
        backend=config.backend if workers == config.workers else "auto",
    )


def _base(runs: list[Run], chosen: Run, wanted: Strategy, preferred: bool) -> Run:
    """One that does the same work, if there is one. One lane gives the cleanest times."""
    family = next(family.runs for family in families(runs) if chosen in family.runs)
    traced = [run for run in family if is_whole(run)]
    if not traced:
        raise InputError(
            f"{chosen.label} has no whole timeline, and a prediction needs the time of every stage. "
            "Run the comparison again, to its end."
        )
    alike = [run for run in traced if run.definition.dedup == wanted.dedup] or traced
    return chosen if preferred and chosen in alike else min(alike, key=lambda run: branching(run.definition))


def _slowdowns(speed: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(speed, Mapping):
        raise InputError(f'speed takes a dictionary such as {{"backward": 2}}, not {speed!r}.')
    low, high = SPEED_LIMITS
    for stage, factor in speed.items():
        if stage not in STAGES:
            raise unknown("stage", stage, STAGES)
        if not (isinstance(factor, numbers.Real) and low <= float(factor) <= high):
            raise InputError(
                f"The speed of {stage} must be from {low} to {high} times the measured one, not {factor!r}."
            )
    return {stage: 1 / factor for stage, factor in speed.items()}


def _spans(result: Simulated, first_batch: int) -> pd.DataFrame:
    rows = []
    for number, ((stage, batches, lane, _), start, end) in enumerate(result.tasks):
        covered = (first_batch + batches.start, len(batches))
        rows.append(
            (number, parse_chunk(stage)[0], *covered, lane, 0, round(start * 1e6), round(end * 1e6), 0, 0)
        )
    return table(SPAN_COLUMNS, rows)
