"""The figures' text and colours. These suit a light and a dark background, so none asks for the theme."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

from engine.profile.run import Run
from engine.strategies.stage_words import stage_words

GREY = "#8A9099"
FAINT = "rgba(138, 144, 153, 0.25)"
BLUE = "#2F86D1"
RED = "#D9480F"
VIOLET = "#8F8BF0"
LETTERS_ACROSS = 130
"""That fit a plot on a small screen."""

_STRATEGY_COLOURS = {
    "serial": GREY,
    "dedup": "#B8892B",
    "prefetch": "#C364C5",
    "microbatch": "#0A9184",
    "hierarchical": "#E8743B",
    "lookahead": BLUE,
    "stale": "#6BA82E",
}
SERIES_COLOURS = (BLUE, "#E8743B", "#0A9184", "#C364C5", "#B8892B", VIOLET, "#6BA82E")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_LABEL_WIDTH, _HOVER_WIDTH = 31, 48


def text(name: str) -> str:
    """A name that Plotly shows as it is. It reads tags and links, `%{…}` templates and `$…$` maths."""
    escaped = html.escape(" ".join(name.split()), quote=False)
    return escaped.replace("%", "&#37;").replace("$", "&#36;")


def shorten(name: str, letters: int) -> str:
    return text(name if len(name) <= letters else name[: letters - 1] + "…")


def wrap(name: str) -> list[str]:
    return [
        text(line)
        for line in textwrap.wrap(name, _LABEL_WIDTH, break_on_hyphens=False, max_lines=4, placeholder="…")
    ]


def stage_key(stage: str, on_snapshots: bool = False) -> str:
    """A stage's entry in a legend, which says what it does."""
    name, gist, _ = stage_words(stage, on_snapshots)
    return f"<b>{name}</b>: {gist}" if gist else text(name)


def stage_hover(stage: str, on_snapshots: bool, details: str) -> str:
    """A template of the stage's name, then `details`, then its meaning."""
    name, _, meaning = stage_words(stage, on_snapshots)
    lines = "".join(f"<br><i>{text(line)}</i>" for line in textwrap.wrap(meaning, _HOVER_WIDTH))
    return f"<b>{text(name)}</b>{details}{lines}<extra></extra>"


def hatch_inexact(runs: Sequence[Run]) -> dict[str, Any]:
    return {"shape": ["" if run.exact else "/" for run in runs], "size": 6, "solidity": 0.45}


def strategy_colour(run: Run) -> str:
    return _STRATEGY_COLOURS.get(run.strategy, VIOLET)


def dash(position: int) -> str:
    return _DASHES[position % len(_DASHES)]


def run_lines(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A colour for each strategy, and a dash for each of its runs."""
    return [
        {
            "color": strategy_colour(run),
            "dash": dash(sum(other.strategy == run.strategy for other in runs[:position])),
            "width": 1.6,
        }
        for position, run in enumerate(runs)
    ]
