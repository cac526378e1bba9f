"""The tabs, each a chart or two and how to read them."""

import pandas as pd
import streamlit as st

from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import BASELINE
from engine.report import schedule_table as words
from engine.report.figures.balance import degree_figure, load_figure
from engine.report.figures.schedules import bars_figure, passes_figure
from engine.strategies.schedules import SCHEDULES
from engine.util.words import byte_size, milliseconds, pluralise
from workbench.widgets.charts import show_chart
from workbench.widgets.layout import machine_caption
from workbench.widgets.markup import escape

_ZOOM = 3
"""A zoomed timeline is this many times as long as the fastest schedule."""


def timeline(profile: KernelProfile) -> None:
    times = [float(run.spans["end_ns"].max()) / 1e6 for run in profile.schedules if len(run.spans)]
    chart = st.container()
    zoomed = bool(times) and max(times) > _ZOOM * min(times) and st.toggle("Zoom to the fastest", key="zoom")
    with chart:
        show_chart(passes_figure(profile, _ZOOM * min(times) if zoomed else None), "passes")
    rows = pd.DataFrame.from_dict(words.schedule_table(profile), orient="index")
    st.table(rows.rename(index=escape).reset_index(names="Schedule"), border="horizontal", hide_index=True)
    for refusal in words.refusals(profile):
        st.caption(escape(refusal))
    st.caption(
        "Bars are a traced pass. Labels and the table are medians of untraced passes; train is forward plus "
        f"backward, and its speedup is over {BASELINE}. The Method tab defines the other columns."
    )
    if any((run.bandwidth_share or 0) > 1 for run in profile.schedules):
        st.caption(escape(words.bandwidth_note(profile)))


def balance(profile: KernelProfile) -> None:
    graph = profile.graph
    left, right = st.columns(2, gap="medium")
    with left:
        show_chart(degree_figure(profile), "degrees")
        st.caption(
            f"The mean degree is {graph.edges / graph.nodes:,.1f}, and the largest is {graph.max_degree:,}. "
            "A bin with many edges and few nodes holds hubs."
        )
    with right:
        if (loads := load_figure(profile)) is not None:
            show_chart(loads, "loads")
            unit = "thread" if profile.config.device == "cpu" else "warp, part of one, or block"
            st.caption(
                f"The edges that each {unit} sums in the forward pass. A flat line is an even spread; a peak "
                "on the left is work that the rest may have to wait for. The legend gives the imbalance: "
                "the busiest unit over the mean one."
            )


def speed_and_memory(profile: KernelProfile) -> None:
    runs = profile.schedules
    left, middle, right = st.columns(3, gap="medium")
    with left:
        if any(run.speedup is not None for run in runs):
            title = f"Speedup over {BASELINE} (×)"
            show_chart(bars_figure(profile, "speedup", words.ratio_text, title), "speedup")
            st.caption(f"Forward plus backward, against the PyTorch reference, {BASELINE}.")
        else:
            st.caption(f"There are no speedups, since {BASELINE} cannot run.")
    with middle:
        title = "Share of memory bandwidth (%)"
        show_chart(bars_figure(profile, "bandwidth_share", "{:.0%}".format, title, 0.01), "bandwidth")
        st.caption(escape(words.bandwidth_note(profile)))
    with right:
        if any(run.peak_bytes is not None for run in runs):
            show_chart(bars_figure(profile, "peak_bytes", byte_size, "Peak memory (MB)", 1e6), "memory")
            st.caption("What forward plus backward allocates, beyond its inputs and the prepared graph.")
        else:
            st.caption("Peak memory is measured only on a GPU.")


def method(profile: KernelProfile) -> None:
    schedule_descriptions()
    config = profile.config
    clock = f"by the wall clock, on {pluralise(config.threads or 1, 'thread')}"
    if config.device != "cpu":
        clock = "each a replay of a CUDA graph, timed on the device with the L2 cache flushed"
    prepare = "too little to measure" if profile.prepare_ms is None else milliseconds(profile.prepare_ms)
    repeats = pluralise(config.repeats or 1, "repeat")
    notes = [
        f"Times are medians of {repeats}, with the schedules taking turns, {clock}.",
        f"Preparing the graph took {prepare}. It happens once, and no other time includes it.",
        words.check_note(profile),
        words.bandwidth_note(profile),
        words.IMBALANCE_NOTE,
    ]
    st.markdown("\n".join(["How they were measured:", "", *(f"- {escape(note)}" for note in notes)]))
    machine_caption(profile)


def schedule_descriptions() -> None:
    lines = [f"- **{name}**: {escape(description)}" for name, description in SCHEDULES.items()]
    st.markdown("\n".join(["A *schedule* maps a graph's edges to a GPU's threads.", "", *lines]))
