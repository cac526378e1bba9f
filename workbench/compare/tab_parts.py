"""What each of the later tabs is made of: an opening sentence, a choice of run, and a fold for the method."""

from collections.abc import Iterable

import streamlit as st

from engine.profile.run import Run
from workbench.widgets import url


def lead(markdown: str) -> None:
    """One plain sentence of what the tab shows or concludes."""
    st.markdown(f"**{markdown}**")


def fold_method(notes: Iterable[str]) -> None:
    """Each is a paragraph of Markdown."""
    with st.expander("Method and caveats"):
        for note in notes:
            st.markdown(note)


def pick_run(label: str, name: str, runs: Iterable[Run], default: Run) -> Run:
    """`name` is its key in the URL. A default that is not among the runs gives way to the first."""
    offered = {run.label: run for run in runs}
    first = default.label if default.label in offered else next(iter(offered))
    return offered[st.selectbox(label, list(offered), width=440, **url.one_of(name, offered, first))]
