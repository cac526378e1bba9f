"""The Graphs page: how a graph is read, and what it is like, before any training."""

from pathlib import Path

import streamlit as st

from engine.errors import InputError
from engine.graphs.datasets.catalogue import PublicGraph, public_graph
from engine.graphs.events import EventGraph
from engine.graphs.load import Graph
from engine.graphs.questions import AmbiguityError
from engine.graphs.static import StaticGraph
from workbench.graph_picker import OWN_FILE, OneGraph, pick_graph, public
from workbench.graph_picker.chosen import file_of, own_path
from workbench.graph_picker.preview import read_sample
from workbench.graph_picker.questions import ask, can_ask, is_answered
from workbench.graph_picker.wording import in_short, with_fields
from workbench.graphs.cache import read_file
from workbench.graphs.views import show_events, show_snapshots, show_static
from workbench.widgets.markup import code, escape


def graphs_page() -> None:
    with st.sidebar:
        chosen = pick_graph()
    title, onward = st.columns([3, 2], vertical_alignment="center")
    title.title("Look at a graph", anchor=False)
    graph = _read(chosen)
    if graph is None:
        return
    with onward, st.container(horizontal=True, horizontal_alignment="right"):
        _link_onward(chosen, graph)
    if isinstance(graph, EventGraph):
        show_events(graph)
    elif isinstance(graph, StaticGraph):
        show_static(graph)
    else:
        show_snapshots(graph)


def _read(chosen: OneGraph) -> Graph | None:
    """Shows what was decided; or else what is missing or in doubt, and the means to settle it."""
    if chosen.is_sample:
        _how_it_was_read(graph := read_sample(chosen.name))
        return graph
    if (published := public_graph(chosen.name)) and not published.is_cached():
        _offer(published)
    elif chosen.name == OWN_FILE and not own_path():
        st.info(
            "Give the path to your file in the sidebar, or upload it there: a table of two nodes and a time, "
            "as text or Parquet, plain, gzipped or zipped. Snapshots and static graphs open too. Nothing is "
            "trained."
        )
    else:
        try:
            file = file_of(chosen.name)
        except InputError as error:
            st.error(escape(str(error)))
        else:
            return _read_file(chosen, file)
    return None


def _read_file(chosen: OneGraph, file: Path) -> Graph | None:
    graph = refusal = None
    with st.container(gap="xsmall"):
        try:
            _how_it_was_read(graph := read_file(chosen, file))
        except InputError as error:
            refusal = error
            alert = st.warning if isinstance(error, AmbiguityError) else st.error
            alert(escape(in_short(error, file, "Choose below.")))
    if can_ask(chosen.name, file, refusal):
        # It stays open while the user answers, rather than closing on the answer that is enough.
        unsettled = refusal is not None or is_answered(chosen.name)
        with st.expander("First rows, and which column is which", expanded=unsettled):
            ask(chosen.name, file, refusal)
    return graph


def _offer(graph: PublicGraph) -> None:
    with st.container(border=True):
        st.markdown(f"**{escape(graph.name)}** is not on this machine yet.")
        public.download_button(graph, primary=True)
        st.caption(
            f"It comes from {code(graph.address())}, and is checked against its known counts. Without a "
            f"network, get that file some other way and put it at {code(str(graph.path()))}."
        )


def _link_onward(chosen: OneGraph, graph: Graph) -> None:
    """A page is found by its path, so these stand for those in app.py."""
    if isinstance(graph, StaticGraph):
        page = st.Page(lambda: None, url_path="kernels", title="Time attention on the Kernels page")
    else:
        page = st.Page(lambda: None, url_path="compare", default=True, title="Compare strategies on it")
    st.page_link(page, icon=":material/arrow_forward:", query_params={"graph": chosen.name})


def _how_it_was_read(graph: Graph) -> None:
    kind = {EventGraph: "timed events", StaticGraph: "a static graph"}.get(type(graph), "snapshots")
    with st.container(gap="xxsmall"):
        st.markdown(f"**{escape(graph.name)}**, read as {kind}")
        if graph.notes:
            st.caption(escape(" ".join(map(with_fields, graph.notes))))
    for warning in graph.warnings:
        st.warning(escape(with_fields(warning)))
