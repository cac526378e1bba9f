"""The Traces page: where the time goes in a loop that the workbench did not run."""

import streamlit as st

from engine.analysis.timeline.trace_summary import UNKNOWABLE, TraceSummary, summarise
from engine.profile.trace_profile import TraceProfile
from engine.util.words import pluralise
from workbench.store.library import Entry, modified_ns
from workbench.traces import evidence
from workbench.traces.timeline import timeline
from workbench.traces.upload import routes, uploader
from workbench.widgets import layout, place
from workbench.widgets.downloads import downloads
from workbench.widgets.markup import escape

_TITLE = "Traces of your own loops"
_SOURCES = {"record": "Recorded with `engine.record`", "nsight": "Imported from Nsight Systems"}


def traces_page() -> None:
    with st.sidebar:
        uploader()
    entry = place.open_result(TraceProfile)
    if entry is None:
        st.title(_TITLE, anchor=False)
        st.markdown(
            "See where the time goes in any PyTorch loop. There is no trace yet: make one either way."
        )
        routes()
        st.info(UNKNOWABLE)
        return
    profile = entry.load()
    _provenance(entry, profile)
    if profile.spans.empty:
        routes()
        return
    version = (entry.key, modified_ns(entry.path))
    summary = _summary(version, profile)
    evidence.headline(summary)
    parts = {
        "Timeline": lambda: timeline(profile, summary, version),
        "Ranges": lambda: evidence.ranges(profile, summary),
        "Lanes": lambda: evidence.lanes(summary),
        "Kernels": lambda: evidence.kernels(summary),
        "Make a trace": routes,
        "Downloads": lambda: _downloads(entry, profile),
    }
    layout.tabs(parts)


def _provenance(entry: Entry, profile: TraceProfile) -> None:
    hardware = profile.machine.gpu or profile.machine.cpu
    parts = [
        _SOURCES.get(profile.source, "A trace") + (f", on **{escape(hardware)}**" if hardware else ""),
        escape(profile.created[:10]),
        pluralise(len(profile.spans), "span"),
    ]
    st.markdown(f"{layout.badges(entry)} {' · '.join(parts)}")
    for warning in profile.warnings:
        st.warning(escape(warning))


@st.cache_resource(max_entries=4, show_spinner="Summing up the trace")
def _summary(version: tuple[str, int], _profile: TraceProfile) -> TraceSummary:
    return summarise(_profile)


def _downloads(entry: Entry, profile: TraceProfile) -> None:
    with st.container(border=True):
        downloads(entry, profile)
