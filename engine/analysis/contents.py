"""What a profile's file holds, read without its spans, so that many can be listed at once."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from engine.analysis.compare.headline import headlines
from engine.analysis.evaluation import model_rows, verdict
from engine.analysis.machines import hardware
from engine.analysis.naming import Traits, find_traits
from engine.analysis.workloads import baseline_names, listed
from engine.profile.database import reading
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile, read_outline
from engine.profile.run import Run
from engine.profile.schedule_run import BASELINE
from engine.util.words import pluralise, three_digits


@dataclass(frozen=True)
class Contents:
    traits: Traits
    created: str
    hardware: str
    makeup: str
    """What it holds, in a few words."""
    verdict: str
    """A trace's own takes its spans to find."""
    labels: list[str]
    """Those of its runs. A trace counts as one."""
    winner: int = 0
    """The position among them of the first baseline's best."""


def read_contents(path: str | os.PathLike[str]) -> Contents:
    with reading(path) as database:
        return _summarise(read_outline(database))


def _summarise(profile: AnyProfile) -> Contents:
    traits = find_traits(profile)
    made = (traits, profile.created, hardware(profile.machine, traits.details.get("device") != "CPU"))
    if isinstance(profile, Profile):
        runs = profile.runs
        makeup = f"{pluralise(len(runs), 'run')} of {listed(dict.fromkeys(run.strategy for run in runs))}"
        winner = runs.index(headlines(runs)[0].winner)
        return Contents(*made, makeup, _judge_runs(runs), [run.label for run in runs], winner)
    if isinstance(profile, EvaluationProfile):
        profile.check()  # its outline is the whole of it
        runs_held = pluralise(len(profile.runs), "run") + f" of {len(profile.asked.configs)}" * bool(
            profile.missing
        )
        makeup = f"Evaluation: {pluralise(len(model_rows(profile)), 'row')} from {runs_held}"
        return Contents(*made, makeup, "".join(verdict(profile)), [])
    if isinstance(profile, KernelProfile):
        makeup = f"Kernels: {listed(run.name for run in profile.schedules if run.reason is None)}"
        return Contents(*made, makeup, _judge_schedules(profile), [])
    return Contents(*made, "Trace", "Open it for its verdict.", ["trace"])


def _judge_runs(runs: Sequence[Run]) -> str:
    first, *others = answers = headlines(runs)
    if not others:
        return first.sentence
    name = baseline_names([answer.baseline for answer in answers])[0]
    return f"For {name}: {first.sentence} It holds {pluralise(len(others), 'more such comparison')}."


def _judge_schedules(profile: KernelProfile) -> str:
    timed = {run.train_ms: run for run in profile.schedules if run.correct and run.train_ms}
    if not timed:
        return "No schedule passed its check."
    best = timed[min(timed)]
    if best.speedup is None or best.name == BASELINE:
        return f"{best.name} is the fastest way to compute attention."
    gain = three_digits(best.speedup)
    return f"The {best.name} schedule runs attention at {gain}× the speed of plain PyTorch."
