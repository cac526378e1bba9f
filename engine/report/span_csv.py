"""A table with a row for each span, for spreadsheets and data frames."""

import csv
from pathlib import Path

from engine.trace.profile import Profile
from engine.trace.run import SPAN_COLUMNS

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(profile: Profile, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("run", "label", "graph", "strategy", "depth", *SPAN_COLUMNS))
        for number, run in enumerate(profile.runs):
            shared = (number, run.label, run.graph.name, run.strategy, run.depth)
            for span in run.spans[list(SPAN_COLUMNS)].itertuples(index=False):
                writer.writerow(map(_inert, (*shared, *span)))


def _inert(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
