"""The report of a trace."""

import pandas as pd

from engine.analysis.trace.program import why_no_waits
from engine.analysis.trace.summary import summarise
from engine.profile.trace_profile import TraceProfile
from engine.report.excerpt import trace_notes
from engine.report.figures.traces import overview_figure, trace_timeline
from engine.report.offline.document import Document
from engine.report.trace_window import opening_window, overview
from engine.util.words import milliseconds

_MOST_ROWS = 30
_TITLES = {
    "host_ms": "On the host (ms)",
    "own_ms": "Outside inner ranges (ms)",
    "gpu_ms": "On the GPU (ms)",
    "busy_ms": "Busy (ms)",
    "idle_ms": "Idle (ms)",
    "busy_share": "Busy",
}


def add_trace(document: Document, profile: TraceProfile) -> None:
    if profile.spans.empty:
        document.paragraph("This trace has no spans.")
        return
    summary = summarise(profile)
    document.paragraph(" ".join(summary.sentences), f"The trace lasts {milliseconds(summary.wall_ms)}.")
    if lack := why_no_waits(profile):
        document.note(lack)
    window = opening_window(profile, summary)
    document.heading("Timeline")
    document.chart(trace_timeline(window, summary))
    document.note(
        f"Shown: {window.drawn_spans:,} of {window.total_spans:,} spans. {trace_notes(summary, window)}"
    )
    if window.drawn_spans < window.total_spans:
        document.chart(overview_figure(overview(profile), window))
        document.note("The whole trace. A stronger blue is busier, and the red box is the window above.")
    _table(document, "Ranges", summary.ranges)
    _table(document, "Kernels and copies", summary.kernels[["kernel", "range", "calls", "gpu_ms"]])
    _table(document, "Lanes", summary.lanes)


def _table(document: Document, title: str, rows: pd.DataFrame) -> None:
    if rows.empty:
        return
    document.heading(title)
    table = rows.head(_MOST_ROWS).rename(columns=lambda name: _TITLES.get(name, name.capitalize()))
    formats = {name: ",.3f" for name in table if name.endswith("(ms)")} | {"Calls": ",", "Busy": ".1%"}
    document.table(table.set_index(table.columns[0]), **formats)
    if len(rows) > _MOST_ROWS:
        document.note(f"These are the first {_MOST_ROWS} of {len(rows):,}.")
