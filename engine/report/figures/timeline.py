"""Every run's spans on one time axis: a row for each lane of each worker, a colour a stage."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.compare.accuracy import speedup_words
from engine.analysis.compare.headline import Headline
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.idle import idle_gaps
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import batch_words
from engine.analysis.timeline.timeline import SLOWER_WORKER
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures import draw, timeline_speeds
from engine.report.figures.style import BLUE, GREY, stage_hover, stage_key, text
from engine.report.figures.timeline_marks import bar_id, span_of
from engine.report.figures.timeline_stack import stack_panels
from engine.report.follow import gap_words
from engine.report.view import IDLE, NARROWEST_GAP, Panel, Window, follow_path
from engine.report.window import rows_of
from engine.strategies.strategy import DISK, STAGES
from engine.strategies.summaries import summary_for
from engine.util.words import milliseconds, pluralise

_HEADING_LETTERS = 165  # that fit across a laptop's page
_LABEL_SHARE, _WORKER_LABEL_SHARE = 0.075, 0.14  # of the width, for the lanes' names beside the speedups
_READING = (
    "More steps in the same time is better. Idle time costs speed on the compute lane, not on the others"
)
_COLUMNS = ["run", "worker", "lane", "stage", "batch", "batches", "start_ms", "end_ms", "rows", "bytes"]
_HOVER = (
    ", %{customdata[0]}<br>%{customdata[1]:.3~r} ms, from %{base:.3~f} ms%{customdata[2]}<br>%{customdata[3]}"
)


def timeline_figure(
    runs: Sequence[Run],
    window: Window,
    answers: Sequence[Headline] = (),
    *,
    gaps: bool = False,
    path: bool = False,
) -> draw.Chart:
    """With the profile's `answers`, each run's speedup is drawn beside it.

    `gaps` draws each idle gap with its cause, and `path` marks the critical path.
    """
    panels = [
        _mark(run, panel, window.width_ms, shown, gaps, path)
        for shown, (run, panel) in enumerate(zip(runs, window.panels, strict=True))
    ]
    made, tops = stack_panels(
        replace(window, panels=panels),
        [_heading(run, bool(answers)) for run in runs],
        _draw_stages,
        _COLUMNS,
        window.axis_title("the first step began"),
        _READING,
        least_rows=timeline_speeds.ROWS * bool(answers),
        name_workers=True,
    )
    if answers:
        room = _WORKER_LABEL_SHARE if any(run.config.workers > 1 for run in runs) else _LABEL_SHARE
        made.update_xaxes(domain=[timeline_speeds.SHARE + room, 1])
        timeline_speeds.add_speeds(made, runs, window, answers, tops)
    return made


def batch_figure(run: Run, window: Window, followed: Collection[int], chosen: int) -> draw.Chart:
    """One run's timeline, in which the `followed` spans stand out and the `chosen` one is ringed."""
    made = timeline_figure([run], window, gaps=True)
    for bars in made.select_traces(lambda trace: trace.meta in (*run.definition.lanes, DISK)):
        positions = [span_of(name)[1] for name in bars.ids]
        bars.marker.opacity = [1 if position in followed else 0.22 for position in positions]
        if chosen in positions:
            start, length, row = (values[positions.index(chosen)] for values in (bars.base, bars.x, bars.y))
            ring = {"x0": start, "x1": start + length, "y0": row - 0.55, "y1": row + 0.55}
            made.add_shape(type="rect", line={"color": BLUE, "width": 2}, **ring)
    title = f"Time (ms), from {window.start_ms:,.3f} ms into the timeline"
    return made.update_layout(xaxis_title_text=title)


def _mark(run: Run, panel: Panel, width_ms: float, shown: int, gaps: bool, path: bool) -> Panel:
    spans = panel.spans.assign(on_snapshots=run.config.on_snapshots, several=run.config.workers > 1)
    panel = replace(panel, spans=spans)
    if path and panel.lanes:
        timeline = run_timeline(run)
        panel = replace(
            panel,
            spans=spans.assign(critical=spans.index.isin(critical_path(timeline).spans)),
            path=follow_path(timeline, rows_of(run, panel.lanes), panel.origin_ns, width_ms),
        )
    return replace(panel, gaps=_list_gaps(run, panel, width_ms, shown)) if gaps and panel.lanes else panel


def _list_gaps(run: Run, panel: Panel, width_ms: float, shown: int) -> pd.DataFrame:
    """Those between spans; and the waits for a slower worker, which lie within spans."""
    gaps = idle_gaps(run_timeline(run))
    row = rows_of(run, panel.lanes)[gaps.lane]
    start, end = (gaps.start - panel.origin_ns) / 1e6, (gaps.end - panel.origin_ns) / 1e6
    seen = (row >= 0) & (np.minimum(end, width_ms) - np.maximum(start, 0) >= NARROWEST_GAP * width_ms)
    table = pd.DataFrame({"row": row, "start_ms": start, "end_ms": end, "idle_ms": end - start})[seen]
    return table.assign(
        stage=np.where(gaps.cause[seen] == gaps.causes.index(SLOWER_WORKER), SLOWER_WORKER, IDLE),
        cause=[gap_words(run, gap) for gap in table.index],
        id=[bar_id(shown, gaps.waiting[gap], gap) for gap in table.index],
    )


def _draw_stages(spans: pd.DataFrame) -> list[go.Bar]:
    by_stage = dict(list(spans.groupby("stage")))
    return [
        _bars(stage, by_stage[stage]) for stage in dict.fromkeys([*STAGES, *by_stage]) if stage in by_stage
    ]


def _heading(run: Run, speed_is_drawn: bool) -> str:
    facts = [] if speed_is_drawn else [f"{milliseconds(run.ms_per_step)} a step, {speedup_words(run)}."]
    if run.definition.uses_depth:
        one, many = ("step", "steps") if run.config.on_snapshots else ("batch", "batches")
        facts.append(f"Depth {run.depth}: works {run.depth} {one if run.depth == 1 else many} ahead.")
    if chunks := run.config.chunks:
        facts.append(f"In {pluralise(chunks, 'chunk')}.")
    if run.contended:
        facts.append("Another program was using the GPU.")
    facts.append(summary_for(run.definition, [run.config.model]))
    words = textwrap.shorten(
        " ".join(facts), max(_HEADING_LETTERS - len(run.label) * 4 // 3, 60), placeholder="…"
    )
    return f"<span style='font-size:14px'><b>{text(run.label)}</b></span>   {text(words)}"


def _bars(stage: str, spans: pd.DataFrame) -> go.Bar:
    on_snapshots = spans["on_snapshots"].all()
    details = [
        (
            batch_words(span.batch, span.batches, span.on_snapshots),
            span.end_ms - span.start_ms,
            _moved(span.rows, "nodes" if span.on_snapshots else "rows", span.bytes),
            f"worker {span.worker} of " * span.several + text(span.run),
        )
        for span in spans.itertuples()
    ]
    return draw.span_bars(
        spans,
        STAGE_COLOURS.get(stage, GREY),
        name=stage_key(stage, on_snapshots),
        meta=text(stage),
        unselected={"marker": {"opacity": 0.7}},
        ids=list(map(bar_id, spans["shown"], spans.index)),
        customdata=details,
        hovertemplate=stage_hover(stage, on_snapshots, _HOVER),
    )


def _moved(rows: int, noun: str, size: int) -> str:
    parts = [f"{count:,} {unit}" for count, unit in ((rows, noun), (size, "bytes")) if count]
    return "<br>" + ", ".join(parts) if parts else ""
