"""The comparison that completes a waterfall: its command, and a button that runs it."""

import streamlit as st

from engine.analysis.compare.waterfall import measuring_options
from engine.config import is_own_model
from engine.errors import SetupError
from engine.profile.profile import Profile
from engine.profile.run import Run
from engine.util.options import flags
from workbench.jobs.capacity import lacks_cores, lacks_gpu
from workbench.jobs.job import Request, new_id
from workbench.store.commands import variant_command
from workbench.store.graph_at_hand import graph_arguments
from workbench.store.library import Entry, profile_path
from workbench.widgets.command import show_command
from workbench.widgets.job_status import launch, why_busy
from workbench.widgets.markup import escape


def measure_steps(entry: Entry, profile: Profile, runs: list[Run]) -> None:
    run, options = runs[0], flags(measuring_options(runs))
    reason = _why_not_here(run)
    try:
        graph = graph_arguments(entry, profile, run)
    except SetupError:
        graph = []
        reason = (
            reason or f"The graph {run.graph.name} is not at hand. Run the command below where its file is."
        )
    if st.button("Measure every technique", key="measure-steps", disabled=reason is not None):
        job_id = new_id()
        command = ["compare", *graph, *options, *flags({"out": profile_path(job_id), "json": True})]
        title = f"a comparison of techniques for {run.config.model} on {run.graph.name}"
        launch(job_id, Request(kind="compare", title=title, commands=[command], graphs=[graph]))
    if reason is not None:
        st.caption(escape(reason))
    with st.expander("The command for that"), st.container(key="steps-command"):
        show_command(variant_command(entry, profile, run, measuring_options(runs) | {"out": "steps.dgnn"}))


def _why_not_here(run: Run) -> str | None:
    config = run.config
    if is_own_model(config.model):
        return "The model is custom code, which the app does not run. If you trust it, use the command below."
    if lacks_gpu(config):
        return "These runs need an NVIDIA GPU, and none was found."
    if lacks_cores(config.workers):
        return f"This machine has too few cores for {config.workers} workers."
    return why_busy()
