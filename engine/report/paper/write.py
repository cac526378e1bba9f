"""Writes one figure as SVG or PDF."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from engine.profile.profile import AnyProfile
from engine.report.paper.accuracy import draw_test, draw_validation
from engine.report.paper.breakdown import draw_stages
from engine.report.paper.sheet import Sheet, drawing
from engine.report.paper.speedups import draw_speedups
from engine.report.paper.timeline import draw_timeline

_DRAWERS: dict[str, Callable[[Sheet, Any], None]] = {
    "timeline": draw_timeline,
    "speedups": draw_speedups,
    "stages": draw_stages,
    "test": draw_test,
    "validation": draw_validation,
}


def write_figure(profile: AnyProfile, path: Path, format: str, figure: str) -> None:
    with drawing(path, format) as sheet:
        _DRAWERS[figure](sheet, profile)
