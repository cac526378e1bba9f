"""The Runs page: every saved profile, and runs of several side by side."""

import streamlit as st

from engine.errors import InputError
from workbench.runs import selection, store
from workbench.runs.comparison import comparison
from workbench.runs.listing import show_listing
from workbench.store.library import all_entries
from workbench.widgets.markup import escape


def runs_page() -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.title("Saved runs", anchor=False)
        _upload()
    for kept, message in st.session_state.pop("upload-results", []):
        (st.success if kept else st.error)(escape(message))
    known = all_entries()
    runs = selection.offered(known)
    selection.drop_missing(runs)
    profiles, across = st.tabs(
        ["Profiles", "Side by side"], key="view", on_change="rerun", bind="query-params"
    )
    # Drawn even when hidden, so that the search stays in the URL.
    with profiles:
        show_listing(known)
    if across.open:
        with across:
            comparison(known, runs)


def _upload() -> None:
    # A new key empties the uploader, so that no file is added twice.
    turn = st.session_state.setdefault("uploads", 0)
    with st.popover("Upload", icon=":material/upload:", key=f"uploading-{turn}"):
        st.file_uploader(
            "Profiles (.dgnn). For an Nsight trace, use the Traces page.",
            accept_multiple_files=True,
            key=f"upload-{turn}",
            on_change=_keep,
            args=[f"upload-{turn}"],
        )


def _keep(key: str) -> None:
    results = []
    for file in st.session_state[key]:
        try:
            results.append((True, f"Added “{store.add(file.name, file.getvalue()).name}”."))
        except InputError as error:
            results.append((False, str(error)))
    st.session_state["upload-results"] = results
    st.session_state["uploads"] += 1
