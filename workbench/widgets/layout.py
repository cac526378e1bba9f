"""What the pages share: the job, the choice of profile, where it came from, its figures and its tabs."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from engine.analysis.machines import hardware, machine_facts
from engine.profile.profile import AnyProfile
from workbench.jobs.job import Job, running_job
from workbench.store.library import Entry, Kind, entries, profile_path, titles
from workbench.widgets.job_status import followed_job, show_ending, show_progress, stop_following
from workbench.widgets.markup import code, escape

BADGES = {
    "recorded": ":orange-badge[Recorded elsewhere]",
    "measured": ":green-badge[Measured here]",
    "copied": ":gray-badge[Copied in]",
    "uploaded": ":gray-badge[Uploaded]",
}


def follow_job(kind: str) -> Job | None:
    """Show the job, and open its profile if that is of this page's kind. Return any other finished job."""
    job = followed_job()
    state = job.state if job else None  # read once, since it may change at any moment
    with st.bottom:  # in sight wherever the page is scrolled to
        if job is not None and state in ("waiting", "running"):
            show_progress(job, own=True)
        elif job is not None and state != "done":
            show_ending(job, kept=_open_what_is_kept(job, kind))
        elif other := running_job():
            show_progress(other, own=False)
    if job is None or state != "done":
        return None
    if job.request.kind != kind:
        return job
    stop_following()
    st.query_params["profile"] = job.id
    return None


def _open_what_is_kept(job: Job, kind: str) -> bool:
    """Whether a job that did not finish left a profile. It opens once, so that another can then be picked."""
    kept = profile_path(job.id).is_file()
    if kept and job.request.kind == kind and st.session_state.get("opened-job") != job.id:
        st.query_params["profile"] = st.session_state["opened-job"] = job.id
    return kept


def badges(entry: Entry) -> str:
    return BADGES[entry.origin] + " :red-badge[Incomplete]" * entry.incomplete


def heading(title: str, kind: type[Kind]) -> Entry[Kind] | None:
    """The page's title, and the box that picks one of its kind of profile."""
    left, right = st.columns(2, vertical_alignment="center")
    left.title(title, anchor=False)
    with right:
        entry = _pick_profile(kind)
    if entry is None:
        st.info("There is no profile yet. Press Run to measure one.")
    return entry


def provenance(entry: Entry, profile: AnyProfile, on_gpu: bool, facts: Sequence[str]) -> None:
    """`facts` are Markdown, and say what was run."""
    parts = [f"on **{escape(hardware(profile.machine, on_gpu))}**, {escape(profile.created[:10])}", *facts]
    if entry.origin == "recorded":
        parts.append("press **Run** to measure this machine")
    with st.container(gap="xxsmall", key="provenance"):
        st.markdown(f"{badges(entry)} {' · '.join(parts)}")
        st.markdown(code(profile.command))

    for warning in profile.warnings:
        st.warning(escape(warning))


def metrics(figures: Sequence[tuple[str, str, str | None]]) -> None:
    """Each has a label, a value and a detail."""
    for column, (label, value, detail) in zip(st.columns(len(figures)), figures, strict=True):
        column.metric(
            label, value, detail, delta_color="off", delta_arrow="off", border=True, height="stretch"
        )


@st.fragment
def tabs(parts: Mapping[str, Callable[[], None]], key: str) -> None:
    """Only the open tab is made. Drawing every chart at once doubles the wait for the first."""
    for tab, draw in zip(st.tabs(list(parts), key=key, on_change="rerun"), parts.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def machine_caption(profile: AnyProfile) -> None:
    st.caption("**Machine:** " + escape(" · ".join(machine_facts(profile.machine))))


def _pick_profile(kind: type[Kind]) -> Entry[Kind] | None:
    """The URL holds the choice, so that a reload or a bookmark opens the same profile."""
    known = entries(kind)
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
        format_func=titles(known).__getitem__,
        key="profile",
        on_change=lambda: st.query_params.update(profile=st.session_state["profile"]),
        label_visibility="collapsed",
    )
    return known[key]
