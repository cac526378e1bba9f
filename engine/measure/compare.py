"""Compares runs: interleaved untraced repeats for speed, then a traced pass for the timeline."""

import gc
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from engine.config import MeasureConfig, Progress, as_list, flags
from engine.errors import InputError, SetupError
from engine.graphs.options import ReadOptions
from engine.measure.labels import run_labels
from engine.measure.trial import Trial
from engine.strategies.grid import expand_runs
from engine.trace.machine import describe_machine
from engine.trace.profile import Profile
from engine.trace.run import Run
from engine.training.datasets import AnyDataset, Datasets
from engine.training.resolve import resolve, unused_gpu_warnings


def compare(graph: Any, *, progress: Progress | None = None, **options: Any) -> Profile:
    """Run every combination of the options on a graph, or on each of a list of graphs.

    The options are those of `dgnn compare`, with underscores and with lists as lists. The first run of
    each graph and model is the baseline of the others.
    """
    given = {name: value for name, value in options.items() if value is not None}
    options = dict(given)
    reading = {name: options.pop(name) for name in ReadOptions.names() if name in options}
    method = MeasureConfig.of({name: options.pop(name) for name in MeasureConfig.names() if name in options})
    asked = expand_runs(options)
    configs = list(dict.fromkeys(map(resolve, asked)))
    sources = graph if isinstance(graph, list) else [graph]
    if not sources:
        raise InputError("The list of graphs is empty. Give at least one.")

    report = progress or (lambda fraction, message: None)
    report(0, "Reading the graph")
    graphs = [Datasets(source, **reading) for source in sources]
    planned = [(datasets[config], config) for datasets in graphs for config in configs]
    labels = run_labels([(dataset.graph.name, config) for dataset, config in planned])
    warnings = [warning for dataset, _ in planned for warning in dataset.graph.warnings]
    warnings += [warning for config in asked for warning in unused_gpu_warnings(config)]

    counting = method.counters == "on" and any(config.device != "cpu" for config in configs)
    rounds = method.repeats + 2 + counting

    def each_run(round_number: int, doing: str) -> Iterator[int]:
        for position, label in enumerate(labels):
            report((round_number + position / len(labels)) / rounds, f"{doing}: {label}")
            yield position

    trials = [Trial(*planned[position]) for position in each_run(0, "Compiling and warming up")]
    with _no_full_collections():
        for repeat in range(1, method.repeats + 1):
            for position in each_run(repeat, f"Timing, round {repeat} of {method.repeats}"):
                trials[position].time()
        for position in each_run(method.repeats + 1, "Tracing"):
            try:
                trials[position].trace()
            except SetupError as error:
                warnings.append(f"There is no timeline, since a kernel reads the GPU's clock. {error}")
    if counting:
        for position in each_run(rounds - 1, "Reading counters"):
            if trials[position].gpu:
                trials[position].count()

    runs = _results(trials, labels)
    gpus = sorted({torch.cuda.get_device_name(trial.trainer.device) for trial in trials if trial.gpu})
    report(1, "Done")
    return Profile(
        runs=runs,
        machine=describe_machine(", ".join(gpus) or None),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=_command(sources, [datasets.graph.name for datasets in graphs], given),
        warnings=list(
            dict.fromkeys([*warnings, *_run_warnings(runs, [config.steps for _, config in planned])])
        ),
    )


@contextmanager
def _no_full_collections() -> Iterator[None]:
    """A full collection walks all of torch's objects, for longer than a GPU takes over a whole pass."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _results(trials: Sequence[Trial], labels: Sequence[str]) -> list[Run]:
    baselines: dict[tuple[AnyDataset, str], int] = {}
    runs = []
    for position, (trial, label) in enumerate(zip(trials, labels, strict=True)):
        baseline = baselines.setdefault((trial.trainer.dataset, trial.config.model), position)
        runs.append(trial.result(label, trials[baseline], baseline))
    return runs


def _run_warnings(runs: Sequence[Run], asked_steps: Sequence[int | None]) -> Iterator[str]:
    for run, steps in zip(runs, asked_steps, strict=True):
        if steps is not None and run.steps < steps:
            batches = f"whole training batches of {run.config.batch_size} events"
            lacking = "training snapshots" if run.config.on_snapshots else batches
            yield f"Timed {run.steps} steps, not {steps}: {run.graph.name} has no more {lacking}."
        if run.contended:
            yield "Another process was using the GPU, so the timings are contended."
        if run.exact and run.matches is False:
            yield f"{run.label} did not train the same model as the baseline: loss gap {run.loss_gap:.1e}."


def _command(sources: Sequence[Any], graphs: Sequence[str], options: Mapping[str, Any]) -> str:
    """The command that repeats a comparison. Files go by their names, since profiles are passed around."""

    def shown(source: Any, otherwise: str) -> str:
        return Path(source).name if isinstance(source, str | os.PathLike) else otherwise

    spelt = dict(options)
    for name in spelt.keys() & {"edge_features", "node_features"}:
        spelt[name] = shown(spelt[name], "FILE")
    for name in spelt.keys() & {"replay", "counters"}:
        spelt[name] = [{True: "on", False: "off"}.get(item, item) for item in as_list(name, spelt[name])]
    names = [shown(source, name) for source, name in zip(sources, graphs, strict=True)]
    return shlex.join(["dgnn", "compare", *names, *flags(spelt)])
