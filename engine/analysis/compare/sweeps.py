"""Sorts a comparison's runs into sweeps: strategy against depth, and speed against accuracy."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from engine.analysis.compare.depth import families, parallel_lines
from engine.config import RunConfig, applies
from engine.profile.run import Run

SWEPT = ("strategy", "depth", "chunks", "kernels", "precision", "replay")
"""The options that may differ within a sweep."""

_SELF_EXPLAINING = ("graph", "model", "device")
_FOLLOWING_WORKERS = ("threads", "backend")


class GridRow(NamedTuple):
    name: str
    cells: dict[int | None, Run]
    """By depth, which is `None` for a strategy that has none."""


class Scored(NamedTuple):
    run: Run
    ap: float
    borrowed: bool
    """Whether that is the baseline's AP, which an exact run shares."""


def sweeps_of(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs that share a baseline and all but the swept options, by the words that tell them from others."""
    found = defaultdict(list)
    for run in runs:
        found[run.baseline, *(getattr(run.config, name) for name in _fixed_options())].append(run)
    firsts = [members[0] for members in found.values()]
    asked = [name for name in _fixed_options() if name not in _FOLLOWING_WORKERS]
    names = _differences(firsts, ["graph", *asked])
    if len(set(names)) < len(names):
        names = _differences(firsts, ["graph", *_fixed_options()])
    return dict(zip(_numbered(names), found.values(), strict=True))


def depth_grid(sweep: Sequence[Run]) -> list[GridRow]:
    """A row for each strategy, with each choice of kernels, precision and replay."""
    groups = families(sweep)
    settings = _differences([family.runs[0] for family in groups], ["kernels", "precision", "replay"])
    names, rows = [], []
    for family, setting in zip(groups, settings, strict=True):
        by_strategy = defaultdict(list)
        for run in family.runs:
            by_strategy[run.strategy].append(run)
        for runs in by_strategy.values():
            lines = parallel_lines(runs, lambda run: run.depth)
            for line, chunks in zip(
                lines, _differences([line[0] for line in lines], ["chunks"]), strict=True
            ):
                strategy = line[0].definition.name + " (inexact)" * (not line[0].definition.exact)
                names.append(", ".join(filter(None, [strategy, chunks, setting])))
                rows.append({run.depth if run.definition.uses_depth else None: run for run in line})
    return list(map(GridRow, _numbered(names), rows))


def scored_runs(sweep: Sequence[Run], baseline: Run) -> list[Scored]:
    """Those whose AP is known: it was measured, or they were seen to train the baseline's model."""
    scored = []
    for run in sweep:
        if run.ap is not None:
            scored.append(Scored(run, run.ap, borrowed=False))
        elif run.exact and run.matches and baseline.exact and baseline.ap is not None:
            scored.append(Scored(run, baseline.ap, borrowed=True))
    return scored


def _fixed_options() -> list[str]:
    return [spec.name for spec in dataclasses.fields(RunConfig) if spec.name not in SWEPT]


def _differences(runs: Sequence[Run], options: Sequence[str]) -> list[str]:
    """For each run, the options in which the runs differ, less those that follow from the model."""
    facts = [{name: _value(run, name) for name in options} for run in runs]

    def varies(name: str) -> bool:
        seen = {
            (run.config.model * (name not in _SELF_EXPLAINING), each[name])
            for run, each in zip(runs, facts, strict=True)
            if each[name] is not None
        }
        return len(seen) > len({model for model, _ in seen})

    varying = list(filter(varies, options))
    return [
        ", ".join(
            str(each[name]) if name in _SELF_EXPLAINING else f"{name.replace('_', ' ')} {each[name]}"
            for name in varying
            if each[name] is not None
        )
        for each in facts
    ]


def _value(run: Run, option: str) -> object:
    if option == "graph":
        return run.graph.name
    unused = not applies(option, run.config.model) or (option == "partition" and run.config.workers == 1)
    return None if unused else getattr(run.config, option)


def _numbered(names: Sequence[str]) -> list[str]:
    """Two files may bear one name, and so may two strategies."""
    repeats = [names[:at].count(name) for at, name in enumerate(names)]
    return [f"{name} ({n + 1})".strip() if n else name for name, n in zip(names, repeats, strict=True)]
