"""A live capture of one run under `nsys`, as a job."""

import dataclasses
from pathlib import Path

import streamlit as st

from engine.config import EVALUATION_OPTIONS, applies
from engine.errors import InputError, SetupError
from engine.instrument import machine
from engine.interop import nsight
from engine.models.specs import EVENT_MODELS, SNAPSHOT_MODELS
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.util.files import home
from engine.util.options import flags
from engine.util.words import pluralise
from workbench.jobs.capacity import lacks_cores, lacks_gpu
from workbench.jobs.job import Job, Request, new_id
from workbench.store.graph_at_hand import graph_arguments
from workbench.store.library import Entry
from workbench.store.own_strategies import job_argument
from workbench.widgets import url
from workbench.widgets.job_status import launch, stop_following, why_busy
from workbench.widgets.markup import escape, file_stem

# `capture` evaluates nothing; it chooses its own short stretch; and NVTX ranges do not fire on replay.
_NOT_REPEATED = (*EVALUATION_OPTIONS, "steps", "replay")


def capture_form(entry: Entry, profile: Profile) -> None:
    st.markdown("**Live capture**")
    st.caption(
        "Trains one run again under NVIDIA's profiler, Nsight Systems, to show each kernel under its stage."
    )
    runs = {run.label: run for run in profile.runs}
    fastest = max(profile.runs, key=lambda run: (run.exact, run.speedup)).label
    run = runs[st.selectbox("Run to capture", list(runs), **url.one_of("captured", runs, fastest))]
    try:
        arguments, reason = capture_arguments(entry, profile, run), None
    except (InputError, SetupError) as error:
        arguments, reason = [], escape(str(error))
    reason = why_busy() or reason
    if st.button(
        "Capture", key="capture", icon=":material/radio_button_checked:", disabled=reason is not None
    ):
        job_id = new_id()
        command = [*arguments, *flags({"out": home("captures") / f"{job_id}.nsys-rep", "json": True})]
        launch(
            job_id,
            Request(kind="capture", title=f"capture of {run.label} in {entry.name}", commands=[command]),
        )
    if reason is not None:
        st.caption(reason)


def capture_arguments(entry: Entry, profile: Profile, run: Run) -> list[str]:
    """Built from the run's configuration. The profile's `command` is only ever shown: it may be anyone's."""
    if nsight.find_nsys() is None:
        raise SetupError(nsight.not_found("nsys", nsight.NSYS_SETTING))
    if run.config.model not in (*EVENT_MODELS, *SNAPSHOT_MODELS):
        raise SetupError("This run's model is code that the result names. If you trust it, use dgnn capture.")
    if lacks_gpu(run.config):
        raise SetupError(
            "This run needs an NVIDIA GPU, and none was found. Press Run, and capture a CPU run."
        )
    if lacks_cores(run.config.workers):
        cores = pluralise(machine.usable_cores(), "core")
        raise SetupError(f"This run has {run.config.workers} workers, too many for {cores}.")
    options = {
        name: value
        for name, value in dataclasses.asdict(run.config).items()
        if name not in _NOT_REPEATED and applies(name, run.config.model)
    }
    options["strategy"] = job_argument(run.config.strategy)
    return ["capture", *graph_arguments(entry, profile, run), *flags(options)]


def show_capture(job: Job) -> None:
    """A finished capture: its file, and whatever `dgnn capture` had to say of it."""
    file = Path(job.result["path"])
    with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
        with st.container(gap="xxsmall"):
            st.markdown(f"**Finished the {escape(job.request.title)}.**")
            for note in job.result["notes"]:
                st.caption(escape(note))
        label, icon = file.suffix.removeprefix("."), ":material/download:"
        st.download_button(
            label,
            file.read_bytes,
            file_stem(job.request.title) + file.suffix,
            key="download-capture",
            on_click="ignore",
            type="primary",
            icon=icon,
        )
        st.button("Dismiss", key="dismiss", on_click=stop_following)
