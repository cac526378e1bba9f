"""The tables behind a trace's verdict."""

import pandas as pd
import streamlit as st

from engine.analysis.trace.summary import NO_RANGE, TraceSummary
from engine.profile.trace_profile import TraceProfile
from engine.report.figures.traces import range_figure
from engine.util.words import milliseconds
from workbench.widgets import url
from workbench.widgets.charts import show_chart

_BARS, _ROWS, _KERNELS_A_RANGE = 10, 2000, 5
_ALL_RANGES = "The longest under each range"
_TITLES = {
    "range": "Range",
    "lane": "Lane",
    "kernel": "Kernel or copy",
    "full_name": "Full name",
    "calls": "Calls",
    "host_ms": "Host (ms)",
    "own_ms": "Host, outside inner ranges (ms)",
    "gpu_ms": "GPU (ms)",
    "busy_ms": "Busy (ms)",
    "idle_ms": "Idle (ms)",
    "busy_share": "Busy share",
}


def ranges(profile: TraceProfile, summary: TraceSummary) -> None:
    rows = summary.ranges
    if rows.empty:
        st.info("This trace has no ranges.")
        return
    recorded = profile.source == "record"
    charts = {"own_ms": "On the host, outside inner ranges"}
    if rows["gpu_ms"].notna().any():
        charts["gpu_ms"] = f"{'On its stream' if recorded else 'GPU work launched'}, inner ranges included"
    for place, (column, title) in zip(st.columns(len(charts)), charts.items(), strict=True):
        with place:
            show_chart(
                range_figure(rows.dropna(subset=column).nlargest(_BARS, column), column, title),
                f"ranges-{column}",
            )
    _table(rows.dropna(axis="columns", how="all"))
    st.caption(
        f"The charts show the longest {_BARS} of {len(rows):,} ranges. " * (len(rows) > _BARS)
        + "Times are summed over all threads and streams. A # stands for a number that differs in each call. "
        + f"{NO_RANGE} is the time in which no thread of a process had a range open."
        * bool((rows["calls"] == 0).any())
    )


def lanes(summary: TraceSummary) -> None:
    _table(summary.lanes)
    st.caption(
        f"Busy and idle add up to the whole trace, {milliseconds(summary.wall_ms)}. A thread counts as busy "
        "while it has a range open, even if it is waiting inside it. The trace cannot say why a lane is idle."
    )


def kernels(summary: TraceSummary) -> None:
    rows = summary.kernels[["range", "kernel", "calls", "gpu_ms", "full_name"]]
    if rows.empty:
        st.info("This trace has no kernels. Only a loop that ran on a GPU under Nsight Systems has any.")
        return
    names = list(rows.groupby("range")["gpu_ms"].sum().nlargest(_ROWS).index)
    held = url.one_of("range", names, None)
    name = st.selectbox("Range", names, None, placeholder=_ALL_RANGES, width=420, **held)
    if name is None:
        _table(pd.merge(pd.DataFrame({"range": names}), rows.groupby("range").head(_KERNELS_A_RANGE)))
    else:
        _table(rows[rows["range"] == name])
    st.caption(
        f"The longest {_KERNELS_A_RANGE} under each range; pick a range to see all of its own. "
        * (name is None)
        + "A kernel is a GPU function. Each counts once, under the innermost range that launched it."
    )


def _table(rows: pd.DataFrame) -> None:
    formats = {
        "calls": "localized",
        "busy_share": "percent",
        **dict.fromkeys(rows.filter(like="_ms"), "%,.3f"),
    }
    config = {
        name: st.column_config.NumberColumn(title, format=formats[name]) if name in formats else title
        for name, title in _TITLES.items()
    }
    config["kernel"] = st.column_config.TextColumn(_TITLES["kernel"], width=300)
    st.dataframe(rows[:_ROWS], column_config=config, hide_index=True, placeholder="–")
    if len(rows) > _ROWS:
        st.caption(
            f"The table shows the first {_ROWS:,} of {len(rows):,} rows. The CSV download has every span."
        )
