"""What deduplication, pipelining, fusion and replay each add, from runs that differ in one at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from engine.analysis.compare.speedups import Speedup, speedup, typical
from engine.analysis.compare.sweeps import SWEPT
from engine.config import RunConfig, applies
from engine.profile.run import Run
from engine.strategies.grid import DEFAULT_LISTS

TECHNIQUES = ("deduplication", "pipelining", "fusion", "replay")
"""In the order in which a chain adds them, where the runs leave a choice."""

_LEFT_TO_THE_MACHINE = ("epochs", "threads", "backend")


class Step(NamedTuple):
    technique: str
    before: Run
    after: Run

    @property
    def gain(self) -> Speedup:
        return gain(self.before, self.after)


@dataclass(frozen=True)
class Waterfall:
    steps: list[Step]
    missing: list[str]
    """The techniques that another comparison could measure."""
    impossible: dict[str, str]
    """Those that none could, each with the reason."""

    @property
    def whole(self) -> Step:
        return Step("together", self.steps[0].before, self.steps[-1].after)


def waterfall(sweep: Sequence[Run]) -> Waterfall:
    """The longest chain of exact runs; of several, the one that ends on the fastest."""
    exact = [run for run in sweep if run.exact]
    onward = {
        before: [Step(added, before, after) for after in exact if (added := _only_addition(before, after))]
        for before in exact
    }

    def chains(start: Run) -> Iterator[list[Step]]:
        yield []
        for step in onward[start]:
            yield from ([step, *rest] for rest in chains(step.after))

    steps = max((chain for run in exact for chain in chains(run) if chain), key=_merit, default=[])
    impossible = {"replay": reason} if (reason := _why_no_replay(sweep[0].config)) else {}
    accounted = {*(step.technique for step in steps), *impossible}
    return Waterfall(steps, [name for name in TECHNIQUES if name not in accounted], impossible)


def gain(before: Run, after: Run) -> Speedup:
    """Paired round by round, as a speedup is: dividing two runs' intervals would overstate the doubt."""
    old, new = ([run.events / seconds for seconds in run.seconds] for run in (before, after))
    if len(old) == len(new):
        return speedup(old, new)
    return Speedup(typical(new) / typical(old), math.nan, math.nan)


def measuring_options(sweep: Sequence[Run]) -> dict[str, Any]:
    """The options of a comparison that has every step, on the sweep's workload."""
    config = sweep[0].config
    defaults = RunConfig(model=config.model)
    kept = {
        name: getattr(config, name)
        for name in RunConfig.names()
        if name not in (*SWEPT, *_LEFT_TO_THE_MACHINE) and applies(name, config.model)
    }
    pipelined = [run for run in sweep if run.exact and run.definition.uses_depth]
    return {
        **{name: value for name, value in kept.items() if value != getattr(defaults, name)},
        **({} if config.model == RunConfig.model else {"model": config.model}),
        "device": "cpu" if config.device == "cpu" else "cuda",
        "strategy": DEFAULT_LISTS["strategy"],
        "depth": max(pipelined, key=lambda run: run.speedup).depth if pipelined else 1,
        "kernels": ["reference", "fused"],
        "replay": None if _why_no_replay(config) else ["off", "on"],
    }


def _techniques(run: Run) -> set[str]:
    strategy, config = run.definition, run.config
    overlaps = len(set(strategy.lanes.values())) > 1
    used = (strategy.dedup, overlaps, config.kernels == "fused", config.replay == "on")
    return {name for name, on in zip(TECHNIQUES, used, strict=True) if on}


def _only_addition(before: Run, after: Run) -> str | None:
    """The technique that `after` adds, if the two differ in nothing else."""
    had, has = _techniques(before), _techniques(after)
    if not had < has or len(has - had) > 1:
        return None
    (added,) = has - had
    old, new = before.definition, after.definition
    if added == "deduplication":
        return added if (old.lanes, old.edges, old.depth) == (new.lanes, new.edges, new.depth) else None
    return added if added == "pipelining" or old == new else None


def _merit(chain: list[Step]) -> tuple[object, ...]:
    order = [-TECHNIQUES.index(step.technique) for step in chain]
    return len(chain), chain[-1].after.speedup, order


def _why_no_replay(config: RunConfig) -> str | None:
    if config.device == "cpu":
        return "Replay (CUDA graphs) does not apply to a CPU run."
    return "Replay (CUDA graphs) needs a GPU for each worker." if config.backend == "gloo" else None
