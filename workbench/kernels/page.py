"""The Kernels page: which attention schedule suits a graph, and why."""

import streamlit as st

from engine.profile.kernel_profile import KernelProfile
from engine.strategies.schedules import SCHEDULES
from workbench.kernels import evidence
from workbench.kernels.controls import controls
from workbench.kernels.summary import show_summary
from workbench.store.library import Entry
from workbench.widgets import layout, place
from workbench.widgets.downloads import downloads


def kernels_page() -> None:
    layout.with_sidebar(_results, controls)


def _results() -> None:
    entry = place.open_result(KernelProfile)
    if entry is None:
        layout.verdict("**No attention layer has been timed yet.**")
        evidence.explain_schedules(SCHEDULES)
        layout.next_step("Choose a graph in the sidebar, and press **Run**.")
        return
    profile = entry.load()
    show_summary(entry, profile)
    parts = {
        "Timeline": lambda: evidence.timeline(profile),
        "Degrees and balance": lambda: evidence.balance(profile),
        "Speed and memory": lambda: evidence.speed_and_memory(profile),
        "All figures": lambda: evidence.figures(profile),
        "Downloads": lambda: _downloads(entry, profile),
    }
    layout.tabs(parts)


def _downloads(entry: Entry, profile: KernelProfile) -> None:
    with st.container(border=True):
        downloads(entry, profile)
