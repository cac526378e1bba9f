"""Adds to the user's graphs, by upload or by path, and lists them to be picked or deleted."""

from collections.abc import Callable

import streamlit as st

from engine.util.words import byte_size, pluralise
from workbench.graph_picker.how_read import summarise
from workbench.graph_picker.preview import release_graphs
from workbench.graph_picker.sources import Source, list_sources
from workbench.graph_picker.uploader import noting_refusal, show_refusal, uploader
from workbench.store import own_graphs as store
from workbench.store.uploads import Upload
from workbench.widgets import url
from workbench.widgets.markup import code, escape

GRAPH = "graph"
"""The name in the URL."""
ADDED = "added-graph"
"""In the session, until the picker has looked whether the reader has a question about it."""
UPLOAD_HELP = (
    "**Upload** takes a table of two nodes and a time, as text or Parquet, plain, gzipped or zipped; or "
    "snapshots, or a static graph. Several files at once are the parts of one graph. A .npy or .pt file "
    'holds edge features, or node features if its name has "node" in it. Give a large file by its path, '
    "under **Your graphs**. Signals and a label are chosen afterwards, under **Columns and reading**."
)
_PATH_HELP = "A file, or a folder of parts, on the machine that runs the app. It is read where it lies."
_DELETING, _SPARE = "deleting-graph", "spare"

Use = Callable[[str], None]
"""Makes the graph of that id the chosen one."""


def upload_button(use: Use, features_for: str | None) -> None:
    def keep(files: list[Upload]) -> None:
        st.session_state[ADDED] = store.add_uploads(files, features_for)
        use(st.session_state[ADDED])

    uploader("Upload a graph", "graph", keep, several=True)


def list_own_graphs(use: Use, chosen: list[str]) -> None:
    """`chosen` are the ids of the graphs that the page has picked."""
    graphs = store.own_graphs()
    for source in list_sources().values():
        if source.id in graphs:
            _show_graph(source, graphs[source.id], use, source.id in chosen)
    if not graphs:
        st.caption("None yet. Whatever you upload is listed here, and kept until you delete it.")
    _show_spare_features()

    def add() -> None:
        if st.session_state["path"].strip():
            with noting_refusal("path"):
                st.session_state[ADDED] = store.add_path(st.session_state["path"])
                st.session_state["path"] = ""
                use(st.session_state[ADDED])

    st.text_input(
        "Add a file by its path",
        key="path",
        on_change=url.of_this_page(add),
        placeholder="~/data/events.csv",
        help=_PATH_HELP,
    )
    show_refusal("path")


def _show_graph(source: Source, graph: store.OwnGraph, use: Use, is_chosen: bool) -> None:
    def delete() -> None:
        store.delete_graph(graph)
        url.put(**{GRAPH: [each for each in url.get_all(GRAPH) if each.partition(".")[0] != graph.id]})

    with st.container(border=True, gap="xxsmall"):
        st.markdown(f"**{escape(source.name)}**" + " :blue-badge[Chosen]" * is_chosen)
        place = "" if graph.is_upload else code(source.argument)
        st.caption("  \n".join(filter(None, [escape(source.about), place, escape(summarise(source))])))
        loss = "Our copy is removed" if graph.is_upload else "Your file stays, but it leaves this list"
        if not _confirm(graph.id, f"{loss}, with your corrections. Its results stay.", delete):
            with st.container(horizontal=True, gap="xsmall"):
                st.button("Use", key=f"use-{graph.id}", on_click=use, args=[graph.id], disabled=is_chosen)
                _delete_button(graph.id)


def _show_spare_features() -> None:
    if not (files := store.spare_features()):
        return
    with st.container(border=True, gap="xxsmall"):
        st.markdown(f"**{pluralise(len(files), 'file')} of features or signals that no graph uses**")
        st.caption(escape(", ".join(f"{file.name} ({byte_size(file.stat().st_size)})" for file in files)))
        if not _confirm(_SPARE, "Our copies are removed.", store.delete_spare_features):
            _delete_button(_SPARE)


def _delete_button(name: str) -> None:
    st.button("Delete", key=f"delete-{name}", on_click=st.session_state.update, args=[{_DELETING: name}])


def _confirm(name: str, consequence: str, delete: Callable[[], None]) -> bool:
    """Whether the user is being asked. It is done in place, since a dialog cannot open another."""
    show_refusal(name)
    if st.session_state.get(_DELETING) != name:
        return False

    def answer(confirmed: bool) -> None:
        st.session_state.pop(_DELETING, None)
        if confirmed:
            release_graphs()
            with noting_refusal(name):
                delete()

    st.warning(f"**Delete for good?** {consequence}")
    with st.container(horizontal=True, gap="xsmall"):
        st.button("Delete", key="confirm-delete", type="primary", on_click=answer, args=[True])
        st.button("Keep", key="keep-graph", on_click=answer, args=[False])
    return True
