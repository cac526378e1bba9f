"""Finds the real runs that check a prediction: in the result itself, or in a job that was run for it."""

import dataclasses
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from engine.analysis.simulate.predict import Prediction
from engine.analysis.simulate.prediction_error import measured_as
from engine.config import RunConfig
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.profile.run import Machine, Run
from workbench.jobs.job import is_active
from workbench.store.library import Entry, entries
from workbench.what_if.question import Question, answer


@dataclass(frozen=True)
class Outcome:
    """The one prediction that the page shows, with where it came from and what really happened."""

    entry: Entry[Profile]
    profile: Profile
    question: Question
    prediction: Prediction
    real: Run | None = None
    check: Entry[Profile] | None = None
    """The job's result that holds `real`, if the user ran it."""
    problem: str | None = None
    """Why a finished check could not be used."""

    @property
    def start(self) -> Run:
        return self.profile.runs[self.question.run]


def check_name(entry: Entry[Profile], base: Run, config: RunConfig) -> str:
    return hashlib.sha256(repr((entry.key, base.label, config)).encode()).hexdigest()[:16]


def same_machine(one: Machine, other: Machine, on_gpu: bool) -> bool:
    return (one.cpu, one.cores) == (other.cpu, other.cores) and (not on_gpu or one.gpu == other.gpu)


def add_real_run(asked: Outcome) -> Outcome:
    prediction, problems = asked.prediction, []
    if asked.question.imaginary:
        return asked
    for check, _ in _find_checks(asked, [prediction.config]):
        try:
            return _read_check(asked, check)
        except InputError as error:
            problems += [str(error)] * (not check.incomplete)
    held = measured_as(asked.profile.runs, prediction)
    real = None if held is prediction.based_on else held
    return dataclasses.replace(asked, real=real, problem=next(iter(problems), None))


def real_runs(asked: Outcome, configs: Iterable[RunConfig], machine: Machine) -> list[Run]:
    """For each of `configs` that the user has checked on that machine, the run that did so."""
    found: dict[RunConfig, Run] = {}
    for check, config in _find_checks(asked, configs):
        with suppress(InputError):
            if config not in found and same_machine(check.load().machine, machine, config.device != "cpu"):
                found[config] = _real_run(asked, check, config)
    return list(found.values())


def _find_checks(asked: Outcome, configs: Iterable[RunConfig]) -> list[tuple[Entry[Profile], RunConfig]]:
    """The newest first; but a repeat that was cut short comes after every one that finished."""
    named = {check_name(asked.entry, asked.prediction.based_on, config): config for config in configs}
    found = [
        (each, named[each.request.checks])
        for each in entries(Profile).values()
        if each.request and each.request.checks in named and not is_active(each.key)
    ]
    return sorted(found, key=lambda pair: pair[0].incomplete)


def _read_check(asked: Outcome, check: Entry[Profile]) -> Outcome:
    made, config = check.load(), asked.prediction.config
    real = _real_run(asked, check, config)
    if same_machine(made.machine, asked.profile.machine, config.device != "cpu"):
        return dataclasses.replace(asked, real=real, check=check)
    # Another machine's times say nothing of this one's, so the job's own first run is the start.
    anew = dataclasses.replace(asked.question, run=0, strategy=config.strategy, depth=config.depth)
    return Outcome(check, made, anew, answer(made, anew), real, check)


def _real_run(asked: Outcome, check: Entry[Profile], config: RunConfig) -> Run:
    """Its job ran only the base and this, so these few options tell them apart."""
    wanted = (config.strategy, config.depth, config.workers)
    runs = check.load().runs
    real = next((run for run in runs if (run.config.strategy, run.depth, run.config.workers) == wanted), None)
    if real is None:
        raise InputError("Its result lacks the predicted run. Press Run the real thing again.")
    if real.graph.fingerprint != asked.prediction.based_on.graph.fingerprint:
        raise InputError(f"The graph {real.graph.name} has changed since the starting point was measured.")
    return real
