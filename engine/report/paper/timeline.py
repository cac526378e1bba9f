"""Timelines on one axis: a heading for each, a row for each lane, a colour a stage."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.transforms import blended_transform_factory

from engine.profile.profile import AnyProfile
from engine.report.excerpt import excerpt, legend
from engine.report.figures.style import GREY
from engine.report.paper.sheet import INK, LINE_INCHES, RULE, Sheet

_BOLD_CHARACTERS = 50
_SMALL_CHARACTERS = 38  # across the narrowest plot


def draw_timeline(sheet: Sheet, profile: AnyProfile) -> None:
    shown = excerpt(profile)
    panels, width, colours = shown.window.panels, shown.window.width_ms, legend(shown.window)
    headings = [_heading(sheet, panel.title, facts) for panel, facts in zip(panels, shown.facts, strict=True)]
    height = sum(lines for *_, lines in headings) + sum(len(panel.lanes) + 0.6 for panel in panels)
    axes = sheet.axes(height * LINE_INCHES, shown.axis)
    axes.grid(False)
    from_edge = blended_transform_factory(sheet.figure.transFigure, axes.transData)

    row, ticks = 0.0, {}
    for panel, (title, facts, lines) in zip(panels, headings, strict=True):
        axes.text(0.012, row, title, transform=from_edge, va="top", weight="bold", in_layout=False)
        axes.text(width, row + lines - 1, facts, ha="right", va="top", in_layout=False)
        row += lines
        several = any(worker for worker, _ in panel.lanes)
        for number, (worker, lane) in enumerate(panel.lanes):
            middle, spans = row + 0.5, panel.spans[panel.spans["row"] == number]
            named = panel.lanes.index((worker, lane)) == number
            ticks[middle] = sheet.text(lane + f" {worker}" * several, 22, 1) * named
            # Beneath the spans, and only as long as the trace: what follows its end is not idle time.
            axes.plot([0, min(panel.end_ms, width)], [middle, middle], color=RULE, lw=0.4, zorder=0)
            bars = list(zip(spans["start_ms"], spans["end_ms"] - spans["start_ms"], strict=True))
            fills = [colours.get(stage, GREY) for stage in spans["stage"]]
            # The outline keeps a very short span in sight.
            axes.broken_barh(bars, (row + 0.09, 0.82), facecolors=fills, edgecolors=fills, lw=0.1)
            if "words" in spans:
                _name_spans(sheet, axes, spans.assign(fill=fills), middle, width)
            row += 1
        row += 0.6
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set(xlim=(0, width), ylim=(height - 0.3, 0))

    sheet.legend({name: Patch(color=colour, lw=0) for name, colour in colours.items()})
    sheet.note(shown.note)


def _name_spans(sheet: Sheet, axes: Axes, spans: pd.DataFrame, y: float, width: float) -> None:
    """Where there is room. A trace has more names than there are colours to tell apart."""
    for span in spans.itertuples():
        start, end = max(span.start_ms, 0), min(span.end_ms, width)
        room = int((end - start) / width * _SMALL_CHARACTERS)
        if room >= max(min(len(span.words), 6), 1):
            light = np.dot(to_rgb(span.fill), (0.3, 0.59, 0.11)) > 0.5
            style = {"ha": "center", "va": "center_baseline", "size": 6, "color": INK if light else "white"}
            axes.text((start + end) / 2, y, sheet.text(span.words, room, 1), style, in_layout=False)


def _heading(sheet: Sheet, title: str, facts: str) -> tuple[str, str, int]:
    """The title, the facts, and the lines that they take. They share one where both fit."""
    title, facts = sheet.text(title, _BOLD_CHARACTERS), sheet.text(facts, lines=1)
    apart = bool(facts) and len(title) + len(facts) > _BOLD_CHARACTERS
    return title, facts, title.count("\n") + 1 + apart
