"""A button that takes files, and what it says when they are refused."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from engine.errors import InputError
from workbench.store.uploads import Upload
from workbench.widgets import url
from workbench.widgets.markup import escape


def uploader(label: str, of: str, keep: Callable[[list[Upload]], None], several: bool) -> None:
    # A new key empties the box, which frees its memory and lets the next upload replace this one.
    uploaded = st.session_state.get(f"{of}-uploaded", 0)
    key = f"uploader-{of}-{uploaded}"

    def take() -> None:
        if sent := st.session_state[key]:
            st.session_state[f"{of}-uploaded"] = uploaded + 1
            with noting_refusal(of):
                keep([Upload(file.name, file.getvalue()) for file in (sent if several else [sent])])

    st.file_uploader(
        label,
        accept_multiple_files=several,
        key=key,
        on_change=url.of_this_page(take),
        label_visibility="collapsed",
    )


@contextmanager
def noting_refusal(of: str) -> Iterator[None]:
    """What a callback draws would land at the top of the page, far from its button."""
    try:
        yield
    except InputError as error:
        st.session_state[f"refusal-of-{of}"] = str(error)


def show_refusal(of: str) -> None:
    if refusal := st.session_state.pop(f"refusal-of-{of}", None):
        st.error(escape(refusal))
