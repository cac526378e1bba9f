"""Ties widgets to a graph's saved reading options, so that every page and tab reads it the same way."""

from typing import Any

import streamlit as st

from workbench.store.readings import change_reading, load_reading


def bind(graph: str, option: str, blank: Any = None, key: str | None = None) -> dict[str, Any]:
    """The arguments that make a widget show and change one option. `blank` shows that it is not given."""
    key = key or option
    st.session_state[key] = load_reading(graph).get(option, blank)
    return {"key": key, "on_change": lambda: choose(graph, option, st.session_state[key])}


def choose(graph: str, option: str, value: Any) -> None:
    """An empty field leaves it to the reader."""
    change_reading(graph, {option: (value.strip() or None) if isinstance(value, str) else value})
