"""The report of a trace."""

import pandas as pd

from engine.analysis.trace.explain import TraceExplanation
from engine.analysis.trace.layout import lay_out_explained
from engine.analysis.trace.predict import Replayer
from engine.profile.trace_profile import TraceProfile
from engine.report import trace_words
from engine.report.cause_window import cut_causes, name_lanes
from engine.report.excerpt import trace_notes
from engine.report.figures.trace_causes import cause_timeline, choose_colours, trace_path_figure
from engine.report.figures.trace_times import gpu_figure
from engine.report.figures.traces import overview_figure, trace_timeline
from engine.report.glossary import define
from engine.report.offline.document import Document
from engine.report.trace_window import opening_window, overview

_MOST_ROWS = 30


def add_trace(document: Document, profile: TraceProfile, found: TraceExplanation) -> None:
    if profile.spans.empty:
        document.paragraph("This trace has no spans.")
        return
    document.paragraph("", found.verdict)
    if found.replayer is not None:
        _add_causes(document, found, found.replayer)
    for note in found.notes:
        document.note(note)
    unit, summary = trace_words.name_unit(found), found.summary
    if found.gpus:
        document.heading("Each GPU, over the whole trace")
        document.chart(gpu_figure(found.gpus))
        _table(document, trace_words.tabulate_gpus(found))
    shares = {
        f"The critical path by cause, in {unit}": (found.critical_path, "cause"),
        f"Why the GPU was idle, in {unit}": (found.idle, "cause"),
        f"Python's lines on the critical path, in {unit}": (found.lines, "line"),
    }
    tables = {title: trace_words.tabulate_times(*each, found) for title, each in shares.items()} | {
        f"Operators, in {unit}": found.operators,
        f"Kernels and copies, in {unit}": found.kernels,
        "Ranges, over the whole trace": summary.ranges,
        "Kernels and copies by range, over the whole trace": summary.kernels[
            ["kernel", "range", "calls", "gpu_ms"]
        ],
        "Lanes, over the whole trace": summary.lanes,
    }
    for title, rows in tables.items():
        if len(rows):
            document.heading(title)
            _table(document, rows)
    _add_spans(document, profile, found)


def _add_causes(document: Document, found: TraceExplanation, replayer: Replayer) -> None:
    colours, layout = choose_colours(found), lay_out_explained(replayer)
    window = cut_causes({"Timeline": layout})
    document.chart(trace_path_figure({"Critical path": found.critical_path}, colours, bool(found.steps)))
    document.chart(cause_timeline(window, [layout], [trace_words.describe_explained(layout)], colours))
    shown, lanes = len(window.panels[0].lanes), len(name_lanes(layout))
    document.note(
        f"Critical path: {define('critical path')}. Hover over idle time for its cause."
        + f" These are {shown} of {lanes} lanes, those with the most of that path first." * (shown < lanes)
    )
    document.heading("What to change")
    for advice in found.advice:
        document.paragraph(f"Predicted: {trace_words.describe_gain(advice)}.", advice.title)
        document.code(advice.code)
    if not found.advice:
        document.paragraph(trace_words.NO_ADVICE)
    for obstacle in found.obstacles.values():
        if obstacle not in found.notes:
            document.note(obstacle)


def _add_spans(document: Document, profile: TraceProfile, found: TraceExplanation) -> None:
    window = opening_window(profile, found.summary)
    document.heading("Every span, as recorded")
    document.chart(trace_timeline(window, found.summary))
    document.note(
        f"Shown: {window.drawn_spans:,} of {window.total_spans:,} spans. {trace_notes(found.summary, window)}"
    )
    if window.drawn_spans < window.total_spans:
        document.chart(overview_figure(overview(profile), window))
        document.note("The whole trace. A stronger blue is busier, and the red box is the window above.")


def _table(document: Document, rows: pd.DataFrame) -> None:
    table = rows.head(_MOST_ROWS).rename(columns=trace_words.TITLES)
    formats = {name: ",.3f" for name in table if name.endswith("(ms)")}
    formats |= {"Calls": ",.8g", "Share": ".1%", "Busy share": ".1%"}
    document.table(table.round({"Calls": 1}).set_index(table.columns[0]), **formats)
    if len(rows) > _MOST_ROWS:
        document.note(f"These are the first {_MOST_ROWS} of {len(rows):,}.")
