"""The picture of why: the critical path by cause, and a few steps on the host and the GPU."""

import streamlit as st

from engine.report.cause_window import choose_lanes, cut_causes, default_width_ms, name_lanes
from engine.report.figures.trace_causes import cause_timeline, choose_colours, trace_path_figure
from engine.report.trace_words import describe_explained
from engine.util.words import milliseconds
from workbench.store.explanations import Explained
from workbench.traces.spans import show_spans
from workbench.widgets import url
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape

_WORDS = (
    "**Critical path**: the chain of work that sets a step's length; shortening any other gains nothing. "
    "**Host**: the CPU, running your Python."
)
_GPU_WORDS = (
    " **Stream**: a queue of work on a GPU, whose kernels have the colour of the operator that launched them."
)
_HELP = (
    "Hover over a bar for what ran, or over idle time for its cause. Drag to zoom, and double-click to go "
    "back. Work too short to see takes the colour of the largest cause around it, in a thin bar if it is "
    "sparse; show less time to see more. An **inferred** wait was not recorded, but fits the times."
)


def timeline(shown: Explained) -> None:
    if shown.found.replayer is None:
        show_spans(shown)
        st.markdown("\n".join(f"- {escape(sentence)}" for sentence in shown.found.notes[:-1]))
        return
    found, layout, colours = shown.found, shown.layout, choose_colours(shown.found)
    show_chart(trace_path_figure({"Critical path": found.critical_path}, colours, bool(found.steps)), "path")
    picture = st.container(gap="xsmall")
    first, width, detail, which = st.columns([5, 5, 3, 3], vertical_alignment="center", gap="medium")
    first_step = 0
    if (last := (found.steps or 1) - 1) > 0:
        held = url.one_of("after-step", range(last + 1), 0)
        first_step = first.slider(
            "Start", 0, last, format="start after step %d", label_visibility="collapsed", **held
        )
    default, whole = default_width_ms([layout]), layout.step_ms * (last + 1)
    scaled = (default * 2.0**power for power in range(-7, 20))
    widths = sorted({default, *(ms for ms in scaled if ms < whole / 1.1), *[whole] * (whole > 1.1 * default)})
    width_ms = width.select_slider(
        "Window",
        widths,
        format_func=lambda ms: f"show {milliseconds(ms)}",
        label_visibility="collapsed",
        **url.one_of("show-ms", widths, default),
    )
    names = name_lanes(layout)
    held = url.several_of("rows", names, choose_lanes(layout))
    with which.popover(
        f"{len(st.session_state['rows'])} of {len(names)} lanes", width="stretch", key="rows-of"
    ):
        lanes = st.multiselect("Lanes shown", list(names), format_func=names.__getitem__, width=480, **held)
    every_span = detail.toggle("Every span", **url.flag("every-span", False))
    with picture:
        if lanes:
            window = cut_causes({"Timeline": layout}, first_step, width_ms, lanes)
            show_chart(cause_timeline(window, [layout], [describe_explained(layout)], colours), "causes")
        else:
            st.info("Choose at least one lane to show.")
        st.caption(_WORDS + _GPU_WORDS * bool(found.gpus))
    st.caption(_HELP)
    if every_span:
        st.markdown("**Every range, operator and kernel, as recorded**")
        show_spans(shown)
