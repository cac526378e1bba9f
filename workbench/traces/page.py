"""The Traces page: what holds any PyTorch program back, and what to change."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from engine.profile.trace_profile import TraceProfile
from engine.report.trace_words import describe_gain
from workbench.store.explanations import Explained, explain
from workbench.store.library import Entry
from workbench.traces import evidence, heading
from workbench.traces.advice import show_advice
from workbench.traces.before_after import before_and_after, has_after
from workbench.traces.routes import routes
from workbench.traces.timeline import timeline
from workbench.traces.upload import uploader
from workbench.widgets import layout, place
from workbench.widgets.downloads import downloads
from workbench.widgets.markup import escape, escape_with_code


def traces_page() -> None:
    with st.sidebar:
        uploader()
    entry = place.open_result(TraceProfile)
    if entry is None:
        layout.verdict("**You have no trace yet.** A trace shows what holds your own PyTorch program back.")
        layout.next_step("Make one as below, then drop its file on **Add a trace** in the sidebar.")
        routes()
        return
    shown = explain(entry)
    found = shown.found
    if shown.profile.spans.empty:
        layout.verdict("**This trace is empty.** Record the program again, in one of the ways below.")
        heading.provenance(entry, shown)
        routes()
        return
    heading.verdict(found.verdict)
    heading.provenance(entry, shown)
    is_compared = has_after(entry)
    layout.next_step(_next_step(shown, is_compared))
    has_waits = found.replayer is not None
    parts: dict[str, tuple[object, Callable[[], None]]] = {
        "Timeline": (True, partial(timeline, shown)),
        "Advice": (has_waits, partial(show_advice, entry, shown)),
        "GPU time": (found.gpus, partial(evidence.gpus, found)),
        "Operators": (len(found.operators), partial(evidence.operators, found)),
        "Kernels": (len(found.summary.kernels), partial(evidence.kernels, found)),
        "Ranges": (True, partial(evidence.ranges, shown)),
        "Python lines": (found.lines, partial(evidence.lines, found)),
        "Before and after": (has_waits, partial(before_and_after, entry, is_compared)),
        "Make a trace": (True, routes),
        "Downloads": (True, partial(_downloads, entry, shown.profile)),
    }
    layout.tabs({name: draw for name, (has_any, draw) in parts.items() if has_any})


def _next_step(shown: Explained, is_compared: bool) -> str:
    found = shown.found
    if found.replayer is None:
        return escape_with_code(found.notes[-1])
    if is_compared:
        return "Open the trace that you picked under **Before and after**, to see what holds it back."
    if not found.advice:
        return "No standard fix gains much here. Open **What if** to see what a faster part would gain."
    best = found.advice[0]
    return f"{escape(best.title)} Predicted: **{describe_gain(best)}**. The **Advice** tab has the code."


def _downloads(entry: Entry[TraceProfile], profile: TraceProfile) -> None:
    with st.container(border=True):
        downloads(entry, profile)
