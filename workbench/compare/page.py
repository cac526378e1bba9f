"""The Compare page: the answer first, then the evidence, then the files.

All but the first chart's code is imported when it is needed, so that the chart does not wait for it.
"""

from functools import partial

import streamlit as st

from engine.analysis.compare.headline import Headline
from engine.analysis.compare.workers import with_workers
from engine.profile.profile import Profile
from workbench.compare.summary import reasons, summarise
from workbench.compare.timelines import timelines
from workbench.store.library import Entry
from workbench.widgets import layout, place

_TIMELINES = "Timelines"
_LATER_TABS = ("Explain", "Speedups", "Sweeps", "Workers", "Redundancy", "Exactness", "Details", "Downloads")


def compare_page() -> None:
    try:
        _results()
    finally:  # last, so that the browser draws the answer first; and even if the profile is unreadable
        from workbench.compare.controls import controls

        with st.sidebar:
            controls()


def _results() -> None:
    entry = place.open_result(Profile)
    if entry is None:
        st.info("There is no result yet. Press Run to measure one.")
        return
    profile = entry.load()
    answer = summarise(entry, profile)
    names = [_TIMELINES, *(name for name in _LATER_TABS if name != "Workers" or with_workers(profile.runs))]
    layout.tabs({name: partial(_open_tab, name, entry, profile, answer) for name in names})


def _open_tab(name: str, entry: Entry, profile: Profile, answer: Headline) -> None:
    if name == _TIMELINES:
        timelines(profile, answer)
        reasons(profile, answer)
    else:
        from workbench.compare.tabs import TABS

        TABS[name](entry, profile)
