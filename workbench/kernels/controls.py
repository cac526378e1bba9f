"""The sidebar: a graph, a layer's shape, and Run."""

from typing import Any

import streamlit as st

from engine.config import flags
from engine.errors import InputError
from engine.graphs.options import ReadOptions
from engine.graphs.shapes import static_samples
from engine.strategies.schedules import SCORES
from engine.trace.kernel_config import DEFAULT_REPEATS, TOLERANCES, KernelConfig
from workbench.fields import device_field, field_of, number_field
from workbench.graph_picker import OWN_FILE, bipartite_field, existing_file, reading_text
from workbench.job_status import launch, refuse_run, run_button
from workbench.jobs import Request, new_id
from workbench.library import profile_path
from workbench.markup import escape


@st.fragment
def controls() -> None:
    """A fragment, so that changing a control redraws no chart."""
    top = st.container(key="run-panel", gap="xsmall")
    graph, path, reading = _graph()
    options = _layer()
    options["device"] = device = device_field()
    default = str(DEFAULT_REPEATS[device])
    options["repeats"] = number_field(KernelConfig, "repeats", "Repeats", placeholder=default, key="passes")
    with top:
        _run_panel(graph, path, reading, options)


def _graph() -> tuple[str, str, dict[str, Any]]:
    """The choice, the path of the user's own file, and the options for reading it."""
    known = static_samples()
    name = st.selectbox("Graph", [*known, OWN_FILE], key="graph")
    if name != OWN_FILE:
        sample = known[name]
        st.caption(f"{escape(sample.description)}. {sample.nodes:,} nodes, {sample.edges:,} edges.")
        return name, "", {}
    path = st.text_input(
        "Path to your file",
        key="graph-path",
        placeholder="~/data/edges.csv",
        help="An edge list, a Matrix Market file, a sparse .npz or a TU folder, on this machine.",
    )
    with st.expander("Reading options"):
        reading = {
            "columns": reading_text("columns", "Columns", "src=from,dst=to"),
            "rows": number_field(ReadOptions, "rows", "Rows", placeholder="all"),
            "bipartite": bipartite_field(),
        }
    return name, path, reading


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


def _run_panel(graph: str, path: str, reading: dict[str, Any], options: dict[str, Any]) -> None:
    source = name = graph
    try:
        if graph == OWN_FILE:
            file = existing_file(path, or_folder=True)
            source, name = str(file), file.name
            ReadOptions.of(reading)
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
