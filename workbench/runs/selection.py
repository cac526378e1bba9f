"""The runs that are chosen for comparison. The URL holds them, as `run=KEY:POSITION`."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from engine.profile.profile import Profile
from workbench.runs.store import contents
from workbench.store.library import Entry, titles


def offered(known: Mapping[str, Entry[Any]]) -> dict[str, str]:
    """Every run of every comparison → its label and its profile's title."""
    return {
        token(key, position): f"{label} · {title}"
        for key, title in titles(known).items()
        if known[key].kind is Profile and not isinstance(held := contents(known[key]), str)
        for position, label in enumerate(held.labels)
    }


def token(key: str, position: int) -> str:
    return f"{key}:{position}"


def parts(run: str) -> tuple[str, int]:
    key, _, position = run.rpartition(":")
    return key, int(position)


def selected() -> list[str]:
    return list(dict.fromkeys(st.query_params.get_all("run")))


def select(runs: Sequence[str]) -> None:
    if runs:
        st.query_params["run"] = runs
    else:
        st.query_params.pop("run", None)


def unselect(key: str) -> None:
    select([run for run in selected() if run.rpartition(":")[0] != key])


def drop_missing(runs: Mapping[str, str]) -> None:
    if len(kept := [run for run in selected() if run in runs]) < len(selected()):
        st.warning("Some runs that the URL names no longer exist, and are left out.")
        select(kept)
