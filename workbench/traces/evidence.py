"""The totals behind a trace's verdict."""

from collections.abc import Callable, Mapping

import pandas as pd
import streamlit as st

from engine.analysis.trace.explain import TraceExplanation
from engine.analysis.trace.summary import NO_RANGE, TraceSummary
from engine.report.figures.style import BLUE
from engine.report.figures.trace_times import gpu_figure, time_figure
from engine.report.figures.traces import range_colour
from engine.report.trace_words import name_unit, tabulate_gpus, tabulate_times
from engine.util.words import milliseconds
from workbench.store.explanations import Explained
from workbench.traces.tables import MOST_ROWS, show_table
from workbench.widgets import terms, url
from workbench.widgets.charts import show_chart

_KERNELS_A_RANGE = 5
_ALL_RANGES = "The longest under each range"


def gpus(found: TraceExplanation) -> None:
    show_chart(gpu_figure(found.gpus), "gpus")
    if found.idle:
        st.markdown("**Why the GPU was idle**, on its busiest stream")
        idle = tabulate_times(found.idle, "cause", found)
        _show_charts(idle, {"ms": f"Idle ({name_unit(found)})"})
        terms.explain("Launch", "Synchronisation", "Stream")
    show_table(tabulate_gpus(found))
    st.caption(
        "**Communication** is the time in collectives between GPUs, **compute** that in all other kernels, "
        "and **overlap** that in both at once. The table covers the whole trace."
    )


def operators(found: TraceExplanation) -> None:
    unit = name_unit(found)
    rows = found.operators if found.gpus else found.operators.drop(columns="gpu_ms")
    titles = {"host_ms": f"On the host ({unit})", "gpu_ms": f"On the GPU ({unit})"}
    _show_charts(rows, {column: title for column, title in titles.items() if column in rows})
    terms.explain("Operator")
    show_table(rows)
    st.caption(
        f"Only the operators that the program called count, with all that ran under them, in {unit}. "
        "The host's waits for a GPU are left out."
    )


def kernels(found: TraceExplanation) -> None:
    if len(found.kernels):
        _show_charts(found.kernels, {"gpu_ms": f"On the GPU ({name_unit(found)})"})
    terms.explain("Kernel")
    st.markdown("**By range, over the whole trace**")
    _kernels_by_range(found.summary)


def lines(found: TraceExplanation) -> None:
    rows = tabulate_times(found.lines, "line", found)
    _show_charts(rows, {"ms": f"On the critical path ({name_unit(found)})"})
    show_table(rows)
    st.caption(
        "These are your program's own lines, by their time outside every operator, from samples of it."
    )


def ranges(shown: Explained) -> None:
    summary, rows = shown.found.summary, shown.found.summary.ranges
    if rows.empty:
        st.info("This trace has no ranges. Mark parts of the loop with `torch.profiler.record_function`.")
    else:
        titles = {"own_ms": "On the host, outside inner ranges (ms)"}
        if rows["gpu_ms"].notna().any():
            where = "GPU work launched" if shown.found.gpus else "On its stream"
            titles["gpu_ms"] = f"{where}, inner ranges included (ms)"
        _show_charts(rows, titles, range_colour)
        terms.explain("Range")
        show_table(rows.dropna(axis="columns", how="all"))
        st.caption(
            "Times are summed over the whole trace, and over all threads and streams. A # stands for a "
            "number that differs in each call. "
            + f"{NO_RANGE} is the time in which no thread of a process had a range open."
            * bool((rows["calls"] == 0).any())
        )
    st.markdown("**Lanes**: each thread and stream")
    show_table(summary.lanes)
    st.caption(
        f"Busy and idle add up to the whole trace, {milliseconds(summary.wall_ms)}. A thread counts as busy "
        "while it has a range or an operator open, even if it is waiting inside it."
    )


def _kernels_by_range(summary: TraceSummary) -> None:
    rows = summary.kernels[["range", "kernel", "calls", "gpu_ms", "full_name"]]
    names = list(rows.groupby("range")["gpu_ms"].sum().nlargest(MOST_ROWS).index)
    held = url.one_of("range", names, None)
    name = st.selectbox("Range", names, None, placeholder=_ALL_RANGES, width=420, **held)
    if name is None:
        show_table(pd.merge(pd.DataFrame({"range": names}), rows.groupby("range").head(_KERNELS_A_RANGE)))
    else:
        show_table(rows[rows["range"] == name])
    st.caption(
        f"The longest {_KERNELS_A_RANGE} under each range; pick a range to see all of its own. "
        * (name is None)
        + "Each counts once, under the innermost range that launched it."
    )


def _show_charts(
    rows: pd.DataFrame, titles: Mapping[str, str], colour: Callable[[str], str] = lambda _: BLUE
) -> None:
    for place, (column, title) in zip(st.columns(len(titles)), titles.items(), strict=True):
        with place:
            show_chart(time_figure(rows, column, title, colour), f"{rows.columns[0]}s-{column}")
