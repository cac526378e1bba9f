"""The sidebar: a graph, a layer's shape, and Run."""

import dataclasses
from typing import Any

import streamlit as st

from engine.analysis.compare.repeat import split_command
from engine.errors import InputError
from engine.profile.kernel_config import DEFAULT_REPEATS, TOLERANCES, KernelConfig
from engine.profile.kernel_profile import KernelProfile
from engine.strategies.schedules import SCORES
from engine.util.options import flags
from workbench.graph_picker import GraphsForm, pick_kernel_graph
from workbench.jobs.job import Request, new_id
from workbench.store.library import Entry, profile_path
from workbench.widgets import place, url
from workbench.widgets.fields import check_numbers, device_field, field_of, number_field
from workbench.widgets.job_status import launch, refuse_run, run_button
from workbench.widgets.markup import escape


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    top = st.container(key="run-panel", gap="xsmall")
    opened = place.open_result(KernelProfile)
    graph, start = pick_kernel_graph(opened), _read_settings(opened)
    options = _layer(start) | _method(start)
    with top:
        _run_panel(graph, options)


def _read_settings(entry: Entry[KernelProfile] | None) -> KernelConfig:
    """The open result's. What its command left to the machine is left to it again."""
    if entry is None or (entry.origin == "recorded" and entry.key not in url.get_all(place.PROFILE)):
        return KernelConfig()
    try:
        profile = entry.load()
    except InputError:
        return KernelConfig()
    given = {word.partition("=")[0] for word in split_command(profile.command)}
    unset: dict[str, Any] = {name: None for name in ("repeats", "threads") if f"--{name}" not in given}
    return dataclasses.replace(profile.config, **unset)


def _layer(start: KernelConfig) -> dict[str, Any]:
    both_ways = field_of(KernelConfig, "undirected").metadata["help"]
    undirected = st.checkbox("Undirected", help=both_ways, **url.flag("undirected", start.undirected))
    options: dict[str, Any] = {"undirected": undirected or None}
    with st.container(gap="xxsmall"):
        options["model"] = _one_of("model", "Attention layer", list(SCORES), start.model)
        st.caption(f"{escape(SCORES[options['model']])}.")
    left, right = st.columns(2, gap="xsmall")
    with left:
        options["heads"] = number_field(KernelConfig, "heads", "Heads", value=start.heads, help=None)
    with right:
        shape = {"value": start.width, "step": 16, "help": None}
        options["width"] = number_field(KernelConfig, "width", "Width of a head", **shape)
    options["dtype"] = _one_of("dtype", "Dtype", list(TOLERANCES), start.dtype)
    return options


def _method(start: KernelConfig) -> dict[str, Any]:
    device = device_field("cpu" if start.device == "cpu" else "cuda")
    options: dict[str, Any] = {"device": device}
    unset = {"repeats": str(DEFAULT_REPEATS[device]), "threads": "all"}
    for column, (name, placeholder) in zip(st.columns(2, gap="xsmall"), unset.items(), strict=True):
        with column:
            held = {"value": getattr(start, name), "placeholder": placeholder}
            options[name] = number_field(KernelConfig, name, name.capitalize(), **held)
    return options | {"seed": start.seed or None}


def _one_of(name: str, label: str, values: list[str], default: str) -> str:
    return st.segmented_control(label, values, required=True, **url.one_of(name, values, default)) or default


def _run_panel(form: GraphsForm, options: dict[str, Any]) -> None:
    try:
        check_numbers(KernelConfig, options)
        (graph,) = form.choices()
    except InputError as error:
        refuse_run(error)
        return

    doing = "Times every schedule as **a new result**, with the settings below."
    if options["device"] == "cpu":
        doing = "Times our attention layer as **a new result**, with the settings below."
    if run_button(doing):
        job_id = new_id()
        settings = flags({**form.reading, **options, "out": profile_path(job_id), "json": True})
        title = f"a comparison of schedules for {options['model']} on {graph.name}"
        launch(job_id, Request(kind="kernels", title=title, commands=[["kernels", graph.source, *settings]]))
