"""What every drawn timeline is made from: a window of time, with a panel for each run, schedule or trace."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.timeline import Timeline

MAX_SPANS = 4000
"""Plotly takes about half a second to zoom with this many bars."""
NARROWEST_GAP = 1 / 500
"""Of the window. No pointer could rest on a narrower one, and each bar slows the browser."""
IDLE, INFERRED = "idle", "idle, inferred"

_MOST_TURNS = 1500


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    side_rows: frozenset[int] = field(default=frozenset(), kw_only=True)
    """Those of the lanes that only help the one that computes, so that their idle time costs nothing."""
    lane_notes: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """What follows a lane's name in its label."""
    lanes: list[tuple[int, str]]
    """The worker and the lane of each row. A lane whose spans nest takes a row for each depth."""
    spans: pd.DataFrame
    """Those that touch the window, under their positions in the profile.

    Each has its `row`, and `start_ms` and `end_ms` from the window's start. One that stands for several
    has the share of it that they `fill`.
    """
    end_ms: float
    """Where the trace ends. What follows is not idle time."""
    origin_ns: int = 0
    """Where the window starts in the trace."""
    gaps: pd.DataFrame | None = None
    """The idle time to draw: row, start_ms, end_ms, idle_ms, cause, and a `stage` such as `IDLE`."""
    path: np.ndarray | None = None
    """The critical path to draw, from `follow_path`."""

    @property
    def lane_names(self) -> list[str]:
        return list(dict.fromkeys(lane for _, lane in self.lanes))


@dataclass(frozen=True, eq=False)
class Window:
    panels: list[Panel]
    width_ms: float
    total_spans: int
    first_step: int = 0
    shortened: bool = False
    """Whether it is narrower than was asked, to keep to the bound on spans."""
    too_deep: int = 0
    """Spans in the window that are not drawn, since too many others are open on their lane."""

    @property
    def drawn_spans(self) -> int:
        return sum(len(panel.spans) for panel in self.panels)

    @property
    def start_ms(self) -> float:
        return self.panels[0].origin_ns / 1e6

    def axis_title(self, beginning: str) -> str:
        return f"Time since {f'step {self.first_step} ended' if self.first_step else beginning} (ms)"


def in_ms(spans: pd.DataFrame, origin_ns: int = 0) -> pd.DataFrame:
    start, end = ((spans[name] - origin_ns) / 1e6 for name in ("start_ns", "end_ns"))
    return spans.assign(start_ms=start, end_ms=end)


def follow_path(timeline: Timeline, rows: np.ndarray, origin_ns: int, width_ms: float) -> np.ndarray:
    """The time and the row of each turn of the critical path. `rows` has each lane's, or -1 if hidden."""
    path = critical_path(timeline)
    # One more at each end, so that the line enters and leaves the window.
    first = max(0, int(np.searchsorted(path.end, origin_ns)) - 1)
    part = slice(first, np.searchsorted(path.start, origin_ns + width_ms * 1e6) + 1)
    row, start, end = rows[timeline.lane[path.spans[part]]], path.start[part], path.end[part]
    arrives, leaves = np.diff(row, prepend=-2) != 0, np.diff(row, append=-2) != 0
    row, start, end = row[arrives], start[arrives], end[leaves]
    kept = np.sort(np.argsort(start - end)[:_MOST_TURNS])
    times = (np.column_stack([start[kept], end[kept]]).ravel() - origin_ns) / 1e6
    return np.column_stack([times, np.where(row[kept] < 0, np.nan, row[kept]).repeat(2)])
