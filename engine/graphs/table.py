"""Columns of values in their source's order, before anything is known about what they mean."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from engine.errors import InputError
from engine.graphs.columns.names import calendar_columns
from engine.graphs.options import ReadOptions

_SHOWN_CHARACTERS = 60
_SHOWN_COLUMNS = 12
_SHOWN_NAMES = 8


def quote(value: object) -> str:
    """A user's value as short, printable text."""
    text = str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")


def quote_some(names: list[str]) -> str:
    return ", ".join(map(quote, names[:_SHOWN_NAMES])) + ", …" * (len(names) > _SHOWN_NAMES)


@dataclass
class Remarks:
    """What will become a graph's notes and warnings."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    columns: list[pa.ChunkedArray]
    names: list[str] | None
    """One for each column, or None where there is no header."""
    source_rows: int | None
    """How many rows there are without `--rows`; None if the rest were not read."""
    locate: Callable[[int], str] = "row {}".format
    """Says where a row is, in the source's own terms."""
    comments: tuple[str, ...] = ()
    delimiter: str = ""
    decimal: str | None = None
    date_order: str | None = None
    """How the user says that numbers and dates are spelt."""
    joined: tuple[int, ...] = ()
    """Columns that make one time, from the largest unit to the smallest."""
    kept: np.ndarray | None = None
    """Where rows were dropped, the source's row for each that is left."""

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def spelt_as(self, options: ReadOptions) -> Self:
        chosen, names = options.chosen_columns(), self.names or []
        time = str(chosen.get("time", chosen.get("snapshot", "")))
        parts = time.split("+") if "+" in time and time not in names else []
        joined = [self.find(part.strip(), "--columns") for part in parts] if time else calendar_columns(names)
        return replace(self, decimal=options.decimal, date_order=options.date_order, joined=tuple(joined))

    def cell(self, column: int, row: int) -> str:
        """As text, which is empty for a null."""
        return self.columns[column][row : row + 1].cast(pa.string())[0].as_py() or ""

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def label(self, column: int) -> str:
        name = self.name(column)
        return f"column {quote(name)}" if name else f"column {column}"

    def reference(self, column: int) -> str:
        """The column as an option names it: by name if that is its alone, and otherwise by position."""
        names, name = self.names or [], self.name(column)
        if name and "," not in name and names.count(name) == 1:
            return name
        return f"#{column}" if str(column) in names else str(column)

    def labels(self, columns: list[int]) -> str:
        more = f" and {len(columns) - _SHOWN_COLUMNS} more" if len(columns) > _SHOWN_COLUMNS else ""
        return ", ".join(self.label(column) for column in columns[:_SHOWN_COLUMNS]) + more

    def preview(self) -> str:
        """Each column's position, with its name or first value: what a user needs to choose one."""
        shown = self.names or [self.cell(column, 0) for column in range(len(self.columns))]
        items = [f"{index}: {quote(value)}" for index, value in enumerate(shown[:_SHOWN_COLUMNS])]
        return ", ".join(items) + (", …" if len(shown) > _SHOWN_COLUMNS else "")

    def find(self, wanted: str | int, option: str) -> int:
        """The column with this name, or else at this position."""
        text, names = str(wanted), self.names or []
        if isinstance(wanted, str):
            matches = [index for index, name in enumerate(names) if name == text] or [
                index for index, name in enumerate(names) if name.casefold() == text.casefold()
            ]
            if len(matches) > 1:
                raise InputError(
                    f"Several columns are named {quote(text)}. Give {option} a position: {self.preview()}."
                )
            if matches:
                return matches[0]
        if "+" in text and self.joined and option == "--columns":
            return self.joined[0]
        position = text.removeprefix("#")  # for where another column is named by that number
        if position in map(str, range(len(self.columns))):
            return int(position)
        raise InputError(f"{option} names {quote(text)}, but the columns are {self.preview()}.")

    def bad_value(self, column: int, row: int, problem: str, remedy: str) -> InputError:
        value = self.cell(column, row)
        shown = quote(value) if value.strip() else "nothing"
        return InputError(f"In {self.locate(row)}, {self.label(column)} holds {shown}, {problem}. {remedy}")
