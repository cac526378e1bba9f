"""Remembers which of the picker's dialogs is open, so that a rerun of the page does not close it."""

from collections.abc import Callable

import streamlit as st

LIST = "your graphs"
_OPEN = "graph-dialog"


def open_dialog(name: str) -> None:
    """`name` is `LIST`, or the id of a graph whose reading is to be shown."""
    st.session_state[_OPEN] = name


def close_dialog() -> None:
    st.session_state.pop(_OPEN, None)


def is_open(name: str) -> bool:
    return st.session_state.get(_OPEN) == name


def show_dialog(name: str, title: str, draw: Callable[[], None]) -> None:
    def body() -> None:
        if not is_open(name):  # one of its own buttons has closed it
            st.rerun()
        draw()

    if is_open(name):
        st.dialog(title, width="medium" if name == LIST else "large", on_dismiss=close_dialog)(body)()
