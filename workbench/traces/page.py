"""The Traces page: where the time goes in a loop that the workbench did not run."""

import streamlit as st

from engine.analysis.trace.program import why_no_waits
from engine.analysis.trace.summary import TraceSummary, summarise
from engine.profile.trace_profile import TraceProfile
from engine.util.words import milliseconds
from workbench.store.library import Entry, modified_ns
from workbench.traces import evidence
from workbench.traces.timeline import timeline
from workbench.traces.upload import routes, uploader
from workbench.widgets import layout, place
from workbench.widgets.downloads import downloads
from workbench.widgets.markup import escape

_SOURCES = {"record": "Recorded with `engine.record`", "nsight": "Imported from Nsight Systems"}


def traces_page() -> None:
    with st.sidebar:
        uploader()
    entry = place.open_result(TraceProfile)
    if entry is None:
        layout.verdict(
            "**You have no trace yet.** A trace shows where the time goes in your own PyTorch loop."
        )
        layout.next_step(
            "Make one in either way below, then drop its file on **Add a trace** in the sidebar."
        )
        routes()
        return
    profile = entry.load()
    if profile.spans.empty:
        layout.verdict("**This trace is empty.** Mark the parts of your loop, and record it again.")
        _provenance(entry, profile)
        routes()
        return
    version = (entry.key, modified_ns(entry.path))
    summary = _summary(version, profile)
    gist, *findings = summary.sentences or [f"This trace lasts {milliseconds(summary.wall_ms)}."]
    layout.verdict(escape(gist))
    _provenance(entry, profile)
    parts = {
        "Timeline": lambda: _timeline(profile, summary, version, findings),
        "Ranges": lambda: evidence.ranges(profile, summary),
        "Lanes": lambda: evidence.lanes(summary),
        "Kernels": lambda: evidence.kernels(summary),
        "Make a trace": routes,
        "Downloads": lambda: _downloads(entry, profile),
    }
    layout.tabs(parts)


def _provenance(entry: Entry, profile: TraceProfile) -> None:
    facts, limits = [_SOURCES.get(profile.source, "A trace")], why_no_waits(profile) or ""
    layout.provenance(entry, profile, profile.machine.gpu is not None, facts, [limits])


def _timeline(
    profile: TraceProfile, summary: TraceSummary, version: tuple[str, int], findings: list[str]
) -> None:
    timeline(profile, summary, version)
    st.markdown("\n".join(f"- {escape(sentence)}" for sentence in findings))


@st.cache_resource(max_entries=4, show_spinner="Summing up the trace")
def _summary(version: tuple[str, int], _profile: TraceProfile) -> TraceSummary:
    return summarise(_profile)


def _downloads(entry: Entry, profile: TraceProfile) -> None:
    with st.container(border=True):
        downloads(entry, profile)
