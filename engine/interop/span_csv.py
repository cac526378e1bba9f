"""A table with a row for each span, for spreadsheets and data frames."""

import csv
from pathlib import Path

import pandas as pd

from engine.interop.timelines import timelines
from engine.profile.profile import AnyProfile

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(profile: AnyProfile, path: Path) -> None:
    runs = timelines(profile)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("run", "label", "graph", *runs[0].settings, *runs[0].columns))
        for number, run in enumerate(runs):
            shared = (number, run.label, run.graph, *run.settings.values())
            for span in run.spans[list(run.columns)].itertuples(index=False):
                writer.writerow(map(inert, (*shared, *span)))


def inert(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    if cell is pd.NA:
        return ""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
