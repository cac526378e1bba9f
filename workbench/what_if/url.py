"""Widgets whose value the URL holds, so that a reload or a bookmark asks the same question."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import streamlit as st

from workbench.widgets.markup import escape


def one_of(name: str, offered: Collection[str], default: str) -> dict[str, Any]:
    """The settings of a widget that picks one of `offered`."""
    given = st.query_params.get(name)
    return bind(name, given if given in offered else _reset(name, default))


def number(name: str, kind: type, limits: tuple[float, float], default: float | None) -> dict[str, Any]:
    """The settings of a number's widget."""
    low, high = map(kind, limits)
    value = None
    with suppress(ValueError):
        value = kind(st.query_params.get(name, ""))
    if value is None or not low <= value <= high:
        value = _reset(name, default)
    return {"min_value": low, "max_value": high, **bind(name, value)}


def bind(name: str, value: object) -> dict[str, Any]:
    key = f"what-if-{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: put(name, st.session_state[key])}


def put(name: str, value: object) -> None:
    if value is None:
        st.query_params.pop(name, None)
    else:
        st.query_params[name] = str(value)


def _reset(name: str, default: Any) -> Any:
    if (given := st.query_params.pop(name, None)) is not None:
        st.toast(f"The choice {escape(f'{name}={given[:60]}')} is not on offer here, so it is reset.")
    return default
