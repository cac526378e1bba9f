"""The Compare page: the answer first, then the evidence, then the files."""

from collections.abc import Callable

import streamlit as st

from engine.trace.profile import Profile
from workbench.compare import evidence
from workbench.compare.capture import show_capture
from workbench.compare.controls import controls
from workbench.compare.downloads import downloads
from workbench.compare.summary import headline, provenance
from workbench.compare.timelines import timelines
from workbench.job_status import followed_job, show_job, stop_following
from workbench.library import Entry, entries


def compare_page() -> None:
    job = followed_job()
    state = None if job is None else job.state  # read once, since it may change at any moment
    if job is not None and state == "done" and job.request.kind == "compare":
        stop_following()
        st.query_params["profile"] = job.id
    elif job is not None and state is not None:
        with st.bottom:  # in sight wherever the page is scrolled to
            if state == "done":
                show_capture(job)
            else:
                show_job(job, state)
    try:
        _results()
    finally:  # last, so that the browser draws the answer first; and even if the profile is unreadable
        with st.sidebar:
            controls()


def _results() -> None:
    title, picker = st.columns(2, vertical_alignment="center")
    title.title("Compare training strategies", anchor=False)
    with picker:
        entry = _pick_profile()
    if entry is None:
        st.info("There is no profile yet. Press Run to measure one.")
        return

    profile = entry.load()
    provenance(entry, profile)
    headline(profile)
    _tabs(entry, profile)


@st.fragment
def _tabs(entry: Entry, profile: Profile) -> None:
    """Only the open tab is made. Drawing every chart at once doubles the wait for the first."""
    parts: dict[str, Callable[[], None]] = {
        "Timelines": lambda: timelines(profile, entry.path.stem),
        "Speedups": lambda: evidence.speedups(profile),
        "Time by stage": lambda: evidence.stages(profile),
        "Redundancy": lambda: evidence.redundancy(profile),
        "Exactness": lambda: evidence.exactness(profile),
        "Counters": lambda: evidence.counters(profile),
        "Runs": lambda: evidence.runs(profile),
        "Downloads": lambda: downloads(entry, profile),
    }
    for tab, draw in zip(st.tabs(list(parts), key="tab", on_change="rerun"), parts.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def _pick_profile() -> Entry | None:
    """The URL holds the choice, so that a reload or a bookmark opens the same profile."""
    known = entries()
    if not known:
        return None
    wanted = st.query_params.get("profile")
    if wanted is not None and wanted not in known:
        st.toast("The profile that the URL names no longer exists.")
        del st.query_params["profile"]
    st.session_state["profile"] = wanted if wanted in known else next(iter(known))
    key = st.selectbox(
        "Profile",
        list(known),
        format_func={key: entry.title for key, entry in known.items()}.__getitem__,
        key="profile",
        on_change=lambda: st.query_params.update(profile=st.session_state["profile"]),
        label_visibility="collapsed",
    )
    return known[key]
