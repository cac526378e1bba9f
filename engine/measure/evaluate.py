"""Trains every combination of options to its end, and makes a profile of the scores and times."""

import dataclasses
import gc
import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import torch

from engine.config import NAMED_NEGATIVES, RunConfig
from engine.distributed.rank import current_rank
from engine.errors import InputError
from engine.graphs.input_files import input_files
from engine.graphs.options import ReadOptions
from engine.instrument.machine import describe_machine
from engine.measure.command import repeating_command
from engine.measure.labels import run_labels
from engine.measure.resuming import Keeper
from engine.measure.rounds import failure_warning
from engine.models.find import find_model, refuse_while_loading
from engine.profile.checks import build
from engine.profile.database import profile_path
from engine.profile.evaluation_profile import SCORES, Asked, EvaluationProfile, TrainedRun
from engine.profile.legible import legible
from engine.profile.redact import redact
from engine.profile.run import GraphInfo
from engine.strategies.grid import expand_evaluation
from engine.training.auto_placement import choose_placements
from engine.training.checkpoint.folder import holds_checkpoint
from engine.training.checkpoint.provenance import Provenance
from engine.training.datasets import Datasets
from engine.training.resolve import resolve
from engine.training.result import TrainResult
from engine.training.train import fit
from engine.util.failures import keep_finished, release_frames
from engine.util.files import AnyPath, check_writable, checksum, expand_user
from engine.util.progress import Progress

Train = Callable[..., TrainResult]
# A run's warnings that the table gives better, since it names the row.
_IN_THE_TABLE = (" is inexact: ", "The model loses to ")


