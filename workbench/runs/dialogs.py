"""What can be done to one saved result: repeat it, rename it, or delete it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from engine.errors import DgnnError
from engine.profile.profile import Profile
from workbench.runs import selection, store
from workbench.store.commands import result_command, run_command
from workbench.store.library import Entry
from workbench.widgets.command import show_command
from workbench.widgets.markup import escape


@contextmanager
def _explaining() -> Iterator[None]:
    """A dialog reruns alone, outside the app's own handler of errors."""
    try:
        yield
    except DgnnError as error:
        st.error(escape(str(error)))


@st.dialog("The command that repeats it", width="medium")
def repeat(entry: Entry[Any]) -> None:
    with _explaining():
        profile = entry.load()
        st.markdown(f"**{escape(entry.name)}** was made by:")
        with st.container(key="commands"):
            show_command(result_command(entry, profile))
            if isinstance(profile, Profile):
                runs = {run.label: run for run in profile.runs}
                label = st.selectbox("One of its runs alone", list(runs), key=f"repeated-{entry.key}")
                show_command(run_command(entry, profile, runs[label]))
        st.caption("Click a command to select it. Add `--out FILE.dgnn` to keep what it measures.")
        if entry.origin in ("copied", "uploaded"):
            st.caption("The command is whatever the file says. Read it before you run it.")


@st.dialog("Rename this result")
def rename(entry: Entry[Any]) -> None:
    with st.form(f"naming-{entry.key}", border=False):
        name = st.text_input("Name", entry.name, max_chars=store.NAME_LIMIT, key=f"name-{entry.key}")
        st.caption("It names the result on every page, and its downloads. Empty it for the automatic name.")
        if st.form_submit_button("Save", key="save", type="primary"):
            with _explaining():
                if name != entry.name:  # an automatic name stays automatic
                    store.rename(entry, name)
                st.rerun()


@st.dialog("Delete this result?")
def delete(entry: Entry[Any]) -> None:
    also = ", and its job's log" * (entry.origin == "measured")
    st.markdown(f"This deletes **{escape(entry.name)}**{also}. It cannot be undone.")
    st.caption(escape(str(entry.path)))
    with st.container(horizontal=True):
        confirmed = st.button("Delete for good", key=f"confirm-{entry.key}", type="primary")
        if st.button("Keep it", key="keep"):
            st.rerun()
    if confirmed:
        with _explaining():
            store.delete(entry)
            selection.unselect(entry.key)
            st.rerun()
