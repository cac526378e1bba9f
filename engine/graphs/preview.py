"""A file's first rows, and the reader's choice of columns: what a user needs to answer its questions."""

import dataclasses
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from engine.errors import InputError
from engine.graphs.columns.edge_list import is_edge_list, with_ends
from engine.graphs.columns.guess import NoTimeColumn
from engine.graphs.columns.layout import add_header_roles, choose_layout, chosen_roles
from engine.graphs.columns.snapshot_list import snapshot_column, snapshot_roles
from engine.graphs.columns.values import as_text
from engine.graphs.formats.containers import find_contents
from engine.graphs.formats.tables import read_head
from engine.graphs.load import reading
from engine.graphs.options import NO_TIME, ReadOptions
from engine.graphs.table import Remarks, Table
from engine.util.files import expand_user

_SHOWN_ROWS = 8


@dataclass(frozen=True)
class Preview:
    """All three are empty for a graph that is not a table, such as a matrix."""

    columns: list[str]
    """Each column as `--columns` takes it: its name, or else its position."""
    rows: list[list[str]]
    roles: dict[str, str]
    """The column for each of `src`, `dst`, `time`, `snapshot` and `weight` that the reader can decide."""


def preview(path: str | os.PathLike[str], **reading_options: Any) -> Preview:
    """Reads only the start of the file. It raises if there is no table to show, and never over the roles."""
    options = dataclasses.replace(ReadOptions.of(reading_options), rows=None)
    with reading(path):
        contents = find_contents(expand_user(path), options.member)
        if not contents.is_table:
            return Preview([], [], {})
        try:
            table = read_head(contents, options, Remarks())
        except InputError:  # the first rows may still be sound
            table = read_head(contents, dataclasses.replace(options, rows=_SHOWN_ROWS), Remarks())
    columns = [table.reference(column) for column in range(len(table.columns))]
    cells = (as_text(values[:_SHOWN_ROWS]).fill_null("").to_pylist() for values in table.columns)
    roles = {
        role: "+".join(columns[part] for part in (table.joined if column in table.joined[:1] else [column]))
        for role, column in _roles(table, options).items()
    }
    return Preview(columns, [list(row) for row in zip(*cells, strict=True)], roles)


def _roles(table: Table, options: ReadOptions) -> dict[str, int]:
    roles: dict[str, int] = {}
    with suppress(InputError):
        roles = chosen_roles(table, options)
        if (label := snapshot_column(table, options, Remarks())) is not None:
            roles["snapshot"] = label
            return snapshot_roles(table, roles, options)
        if NO_TIME not in options.chosen_columns().items():
            add_header_roles(table, roles)
        try:
            layout = choose_layout(table, options, Remarks())
            return {"src": layout.src, "dst": layout.dst, "time": layout.time}
        except NoTimeColumn:
            if is_edge_list(table, options, times_wanted=True):
                return with_ends(table, roles, options)
    return roles
