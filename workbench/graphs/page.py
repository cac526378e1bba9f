"""The Graphs page: what a graph is like before any training, and how it is read."""

from typing import Any

import streamlit as st

from engine.errors import InputError
from engine.graphs.datasets.catalogue import PublicGraph
from engine.graphs.events import EventGraph
from engine.graphs.load import Graph
from engine.graphs.questions import AmbiguityError
from engine.graphs.static import StaticGraph
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import Profile
from engine.util.words import pluralise
from workbench.graph_picker import public
from workbench.graph_picker.picker import pick_graph_to_look_at, reading_button
from workbench.graph_picker.preview import read_whole
from workbench.graph_picker.sources import Source
from workbench.graph_picker.wording import READING_BUTTON, in_short, with_fields
from workbench.graphs.verdicts import introduce
from workbench.graphs.views import show_events, show_snapshots, show_static
from workbench.store.library import Entry, entries
from workbench.widgets import layout, place, url
from workbench.widgets.charts import name_charts
from workbench.widgets.markup import code, escape


def graphs_page() -> None:
    opened = _find_current_result()
    with st.sidebar:
        source = pick_graph_to_look_at(opened)
    if (graph := _read(source)) is None:
        return
    name_charts(source.name)
    verdict, introduction = st.empty(), introduce(source.name, graph)
    with verdict:
        st.markdown(f"{introduction}.")  # until the rest is counted, which may have to compile
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        _link_onward(source, graph, opened)
        st.space("stretch")
        _fold_remarks(graph)
    if isinstance(graph, EventGraph):
        judgement = show_events(graph)
    elif isinstance(graph, StaticGraph):
        judgement = show_static(graph)
    else:
        judgement = show_snapshots(graph)
    with verdict:
        layout.verdict(f"{introduction}; {judgement}.")


def _find_current_result() -> Entry[Any] | None:
    """Of a comparison and a timing of kernels, the one that was opened last."""
    kernels, named = entries(KernelProfile), url.get_all(place.PROFILE)
    return kernels[named[-1]] if named and named[-1] in kernels else place.open_result(Profile)


def _read(source: Source) -> Graph | None:
    """Or else it shows what is missing or in doubt, and the way to settle it."""
    if (published := source.public) and not published.is_cached():
        _offer(published)
        return None
    try:
        seen = read_whole(source, source.reading)
        error = seen.error and in_short(seen.error, source.find_file(), f"Answer under “{READING_BUTTON}”.")
    except InputError as missing:
        layout.verdict(f"**{escape(source.name)} cannot be opened.**")
        st.error(escape(str(missing)))
        return None
    if error:
        is_question = isinstance(seen.error, AmbiguityError)
        state = "can be read in more than one way" if is_question else "cannot be read as it is set"
        layout.verdict(f"**{escape(source.name)} {state}.**")
        (st.warning if is_question else st.error)(escape(error))
        if not source.as_measured:
            reading_button(source, "settle", primary=True)
    return seen.graph


def _offer(graph: PublicGraph) -> None:
    layout.verdict(f"**{escape(graph.name)} is not on this machine yet.**")
    public.download_button(graph, primary=True)
    st.caption(
        f"It comes from {code(graph.address())}, and is checked against its known counts. Without a "
        f"network, get that file some other way and put it at {code(str(graph.path()))}."
    )


def _link_onward(source: Source, graph: Graph, opened: Entry[Any] | None) -> None:
    is_static = isinstance(graph, StaticGraph)
    # Only a page that has the same result open offers a graph as that result read it.
    same_result = opened is not None and opened.kind is (KernelProfile if is_static else Profile)
    choice: dict[str, Any] = {"graph": source.id if same_result else source.saved_as}
    if source.recipe:
        choice |= source.recipe._asdict()
    page, label = (
        ("kernels", "Time attention on it") if is_static else ("compare", "Compare strategies on it")
    )
    place.link(page, f":blue-badge[Next] :primary[**{label}** :material/arrow_forward:]", **choice)


def _fold_remarks(graph: Graph) -> None:
    count = len(graph.warnings)
    label = "How it was read" + f" :orange-badge[{pluralise(count, 'change')}]" * bool(count)
    with st.popover(label, type="tertiary"), st.container(width=560):
        for warning in graph.warnings:
            st.warning(escape(with_fields(warning)))
        st.markdown(escape(" ".join(map(with_fields, graph.notes))) or "It is generated, and has no file.")
