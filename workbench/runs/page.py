"""The Runs page: every saved result, and runs of several side by side."""

import streamlit as st

from engine.errors import InputError
from workbench.runs import store
from workbench.runs.comparison import comparison
from workbench.runs.listing import show_listing
from workbench.store.library import all_entries
from workbench.widgets import url
from workbench.widgets.markup import escape

VIEWS = ("Results", "Side by side")


def runs_page() -> None:
    with st.container(key="runs-views"):
        results, across = st.tabs(VIEWS, **url.one_of("view", VIEWS, VIEWS[0]))
        _upload()
    with across if across.open else results:
        for kept, message in st.session_state.pop("upload-results", []):
            (st.success if kept else st.error)(escape(message))
        (comparison if across.open else show_listing)(all_entries())


def _upload() -> None:
    # A new key empties the uploader, so that no file is added twice.
    turn = st.session_state.setdefault("uploads", 0)
    with st.popover(
        "Upload a profile file", icon=":material/upload:", type="tertiary", key=f"uploading-{turn}"
    ):
        st.file_uploader(
            "Results in .dgnn files. For a profiler's own files, use the Traces page.",
            accept_multiple_files=True,
            key=f"upload-{turn}",
            on_change=_keep,
            args=[f"upload-{turn}"],
        )


def _keep(key: str) -> None:
    results = []
    for file in st.session_state[key]:
        try:
            entry = store.add(file.name, file.getvalue())
            results.append((True, f"Added {file.name} as “{entry.name}”."))
        except InputError as error:
            results.append((False, str(error)))
    st.session_state["upload-results"] = results
    st.session_state["uploads"] += 1
