"""The sidebar: a graph, a layer's shape, and Run."""

from typing import Any

import streamlit as st

from engine.errors import InputError
from engine.graphs.datasets.catalogue import public_graphs
from engine.graphs.datasets.shapes import static_samples
from engine.graphs.load_static import load_static_graph
from engine.graphs.options import ReadOptions
from engine.profile.kernel_config import DEFAULT_REPEATS, TOLERANCES, KernelConfig
from engine.strategies.schedules import SCORES
from engine.util.options import flags
from workbench.graph_picker import OWN_FILE, public
from workbench.graph_picker.chosen import file_of, reading_of
from workbench.graph_picker.own_file import own_file_fields
from workbench.graph_picker.preview import preview_file, show_preview
from workbench.graph_picker.reading import table_fields
from workbench.jobs.job import Request, new_id
from workbench.store.library import profile_path
from workbench.widgets.fields import device_field, field_of, number_field
from workbench.widgets.job_status import launch, refuse_run, run_button
from workbench.widgets.markup import escape


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    top = st.container(key="run-panel", gap="xsmall")
    graph = _graph()
    options = _layer()
    options["device"] = device = device_field()
    default = str(DEFAULT_REPEATS[device])
    options["repeats"] = number_field(KernelConfig, "repeats", "Repeats", placeholder=default, key="passes")
    with top:
        _run_panel(graph, options)


def _graph() -> str:
    known, published, wanted = static_samples(), public_graphs(), public.named_in_url()
    names = [OWN_FILE, *known, *published]
    first = names.index(wanted if wanted in names else next(iter(known)))
    name = st.selectbox("Graph", names, first, format_func=public.label, key="graph")
    if name in known:
        sample = known[name]
        st.caption(f"{escape(sample.description)}. {sample.nodes:,} nodes, {sample.edges:,} edges.")
        return name
    if name in published:
        st.caption(f"{public.summary(published[name])} Each event is an edge.")
        public.download_button(published[name])
    else:
        own_file_fields(path_key="graph-path")
        with st.container(gap="xsmall"):
            show_preview(load_static_graph, with_features=False)
    with st.expander("Reading options"):
        table_fields(name, example="src=from,dst=to")
    return name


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


def _run_panel(graph: str, options: dict[str, Any]) -> None:
    source = name = graph
    reading = reading_of(graph, with_features=False)
    try:
        ReadOptions.of(reading)
        file = None if graph in static_samples() else file_of(graph)
        if file and graph == OWN_FILE:
            source, name = str(file), file.name
            preview_file(file, reading, load_static_graph).check(file)
    except InputError as error:
        refuse_run(error)
        return

    doing = "Checks and times every schedule."
    if options["device"] == "cpu":
        doing = "Checks and times the CPU kernel and the reference. The other schedules need a GPU."
    if run_button(doing):
        job_id = new_id()
        settings = flags({**reading, **options, "out": profile_path(job_id), "json": True})
        title = "{model} {heads}×{width} {dtype}".format(**options) + f" on {name}"
        launch(job_id, Request(kind="kernels", title=title, commands=[["kernels", source, *settings]]))
