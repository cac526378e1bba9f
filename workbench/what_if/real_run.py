"""Runs a predicted configuration for real."""

import dataclasses

from engine.analysis.simulate.predict import Prediction
from engine.analysis.simulate.prediction_error import checking_options
from engine.config import is_own_model
from engine.errors import InputError
from engine.instrument import machine
from engine.profile.run import Machine
from engine.strategies.grid import expand_runs
from engine.util.options import flags
from engine.util.words import pluralise
from workbench.jobs.capacity import lacks_cores, lacks_gpu
from workbench.jobs.job import Request, new_id
from workbench.store.library import profile_path
from workbench.store.own_strategies import job_argument
from workbench.what_if.checks import Outcome, check_name, same_machine
from workbench.what_if.question import Question
from workbench.what_if.wording import AGAIN, name_of
from workbench.widgets.job_status import cannot_run, launch, run_button
from workbench.widgets.markup import escape

LABEL = "Run the real thing"


def run_panel(asked: Outcome, measured: bool) -> bool:
    """Return whether this machine can run it. `measured` is whether the page draws a real run already."""
    label = AGAIN if measured else LABEL
    question, prediction = asked.question, asked.prediction
    base, cores = prediction.based_on, machine.usable_cores()
    try:
        _refuse_what_cannot_run(question, prediction)
        options = checking_options(prediction, cores)
        expand_runs(options)  # refuses what the job would
    except InputError as error:
        cannot_run(str(error), label)
        return False
    caption = f"Measures {escape(name_of(prediction))} here, to check the prediction."
    if measured:
        caption = f"A real run of {escape(name_of(prediction))} is drawn already. This makes a new one."
    if not _is_this_machine(asked.profile.machine, base.config.device != "cpu"):
        caption += " This result is another machine's, so the prediction will be made again for this one."
    if (workers := prediction.config.workers) > 1 and workers * options["threads"] > cores:
        caption += (
            f" :orange[{workers} workers would share {pluralise(cores, 'core')}, unlike the predicted ones.]"
        )
    if run_button(caption, label):
        job_id, options["strategy"] = new_id(), list(map(job_argument, options["strategy"]))
        # Only the step times are wanted, so the passes for counters and accuracy are left out.
        method = {"repeats": min(max(len(base.seconds), 2), 20), "counters": "off", "accuracy_steps": 0}
        settings = flags({**options, **method, "out": profile_path(job_id), "json": True})
        request = Request(
            kind="compare",
            title=f"the real run of {name_of(prediction)} on {base.graph.name}",
            commands=[["compare", *question.graph, *settings]],
            graphs=[list(question.graph)],
            checks=check_name(asked.entry, base, prediction.config),
        )
        launch(job_id, request)
    return True


def _is_this_machine(other: Machine, on_gpu: bool) -> bool:
    here = {"cpu": machine.cpu_name(), "cores": machine.usable_cores(), "gpu": machine.gpu_name()}
    return same_machine(other, dataclasses.replace(other, **here), on_gpu)  # type: ignore[arg-type]


def _refuse_what_cannot_run(question: Question, prediction: Prediction) -> None:
    config, graph = prediction.config, prediction.based_on.graph
    workers = max(config.workers, prediction.based_on.config.workers)
    if question.imaginary:
        raise InputError(
            "No real run can change a stage's speed or the link. To run it, empty Faster stages, Link, "
            "Bandwidth and Latency."
        )
    if is_own_model(config.model):
        raise InputError("This result names a model's own code, which the app does not run.")
    if lacks_gpu(config):
        raise InputError(
            "This was measured on a GPU, and this machine has none. To check predictions here, first press "
            "Run on the Compare page."
        )
    if config.replay == "on" and workers > (gpus := max(1, len(machine.gpu_names()))):
        raise InputError(f"Replayed workers need a GPU each, and this machine has {gpus}.")
    if not question.graph:
        raise InputError(f"The graph {graph.name} is not on this machine. Run it on the Compare page first.")
    if lacks_cores(workers):
        raise InputError(f"This machine has too few cores for {workers} workers. Lower Workers to run it.")
