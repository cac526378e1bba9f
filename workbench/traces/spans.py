"""Every span of a trace as it was recorded, and the controls of its window."""

import pandas as pd
import streamlit as st

from engine.analysis.trace.summary import TraceSummary
from engine.profile.trace_profile import TraceProfile
from engine.report.figures.traces import LEGEND_NAMES, overview_figure, trace_timeline
from engine.report.trace_window import MAX_ROWS_A_LANE, cut_trace, default_lanes, default_window, overview
from engine.report.view import MAX_SPANS, Window
from engine.util.words import milliseconds
from workbench.store.explanations import Explained, Version
from workbench.widgets import url
from workbench.widgets.charts import show_chart

_WORDS = (
    "A **range** is a named part of your loop. A **span** is one bar: one call of a range or an operator, or "
    "one piece of GPU work. A **lane** is a thread of the **host**, the CPU, or a stream of a GPU."
)


def show_spans(shown: Explained) -> None:
    profile, summary = shown.profile, shown.found.summary
    (first, default), shares = _whole_trace(shown.version, profile)
    every, chart = list(summary.lanes["lane"]), st.container()
    left, middle, right = st.columns([1, 2, 1], vertical_alignment="bottom", gap="large")
    whole = max(summary.end_ms, default)
    scaled = (float(f"{default * 2.0**power:.2g}") for power in range(-6, 30) if power)
    widths = sorted({default, whole, *(width for width in scaled if width < whole / 1.1)})
    width_ms = middle.select_slider(
        "Time shown", widths, format_func=milliseconds, **url.one_of("window", widths, default)
    )
    held = url.number("start", float, first)
    held["step"] = float(f"{width_ms / 2:.1g}")
    start_ms = max(0.0, left.number_input("Start (ms)", format="%.3f", **held))
    held = url.several_of("lanes", every, default_lanes(summary))
    count = len(st.session_state["lanes"])
    with right.popover(f"{count} of {len(every)} lanes", width="stretch", key="trace-which"):
        chosen = st.multiselect("Lanes shown", every, width=480, **held)
    if not (lanes := [lane for lane in every if lane in chosen]):
        st.info("Choose at least one lane to show.")
        return

    window = cut_trace(profile, lanes, start_ms, width_ms)
    if window.shortened:
        st.warning(
            f"The window is cut to {milliseconds(window.width_ms)}, to draw at most {MAX_SPANS:,} spans. "
            "Show fewer lanes to see more of each, or download the whole trace."
        )
    with chart:
        show_chart(trace_timeline(window, summary), "trace-timeline")
        st.caption(_WORDS)
    st.caption(_caption(window, len(profile.spans), len(every) - len(lanes), summary))
    if window.drawn_spans < len(profile.spans):
        st.markdown("**The whole trace.** The red box is the window above.")
        show_chart(overview_figure(shares, window), "trace-overview")


@st.cache_resource(max_entries=4, show_spinner=False)
def _whole_trace(version: Version, _profile: TraceProfile) -> tuple[tuple[float, float], pd.DataFrame]:
    return default_window(_profile), overview(_profile)


def _caption(window: Window, total: int, hidden_lanes: int, summary: TraceSummary) -> str:
    outside = total - window.drawn_spans - window.too_deep
    parts = [f"Drawn: {window.drawn_spans:,} of {total:,} spans."]
    if outside:
        parts.append(f"{outside:,} lie outside the window{' or on hidden lanes' * bool(hidden_lanes)}.")
    if window.too_deep:
        parts.append(
            f"{window.too_deep:,} within it are left out, as a lane has at most {MAX_ROWS_A_LANE} rows."
        )
    if window.start_ms + window.width_ms > summary.end_ms * 1.001:
        parts.append(f"The last span ends at {milliseconds(summary.end_ms)}.")
    if summary.labels[window.panels[0].spans.index].nunique() > LEGEND_NAMES:
        parts.append(f"The legend names the {LEGEND_NAMES} commonest ranges.")
    if len(summary.kernels):
        parts.append("GPU work has the colour of the range that launched it, or grey if none did.")
    return " ".join([*parts, "Hover for a span's time; drag to zoom, and double-click to go back."])