def evaluate(
    graph: Any,
    *,
    out: AnyPath | None = None,
    resume: bool = False,
    save_models: AnyPath | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> EvaluationProfile:
    """Train every combination of the options on a graph, for each seed.

    The options are those of `dgnn evaluate`, with underscores and with lists as lists. The profile is saved
    to `out` after each run, and `resume` goes on from there. `save_models` is a folder for each run's
    weights. If a run fails, the rest are trained before its error is raised. That error, or an interrupt, has
    any runs that finished as its `profile`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    options = dict(given)
    reading = ReadOptions.take(options)
    configs = expand_evaluation(options)
    _refuse_early(configs)
    if resume and out is None:
        raise InputError("--resume goes on from a saved profile. Add --out P.dgnn, as it was at first.")
    files = [graph] if isinstance(graph, str | Path) else []
    path = None if out is None else profile_path(out, input_files(files, reading))

    if models := None if save_models is None else expand_user(save_models):
        check_writable(models / "model" if models.is_dir() else models)
        if models.is_file():
            raise InputError(f"--save-models takes a folder, and {models} is a file.")

    report = progress or (lambda fraction, message: None)
    report(0, "Reading the graph")
    train_one, info, inputs = _read(graph, reading, configs[0])
    profile = EvaluationProfile(
        graph=info,
        asked=Asked(inputs, list(map(_without_paths, configs))),
        runs=[],
        machine=describe_machine(_gpu_names(configs)),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=repeating_command("evaluate", [graph], [info.name], given),
        warnings=[],
    )
    keeper = Keeper(path, profile.asked) if path else None
    with keeper.open(resume) if keeper else nullcontext() as earlier:
        if earlier and not earlier.missing:
            return earlier
        if earlier:
            _take_over(profile, earlier)
        elif keeper and resume and not keeper.begun:
            profile.warnings.append("There was nothing to resume, so the evaluation started afresh.")
        try:
            _train_the_rest(train_one, configs, profile, keeper, models, report)
        except BaseException as error:
            if profile.runs:
                keep_finished(error, profile)
            raise
    report(1, "Done")
    return profile


def _refuse_early(configs: Sequence[RunConfig]) -> None:
    """Before the long work."""
    refuse_while_loading()
    if current_rank():
        raise InputError("An evaluation starts its own workers. Run it without torchrun or srun.")
    for config in configs:
        resolve(config)
    for model in {config.model for config in configs}:
        find_model(model)


def _read(source: Any, reading: dict[str, Any], config: RunConfig) -> tuple[Train, GraphInfo, str]:
    """What trains on the graph, what a profile says of it, and a hash of all that the runs read."""
    datasets = Datasets(source, **reading)
    dataset = datasets[config]
    if not (dataset.has_enough_times and all(map(dataset.events_in, (dataset.validation, dataset.test)))):
        raise InputError(
            f"{dataset.graph.name} has too few events or distinct times for training, validation and test "
            "each to have their own. Give more events, or finer times."
        )
    on_disk = choose_placements([(dataset, config)])[0].placement == "disk"
    known = Provenance.of(dataset.graph, {}, hashed="sample" if on_disk else "whole")
    negatives = expand_user(config.eval_negatives)
    is_file = config.eval_negatives not in NAMED_NEGATIVES and negatives.is_file()
    read = (
        known.fingerprint,
        known.features or known.sampled_features,
        known.bipartite,
        is_file and checksum(negatives),
    )
    # A file of negatives is read as the graph is, which a graph that has been read no longer tells.
    train_one = partial(fit, source, **reading) if is_file else partial(fit, datasets.graph)
    return train_one, dataset.info(), hashlib.sha256(repr(read).encode()).hexdigest()[:16]


def _without_paths(config: RunConfig) -> RunConfig:
    # A file that is named like a count or a kind of negatives must not come to be taken for one.
    name = Path(config.eval_negatives).name
    mistakable = name != config.eval_negatives and (
        name in NAMED_NEGATIVES or not name.strip("+-.0123456789")
    )
    names: dict[str, Any] = {"model": Path(config.model).name, "eval_negatives": "./" * mistakable + name}
    return dataclasses.replace(config, **legible(names))


def _gpu_names(configs: Sequence[RunConfig]) -> str | None:
    devices = {resolve(config).device for config in configs} - {"cpu"}
    return ", ".join(sorted(set(map(torch.cuda.get_device_name, devices)))) or None


def _take_over(profile: EvaluationProfile, earlier: EvaluationProfile) -> None:
    profile.runs, profile.created = earlier.runs, earlier.created
    if earlier.machine != profile.machine:
        earlier.runs[-1].warnings.append(
            "The evaluation was resumed on other hardware or versions, so its times may not compare."
        )
    profile.warnings += dict.fromkeys(warning for run in earlier.runs for warning in run.warnings)


def _train_the_rest(
    train_one: Train,
    configs: Sequence[RunConfig],
    profile: EvaluationProfile,
    keeper: Keeper | None,
    models: Path | None,
    report: Progress,
) -> None:
    unseeded = [dataclasses.replace(config, seed=0) for config in configs]
    rows = list(dict.fromkeys(unseeded))
    labels = dict(zip(rows, run_labels([("", _without_paths(row)) for row in rows], True), strict=True))
    left = sorted(set(range(len(configs))) - {run.position for run in profile.runs})
    failures = []
    for done, position in enumerate(left):
        config, label = configs[position], labels[unseeded[position]]
        name = f"{label}, seed {config.seed}"
        title = f"Run {len(configs) - len(left) + done + 1} of {len(configs)}, {name}"
        folder = keeper and keeper.checkpoint(position)
        keeping = {"checkpoint": folder, "resume": holds_checkpoint(folder)} if folder else {}
        try:
            told = _part_of(report, done, len(left), title)
            run = _keep(train_one(progress=told, **vars(config), **keeping), position, label, models)
        except Exception as error:
            failures.append(error)
            warnings = [failure_warning(name, error)]
            release_frames(error)
        else:
            profile.runs = sorted([*profile.runs, run], key=lambda each: each.position)
            warnings = run.warnings
        profile.warnings = list(dict.fromkeys([*profile.warnings, *warnings]))
        if keeper and profile.runs:
            keeper.save(profile)
        gc.collect()  # the next run needs this one's memory
    if failures:
        raise failures[0]


def _part_of(report: Progress, done: int, total: int, title: str) -> Progress:
    return lambda fraction, message: report((done + fraction) / total, f"{title}: {message}")


def _keep(result: TrainResult, position: int, label: str, models: Path | None) -> TrainedRun:
    scores = _measured(vars(result))
    metric = next(name for name in ("val_mrr", "val_ap", "val_mse") if name in scores)
    steps = len(result.losses) / len(result.epochs)
    run = {
        "position": position,
        "label": label,
        "config": _without_paths(result.config),
        "exact": result.exact,
        "seconds": [epoch.ms_per_step * steps / 1e3 for epoch in result.epochs],
        "validation": [getattr(epoch, metric) for epoch in result.epochs],
        "best_epoch": result.best_epoch,
        "scores": scores,
        "trivial": {
            guess: _measured({f"test_{name}": value for name, value in vars(each).items()})
            for guess, each in result.trivial.items()
        },
        "warnings": [redact(text) for text in result.warnings if not any(map(text.count, _IN_THE_TABLE))],
    }
    checked = build(TrainedRun, run)  # one that could not be read back would spoil the whole profile
    if models:
        result.model.save(models / checked.folder_name)
    return checked


def _measured(values: dict[str, Any]) -> dict[str, float]:
    return {name: values[name] for name in SCORES if values.get(name) is not None}
