"""The sidebar: a graph, a layer's shape, and Run."""

from typing import Any

import streamlit as st

from engine.errors import InputError
from engine.profile.kernel_config import DEFAULT_REPEATS, TOLERANCES, KernelConfig
from engine.profile.kernel_profile import KernelProfile
from engine.strategies.schedules import SCORES
from engine.util.options import flags
from workbench.graph_picker import GraphsForm, pick_kernel_graph
from workbench.jobs.job import Request, new_id
from workbench.store.library import profile_path
from workbench.widgets import place
from workbench.widgets.fields import device_field, field_of, number_field
from workbench.widgets.job_status import launch, refuse_run, run_button
from workbench.widgets.markup import escape


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    top = st.container(key="run-panel", gap="xsmall")
    graph = pick_kernel_graph(place.open_result(KernelProfile))
    options = _layer()
    options["device"] = device = device_field()
    default = str(DEFAULT_REPEATS[device])
    options["repeats"] = number_field(KernelConfig, "repeats", "Repeats", placeholder=default, key="passes")
    with top:
        _run_panel(graph, options)


def _layer() -> dict[str, Any]:
    both_ways = field_of(KernelConfig, "undirected").metadata["help"]
    options: dict[str, Any] = {
        "undirected": st.checkbox("Undirected", key="undirected", help=both_ways) or None
    }
    with st.container(gap="xxsmall"):
        options["model"] = _one_of("model", "Model", list(SCORES))
        st.caption(escape(SCORES[options["model"]]))
    left, right = st.columns(2, gap="xsmall")
    with left:
        options["heads"] = number_field(KernelConfig, "heads", "Heads", help=None)
    with right:
        options["width"] = number_field(KernelConfig, "width", "Width of a head", step=16, help=None)
    options["dtype"] = _one_of("dtype", "Dtype", list(TOLERANCES))
    return options


def _one_of(name: str, label: str, values: list[str]) -> str:
    default = str(field_of(KernelConfig, name).default)
    return st.segmented_control(label, values, default=default, required=True, key=name) or default


def _run_panel(form: GraphsForm, options: dict[str, Any]) -> None:
    try:
        (graph,) = form.choices()
    except InputError as error:
        refuse_run(error)
        return

    doing = "Checks and times every schedule."
    if options["device"] == "cpu":
        doing = "Checks and times the CPU kernel and the reference. The other schedules need a GPU."
    if run_button(doing):
        job_id = new_id()
        settings = flags({**form.reading, **options, "out": profile_path(job_id), "json": True})
        title = "{model} {heads}×{width} {dtype}".format(**options) + f" on {graph.name}"
        launch(job_id, Request(kind="kernels", title=title, commands=[["kernels", graph.source, *settings]]))
