"""The tabs, each a chart or two and how to read them."""

from collections.abc import Iterable

import pandas as pd
import streamlit as st

from engine.profile.kernel_profile import KernelProfile
from engine.report import schedule_table as words
from engine.report.figures.balance import degree_figure, load_figure
from engine.report.figures.schedules import bandwidth_figure, memory_figure, passes_figure, speedup_bars
from engine.report.schedule_verdict import ABOUT
from engine.strategies.schedules import SCHEDULES
from workbench.widgets import terms, url
from workbench.widgets.charts import show_chart
from workbench.widgets.layout import machine_caption
from workbench.widgets.markup import escape

_ZOOM = 3
"""A zoomed timeline is this many times as long as the fastest schedule."""


def timeline(profile: KernelProfile) -> None:
    times = [run.train_ms for run in profile.schedules if run.train_ms]
    chart = st.container()
    explain_schedules(run.name for run in words.on_its_device(profile))
    uneven = bool(times) and max(times) > _ZOOM * min(times)
    zoomed = uneven and st.toggle("Zoom to the fastest", **url.flag("zoom", False))
    with chart:
        show_chart(passes_figure(profile, _ZOOM * min(times) if zoomed else None), "passes")


def explain_schedules(names: Iterable[str]) -> None:
    st.caption("  \n".join([ABOUT, *(terms.definition(name) for name in names if name in SCHEDULES)]))


def balance(profile: KernelProfile) -> None:
    graph = profile.graph
    left, right = st.columns(2, gap="medium")
    with left:
        show_chart(degree_figure(profile), "degrees")
        st.caption(
            f"A node's **degree** counts the edges into it. The mean is {graph.edges / graph.nodes:,.1f}"
            f", and the largest is {graph.max_degree:,}. A **hub** has far more than most: look for bars on "
            "the right with many edges and few nodes."
        )
    with right:
        if (loads := load_figure(profile)) is not None:
            show_chart(loads, "loads")
            st.caption(words.balance_note(profile))


def speed_and_memory(profile: KernelProfile) -> None:
    charts = [
        ("speedup", speedup_bars(profile), words.SPEEDUP_NOTE),
        ("bandwidth", bandwidth_figure(profile), words.bandwidth_note(profile)),
        ("memory", memory_figure(profile), words.MEMORY_NOTE),
    ]
    if not (drawn := [(name, figure, note) for name, figure, note in charts if figure is not None]):
        st.info("No schedule ran, so there is nothing to draw.")
        return
    for column, (name, figure, note) in zip(st.columns(len(drawn), gap="medium"), drawn, strict=True):
        with column:
            show_chart(figure, name)
            st.caption(escape(note))


def figures(profile: KernelProfile) -> None:
    rows = pd.DataFrame.from_dict(words.schedule_table(profile), orient="index")
    st.table(rows.rename(index=escape).reset_index(names="Schedule"), border="horizontal", hide_index=True)
    st.caption("  \n".join(map(escape, [*words.refusals(profile), *words.table_notes(profile)])))
    machine_caption(profile)
