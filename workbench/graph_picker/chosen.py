"""The user's file and how to read each graph. The session holds one copy, so that all pages agree."""

import os
from pathlib import Path
from typing import Any

import streamlit as st

from engine.errors import InputError
from engine.graphs.datasets.catalogue import public_graph

GENERATED, OWN_FILE = "generated graph", "your own file"
FEATURE_FILES = ("edge_features", "node_features")
FEATURE_OPTIONS = ("features", "random_edge_features", *FEATURE_FILES)


def chosen(graph: str) -> dict[str, Any]:
    """A graph's reading options, by the names of `ReadOptions`. Changing the result changes them."""
    return st.session_state.setdefault("reading-of", {}).setdefault(graph, {})


def bind(graph: str, option: str, blank: Any = None, key: str | None = None) -> dict[str, Any]:
    """The arguments that make a widget show and change one option. `blank` shows that it is not given."""
    key = key or option
    st.session_state[key] = chosen(graph).get(option, blank)
    return {"key": key, "on_change": lambda: choose(graph, option, st.session_state[key])}


def choose(graph: str, option: str, value: Any) -> None:
    """An empty field leaves it to the reader."""
    value = value.strip() if isinstance(value, str) else value
    if value is None or value == "":
        chosen(graph).pop(option, None)
    else:
        chosen(graph)[option] = value


def reading_of(graph: str, with_features: bool = True) -> dict[str, Any]:
    """As `load_graph` and `dgnn` take them. Paths are made whole, since a job runs in another folder."""
    return {
        option: _absolute(value) if option in FEATURE_FILES else value
        for option, value in chosen(graph).items()
        if with_features or option not in FEATURE_OPTIONS
    }


def own_path() -> str:
    return st.session_state.get("own-path", "")


def set_own_path(text: str) -> None:
    """What was chosen for one file would misread another."""
    if text.strip() != own_path() and own_path():
        chosen(OWN_FILE).clear()
    st.session_state["own-path"] = text.strip()


def file_of(graph: str) -> Path:
    """The user's file or folder, or a public graph's download."""
    if public := public_graph(graph):
        if not public.is_cached():
            raise InputError(f"Download {public.name} first.")
        return public.path()
    if not own_path():
        raise InputError("Give the path to your file, or upload it.")
    file = _absolute(own_path())
    if not (os.path.isfile(file) or os.path.isdir(file)):  # noqa: PTH112, PTH113 (these never raise)
        raise InputError(f"There is no file at {file}.")
    return Path(file)


def _absolute(text: str) -> str:
    # Unlike `Path`'s, these calls do not raise on an unknown user or an impossible name.
    return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111
