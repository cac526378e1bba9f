"""A public graph's credit and size, and the one button that downloads it."""

import streamlit as st

from engine.graphs.datasets.catalogue import PublicGraph
from workbench.jobs.job import Request, new_id
from workbench.widgets.job_status import launch, why_busy
from workbench.widgets.markup import code, escape


def summary(graph: PublicGraph) -> str:
    size = f"{graph.events:,} events, {graph.nodes:,} nodes"
    return f"{graph.description}. {size}. Credit: {graph.credit}."


def download_button(graph: PublicGraph, primary: bool = False) -> None:
    """A job, so that it has progress and Cancel, outlives the page, and never runs beside a timed pass."""
    if graph.is_cached():
        return
    pressed = st.button(
        f"Download {escape(graph.name)} ({graph.size})",
        key=f"fetch-{graph.name}",
        type="primary" if primary else "secondary",
        icon=":material/download:",
        disabled=why_busy() is not None,
        help=f"From {code(graph.address())}",
    )
    if pressed:
        title = f"the download of {graph.name}"
        commands = [["download", graph.name, "--json"]]
        launch(new_id(), Request(kind="download", title=title, commands=commands))
