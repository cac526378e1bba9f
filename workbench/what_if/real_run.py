"""Runs a predicted configuration for real, and finds that job's profile again."""

import hashlib

from engine.analysis.simulate.predict import Prediction
from engine.analysis.simulate.prediction_error import checking_options
from engine.config import is_own_model
from engine.errors import InputError
from engine.instrument import machine
from engine.profile.profile import Profile
from engine.profile.run import Machine
from engine.strategies.grid import expand_runs
from engine.util.options import flags
from engine.util.words import pluralise
from workbench.jobs.capacity import lacks_cores, lacks_gpu
from workbench.jobs.job import Request, new_id
from workbench.store.library import Entry, entries, profile_path
from workbench.store.own_strategies import job_argument
from workbench.what_if.question import Question
from workbench.widgets.job_status import cannot_run, launch, run_button
from workbench.widgets.markup import escape

LABEL = "Run the real thing"


def run_panel(entry: Entry[Profile], profile: Profile, question: Question, prediction: Prediction) -> None:
    base, cores = prediction.based_on, machine.usable_cores()
    try:
        _refuse_what_cannot_run(question, prediction)
        options = checking_options(prediction, cores)
        count = len(expand_runs(options))
    except InputError as error:
        cannot_run(str(error), LABEL)
        return
    caption = f"Measures {escape(prediction.label)} beside {escape(base.label)}: {pluralise(count, 'run')}."
    if not is_this_machine(profile.machine, base.config.device != "cpu"):
        caption += " The profile is another machine's, so the error will come from this job's own base run."
    if (workers := prediction.config.workers) > 1 and workers * options["threads"] > cores:
        caption += (
            f" :orange[{workers} workers would share {pluralise(cores, 'core')}, unlike the predicted ones.]"
        )
    if run_button(caption, LABEL):
        job_id, options["strategy"] = new_id(), list(map(job_argument, options["strategy"]))
        # Only the step times are wanted, so the passes for counters and accuracy are left out.
        method = {"repeats": min(max(len(base.seconds), 2), 20), "counters": "off", "accuracy_steps": 0}
        settings = flags({**options, **method, "out": profile_path(job_id), "json": True})
        request = Request(
            kind="compare",
            title=f"check of {prediction.label} on {base.graph.name}",
            commands=[["compare", *question.graph, *settings]],
            graphs=[list(question.graph)],
            checks=check_name(entry, prediction),
        )
        launch(job_id, request)


def latest_check(entry: Entry[Profile], prediction: Prediction) -> Entry[Profile] | None:
    name = check_name(entry, prediction)
    return next((e for e in entries(Profile).values() if e.request and e.request.checks == name), None)


def check_name(entry: Entry[Profile], prediction: Prediction) -> str:
    what = repr((entry.key, prediction.based_on.label, prediction.config))
    return hashlib.sha256(what.encode()).hexdigest()[:16]


def is_this_machine(other: Machine, on_gpu: bool) -> bool:
    same_gpu = not on_gpu or other.gpu == machine.gpu_name()
    return same_gpu and (other.cpu, other.cores) == (machine.cpu_name(), machine.usable_cores())


def _refuse_what_cannot_run(question: Question, prediction: Prediction) -> None:
    config, graph = prediction.config, prediction.based_on.graph
    workers = max(config.workers, prediction.based_on.config.workers)
    if question.imaginary:
        raise InputError("No real run can change a stage's speed or the link. Clear those to run it.")
    if is_own_model(config.model):
        raise InputError("This model is code that the profile names. If you trust it, use dgnn compare.")
    lacking = ["an NVIDIA GPU"] * lacks_gpu(config)
    lacking += [f"the graph {graph.name}"] * (not question.graph)
    lacking += [f"a core for each of {workers} workers"] * lacks_cores(workers)
    if lacking:
        raise InputError(f"It cannot run here without {' and '.join(lacking)}.")
