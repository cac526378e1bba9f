"""Reads a file's table. The first rows of a large one decide which columns to keep, and in what type."""

from contextlib import suppress

import pyarrow as pa

from engine.graphs.columns import names
from engine.graphs.columns.dates import iso_type
from engine.graphs.columns.layout import Layout, add_header_roles, choose_layout, chosen_roles
from engine.graphs.columns.signal_table import is_long_table
from engine.graphs.columns.times import holds_dates, spelling_matters, time_parts
from engine.graphs.columns.values import is_blank, is_text, matches, plain_numbers
from engine.graphs.formats.collect import NAMES, KindError, Kinds
from engine.graphs.formats.containers import Contents, Format
from engine.graphs.formats.delimited import read_delimited
from engine.graphs.formats.sidecars import feature_row_column
from engine.graphs.options import NO_TIME, ROLES, ReadOptions
from engine.graphs.table import Remarks, Table

_WORDS = r"^[^\d]*\pL|^\s*0x|\pL.*\pL"  # unlike any number, "1e9" included
_FRACTION = r"\.\d*[1-9]\d*$"


def read_head(contents: Contents, options: ReadOptions, remarks: Remarks) -> Table:
    """The first rows, which for a small file are all."""
    return _read(contents, options, remarks, None)


def read_table(contents: Contents, options: ReadOptions) -> tuple[Table, Remarks]:
    remarks = Remarks()
    head = read_head(contents, options, remarks)
    counted = head.source_rows is not None or options.edge_features is None
    if head.rows == head.source_rows or (head.rows == options.rows and counted):
        return head, remarks
    kinds = _kinds(head, options)
    del head
    with suppress(KindError):
        return _read(contents, options, remarks := Remarks(), kinds), remarks
    # As text, the odd value can be read in its column's light, or shown in a message.
    kinds = {column: kind for column, kind in kinds.items() if kind in (NAMES, pa.null())}
    return _read(contents, options, remarks := Remarks(), kinds), remarks


def _read(contents: Contents, options: ReadOptions, remarks: Remarks, kinds: Kinds | None) -> Table:
    if contents.note:
        remarks.notes.append(contents.note)
    if contents.format is Format.PARQUET:
        from engine.graphs.formats.parquet import read_parquet  # slow to import

        table = read_parquet(contents.files, options, kinds)
    else:
        table = read_delimited(contents.file, options, remarks, kinds)
    return table.spelt_as(options)


def _kinds(head: Table, options: ReadOptions) -> Kinds:
    chosen = options.chosen_columns()
    if chosen.keys() - ROLES or NO_TIME in chosen.items() or names.snapshot_columns(head.names or []):
        return {}
    if options.signal_columns is not None or is_long_table(head):
        return {}
    roles = chosen_roles(head, options)
    add_header_roles(head, roles)
    if len(roles) == 3:
        return _kinds_of_layout(head, choose_layout(head, options, Remarks()))
    # The values must decide, and all of them have a say.
    kinds = {}
    for column, values in enumerate(head.columns):
        if is_text(values) and not holds_dates(values) and matches(values, _WORDS).mean() > 0.9:
            kinds[column] = NAMES
        elif _has_floats(head, column) and matches(values, _FRACTION).any():  # so it holds no ids
            kinds[column] = pa.float64()
    return kinds


def _has_floats(head: Table, column: int) -> bool:
    parsed = None if spelling_matters(head.columns[column]) else plain_numbers(head, column)
    return parsed is not None and pa.types.is_floating(parsed.type)


def _kinds_of_layout(head: Table, layout: Layout) -> Kinds:
    time = time_parts(head, layout.time)
    needed = {layout.src, layout.dst, *time, *layout.features, layout.label, feature_row_column(head)}
    kinds = {
        column: pa.null()
        for column, values in enumerate(head.columns)
        if column not in needed and not is_blank(values)
    }
    for column in (layout.src, layout.dst):
        if is_text(head.columns[column]) and column not in layout.features:
            kinds[column] = NAMES
    for column in {layout.time, *layout.features} - {layout.src, layout.dst}:
        values = head.columns[column]
        if column == layout.time and is_text(values) and holds_dates(values) and len(time) == 1:
            if kind := iso_type(values):
                kinds[column] = kind
        elif _has_floats(head, column):
            kinds[column] = pa.float64() if layout.standardise or column == layout.time else pa.float32()
    return kinds
