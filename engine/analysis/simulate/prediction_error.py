"""Holds a prediction against measured runs: those at hand, or those of a comparison made for it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from engine.analysis.simulate.predict import Prediction
from engine.config import EVALUATION_OPTIONS, RunConfig, applies
from engine.profile.run import Run

_OF_STRATEGY = ("strategy", "depth", "chunks")
_OF_WORKERS = ("workers", "threads", "backend", "partition")


def relative_error(prediction: Prediction, measured: Run) -> float:
    """Above 0 where the predicted step is too long."""
    return prediction.ms_per_step / measured.ms_per_step - 1


def along_depth(runs: Sequence[Run], prediction: Prediction) -> list[Run]:
    """The runs that differ from the predicted one in strategy and depth alone."""
    config, base = prediction.config, prediction.based_on
    free = (*_OF_STRATEGY, "backend", *["partition"] * (config.workers == 1))
    return [run for run in runs if run.graph == base.graph and _alike(run.config, config, free)]


def along_workers(runs: Sequence[Run], config: RunConfig, base: Run) -> list[Run]:
    """The runs of `config`, with any workers."""
    return [
        run
        for run in runs
        if run.graph == base.graph and _alike(run.config, config, ("chunks", *_OF_WORKERS))
    ]


def measured_as(runs: Sequence[Run], prediction: Prediction) -> Run | None:
    """The run of the predicted configuration. Chunks are probed, so they only choose among several."""
    config = prediction.config
    same = [
        run
        for run in along_depth(runs, prediction)
        if (run.config.strategy, run.depth) == (config.strategy, config.depth)
    ]
    return min(
        same,
        key=lambda run: (run is not prediction.based_on, run.config.chunks != config.chunks),
        default=None,
    )


def checking_options(prediction: Prediction, cores: int) -> dict[str, Any]:
    """Those of a comparison, on so many cores, that starts with the base and holds the predicted run."""
    base, wanted = prediction.based_on, prediction.config
    options = {name: value for name, value in vars(base.config).items() if applies(name, wanted.model)}
    options = {name: value for name, value in options.items() if name not in EVALUATION_OPTIONS}
    for name in options.keys() & {"strategy", "workers"}:
        options[name] = list(dict.fromkeys(getattr(config, name) for config in (base.config, wanted)))
    depths = [each.depth for each in (base.definition, prediction.definition) if each.uses_depth]
    options |= {"depth": list(dict.fromkeys(depths)) or 0, "steps": base.steps}
    if prediction.definition.chunked:
        options["chunks"] = wanted.chunks or 1
    if max(base.config.workers, wanted.workers) > 1:  # each then finds a GPU and a backend of its own
        options |= {"backend": "auto", "device": wanted.device.partition(":")[0]}
    return options | {"threads": min(wanted.threads or cores, cores)}


def _alike(one: RunConfig, other: RunConfig, free: Sequence[str]) -> bool:
    # Workers' GPUs are numbered as they start, and a comparison shortens a stretch to fit its graph.
    taken = {name: getattr(other, name) for name in (*free, "steps", "device", "epochs")}
    return (one.device == "cpu") == (other.device == "cpu") and dataclasses.replace(one, **taken) == other
