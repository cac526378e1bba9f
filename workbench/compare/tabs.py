"""What each of the Compare page's tabs draws, after the first."""

from collections.abc import Callable

import streamlit as st

from engine.profile.profile import Profile
from workbench.compare import evidence
from workbench.compare.capture import capture_form
from workbench.compare.explain import explain
from workbench.compare.redundancy import redundancy
from workbench.compare.sweeps import sweeps
from workbench.compare.workers import workers
from workbench.store.library import Entry
from workbench.widgets.downloads import downloads


def _speedups(_: Entry, profile: Profile) -> None:
    evidence.speedups(profile)
    evidence.stages(profile)


def _details(_: Entry, profile: Profile) -> None:
    evidence.runs(profile)
    evidence.counters(profile)


def _downloads(entry: Entry, profile: Profile) -> None:
    files, live = st.columns([3, 2], gap="medium", border=True)
    with files:
        downloads(entry, profile)
    with live:
        capture_form(entry, profile)


TABS: dict[str, Callable[[Entry, Profile], None]] = {
    "Explain": lambda _, profile: explain(profile),
    "Speedups": _speedups,
    "Sweeps": sweeps,
    "Workers": lambda _, profile: workers(profile),
    "Redundancy": lambda _, profile: redundancy(profile),
    "Exactness": lambda _, profile: evidence.exactness(profile),
    "Details": _details,
    "Downloads": _downloads,
}
