"""What stands around every page: the links to the others, the choice of result, and the job."""

from importlib import import_module
from typing import Any

import streamlit as st

from workbench.jobs.job import Job, running_job
from workbench.store.library import Entry, all_entries
from workbench.store.own_graphs import own_graphs
from workbench.widgets import place, url
from workbench.widgets.charts import name_charts
from workbench.widgets.job_status import followed_job, show_ending, show_progress, stop_following
from workbench.widgets.markup import escape
from workbench.widgets.pages import PAGES, page_for


def draw_page(folder: str) -> None:
    place.arrive(folder)
    name_charts(PAGES[folder].title.lower())
    with st.bottom:  # in sight wherever the page is scrolled to
        _show_job(folder)
    current = place.open_page(folder)  # before the links, which carry it along
    with st.container(key="top-bar", horizontal=True, vertical_alignment="center", wrap=False, gap=None):
        for other, page in PAGES.items():
            place.link(other, page.title, **_carry_graph(folder, other))
        if current is not None:
            _pick_result(folder, current)
    _tell_of_missing_results()
    getattr(import_module(f"workbench.{folder}.page"), f"{folder}_page")()


def _carry_graph(folder: str, to: str) -> dict[str, Any]:
    """One of the user's own that they were looking at is the one that they want to measure."""
    graph = url.get("graph") if folder == "graphs" and to in ("compare", "accuracy", "kernels") else None
    return {"graph": graph} if graph and graph in own_graphs() else {}


def _pick_result(folder: str, current: Entry[Any]) -> None:
    def change() -> None:
        if (shown := place.open_page(folder)) is None or shown.key != st.session_state[place.PROFILE]:
            place.show(st.session_state[place.PROFILE])

    known = place.list_results(folder)
    name_charts(current.name)
    st.session_state[place.PROFILE] = current.key
    st.selectbox(
        "Result",
        list(known),
        format_func=lambda key: known[key].title,
        key=place.PROFILE,
        on_change=url.of_this_page(change),
        label_visibility="collapsed",
    )


def _tell_of_missing_results() -> None:
    """Only of those that a link from outside names: one that is deleted here needs no notice."""
    if not st.session_state.get("arrived") and set(url.get_all(place.PROFILE)) - all_entries().keys():
        st.toast("The result that the address names no longer exists.")
    st.session_state["arrived"] = True


def _show_job(folder: str) -> None:
    job = followed_job()
    state = job.state if job else None  # read once, since it may change at any moment
    if job is not None and state in ("waiting", "running"):
        show_progress(job, own=True)
        return
    if job is not None:
        _show_outcome(job, state == "done", folder)
    if other := running_job():
        show_progress(other, own=False)


def _show_outcome(job: Job, done: bool, folder: str) -> None:
    entry, request = all_entries().get(job.id), job.request
    shown_here = entry is not None and entry.kind.kind in PAGES[folder].kinds
    changes = {}
    # It opens once, so that another can then be picked. Edits stay, since the user may be on to the next.
    if entry and not request.checks and st.session_state.get("opened-job") != job.id:
        st.session_state["opened-job"] = job.id
        changes = {place.PROFILE: place.profiles_with(job.id)}
    if done and (request.kind == "download" or (folder == "what_if" if request.checks else shown_here)):
        stop_following(**changes)
        st.toast(f"Finished: {escape(request.title)}.", icon=":material/check_circle:", duration="long")
        return
    url.put(**changes)
    if not done:
        from workbench.accuracy.labels import LABELS as OF_EVALUATIONS
        from workbench.compare.advice import LABELS
        from workbench.graph_picker.wording import with_fields

        labels = OF_EVALUATIONS if request.kind == "evaluate" else LABELS
        show_ending(job, with_fields(job.error, labels), kept=entry is not None)
    elif request.kind == "capture":
        from workbench.compare.capture import show_capture

        show_capture(job)
    else:
        with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**Finished: {escape(request.title)}.**", width="stretch")
            if entry is not None:
                page = "what_if" if request.checks else page_for(entry.kind.kind)
                place.link(page, ":primary[See the result]", icon=":material/arrow_forward:")
            st.button("Dismiss", key="dismiss", on_click=stop_following)
