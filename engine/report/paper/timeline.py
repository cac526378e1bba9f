"""Timelines on one axis: a heading for each, a row for each lane, a colour a stage."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.transforms import blended_transform_factory

from engine.profile.profile import AnyProfile
from engine.report.excerpt import Excerpt, Panel, excerpt
from engine.report.paper.sheet import INK, LINE_INCHES, RULE, Sheet

_BOLD_CHARACTERS = 50
_SMALL_CHARACTERS = 38  # across the narrowest plot


def draw_timeline(sheet: Sheet, profile: AnyProfile) -> None:
    shown = excerpt(profile)
    headings = [_heading(sheet, panel) for panel in shown.panels]
    height = sum(lines for *_, lines in headings) + sum(len(panel.lanes) + 0.6 for panel in shown.panels)
    axes = sheet.axes(height * LINE_INCHES, shown.axis)
    axes.grid(False)
    from_edge = blended_transform_factory(sheet.figure.transFigure, axes.transData)

    row, ticks = 0.0, {}
    for panel, (title, facts, lines) in zip(shown.panels, headings, strict=True):
        axes.text(0.012, row, title, transform=from_edge, va="top", weight="bold", in_layout=False)
        axes.text(shown.width_ms, row + lines - 1, facts, ha="right", va="top", in_layout=False)
        row += lines
        for name, spans in panel.lanes:
            middle = row + 0.5
            ticks[middle] = sheet.text(name, 22, 1)
            # Beneath the spans, and only as long as the trace: what follows its end is not idle time.
            axes.plot([0, min(panel.end_ms, shown.width_ms)], [middle, middle], color=RULE, lw=0.4, zorder=0)
            bars = list(zip(spans["start_ms"], spans["end_ms"] - spans["start_ms"], strict=True))
            colours = [shown.colour(stage) for stage in spans["stage"]]
            # The outline keeps a very short span in sight.
            axes.broken_barh(bars, (row + 0.09, 0.82), facecolors=colours, edgecolors=colours, lw=0.1)
            if "words" in spans:
                _name_spans(sheet, axes, spans, middle, shown)
            row += 1
        row += 0.6
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set(xlim=(0, shown.width_ms), ylim=(height - 0.3, 0))

    sheet.legend({name: Patch(color=colour, lw=0) for name, colour in shown.legend.items()})
    sheet.note(shown.note)


def _name_spans(sheet: Sheet, axes: Axes, spans: pd.DataFrame, y: float, shown: Excerpt) -> None:
    """Where there is room. A trace has more names than there are colours to tell apart."""
    for span in spans.itertuples():
        start, end = max(span.start_ms, 0), min(span.end_ms, shown.width_ms)
        room = int((end - start) / shown.width_ms * _SMALL_CHARACTERS)
        if room >= max(min(len(span.words), 6), 1):
            light = np.dot(to_rgb(shown.colour(span.stage)), (0.3, 0.59, 0.11)) > 0.5
            style = {"ha": "center", "va": "center_baseline", "size": 6, "color": INK if light else "white"}
            axes.text((start + end) / 2, y, sheet.text(span.words, room, 1), style, in_layout=False)


def _heading(sheet: Sheet, panel: Panel) -> tuple[str, str, int]:
    """The title, the facts, and the lines that they take. They share one where both fit."""
    title, facts = sheet.text(panel.title, _BOLD_CHARACTERS), sheet.text(panel.facts, lines=1)
    apart = bool(facts) and len(title) + len(facts) > _BOLD_CHARACTERS
    return title, facts, title.count("\n") + 1 + apart
