"""Ties widgets to a graph's saved reading options, so that every page and tab reads it the same way."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from workbench.store.readings import change_reading, load_reading
from workbench.widgets.url import set_widget


def showing(name: str, value: Any, change: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments that make a widget show a value, and pass on the user's change to it.

    A value that another widget has changed gets a new key. A quick next click would otherwise bring back
    the browser's old value, as if the user had entered it.
    """
    state = st.session_state
    keys = state.setdefault("reading-keys", {})
    if state.get(keys.setdefault(name, name), value) != value:
        keys[name] = f"{name}--{uuid.uuid4().hex}"
    set_widget(key := keys[name], value)
    return {"key": key, "on_change": lambda: change(state[key])}


def bind(graph: str, option: str, blank: Any = None, name: str | None = None) -> dict[str, Any]:
    """Likewise, of one option. `blank` shows that it is not given."""
    return showing(name or option, load_reading(graph).get(option, blank), partial(choose, graph, option))


def choose(graph: str, option: str, value: Any) -> None:
    """An empty field leaves it to the reader."""
    change_reading(graph, {option: (value.strip() or None) if isinstance(value, str) else value})
