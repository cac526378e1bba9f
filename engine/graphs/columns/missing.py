"""Counts the nulls and infinities in the columns that a graph uses, and drops their rows if asked to."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from engine.errors import InputError
from engine.graphs.columns.ids import missing_ids
from engine.graphs.columns.values import missing_values
from engine.graphs.options import ReadOptions
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Remarks, Table

_SHOWN_COLUMNS = 12
_NOT_FINITE = r"(?i)[-+]?(nan|inf|infinity|[\d.]+e.*)"


@contextmanager
def whole_rows_of(
    table: Table,
    options: ReadOptions,
    remarks: Remarks,
    ends: Sequence[int],
    others: Mapping[int, str],
    features: Sequence[int] = (),
) -> Iterator[Table]:
    """The table without the rows that `--missing` drops, with a warning of all that are left out.

    `others` says what each further column should hold. Without that option, gaps are looked for only once
    the block has failed, as it must if there are any.
    """
    if table.rows != table.source_rows:
        total = "" if table.source_rows is None else f" of {table.source_rows:,}"
        remarks.warnings.append(f"Only the first {table.rows:,}{total} rows are used.")
    if options.missing is not None:
        required = [*others, *(features if options.missing == "drop" else ())]
        yield _drop_rows(table, _gaps(table, ends, required), remarks)
        return
    try:
        yield table
    except InputError as error:
        if gaps := _gaps(table, ends, [*others, *features]):
            wanted = {**dict.fromkeys(features, "a number"), **others, **dict.fromkeys(ends, "a node id")}
            raise _question(table, gaps, wanted, can_fill=not gaps.keys().isdisjoint(features)) from error
        raise


def list_counts(table: Table, counts: dict[int, int]) -> str:
    shown = [f"{count:,} in {table.label(column)}" for column, count in counts.items()]
    more = f", and others in {len(shown) - _SHOWN_COLUMNS} more columns" * (len(shown) > _SHOWN_COLUMNS)
    return ", ".join(shown[:_SHOWN_COLUMNS]) + more


def _gaps(table: Table, ends: Sequence[int], others: Sequence[int]) -> dict[int, np.ndarray]:
    """The rows that lack a value, for each column that has any."""
    found = {column: np.flatnonzero(missing_ids(table.columns[column])) for column in ends}
    found |= {column: np.flatnonzero(missing_values(table.columns[column])) for column in others}
    return {column: rows for column, rows in found.items() if len(rows)}


def _counts(table: Table, gaps: dict[int, np.ndarray]) -> str:
    return list_counts(table, {column: len(rows) for column, rows in gaps.items()})


def _question(
    table: Table, gaps: dict[int, np.ndarray], wanted: dict[int, str], can_fill: bool
) -> AmbiguityError:
    row, column = min((int(rows[0]), column) for column, rows in gaps.items())
    is_number = re.fullmatch(_NOT_FINITE, table.cell(column, row).strip()) and wanted[column] != "a node id"
    problem = "which is not a finite number" if is_number else f"where {wanted[column]} should be"
    fill = ", or --missing fill to give a feature its training mean" * can_fill
    remedy = f"Mend them, or pass --missing drop to leave out their rows{fill}."
    error = table.bad_value(column, row, problem, f"Missing or infinite: {_counts(table, gaps)}. {remedy}")
    return AmbiguityError(str(error), "missing", ("drop", "fill") if can_fill else ("drop",))


def _drop_rows(table: Table, gaps: dict[int, np.ndarray], remarks: Remarks) -> Table:
    if not gaps:
        return table
    keep = np.ones(table.rows, bool)
    for rows in gaps.values():
        keep[rows] = False
    kept = np.flatnonzero(keep)
    if not len(kept):
        raise InputError(
            f"Every row has a missing or infinite value: {_counts(table, gaps)}. Choose other columns."
        )
    remarks.warnings.append(
        f"Left out {table.rows - len(kept):,} row(s), the first in {table.locate(int(keep.argmin()))}, for "
        f"missing or infinite values: {_counts(table, gaps)}."
    )
    mask, locate = pa.array(keep), table.locate
    return dataclasses.replace(
        table,
        columns=[_filter(values, mask) for values in table.columns],
        locate=lambda row: locate(int(kept[row])),
        kept=kept,
    )


def _filter(values: pa.ChunkedArray, keep: pa.Array) -> pa.ChunkedArray:
    values = values.filter(keep)
    if not pa.types.is_dictionary(values.type):
        return values
    # A name that only dropped rows held must go too.
    used = pa.concat_arrays([chunk.indices for chunk in values.chunks]).dictionary_encode()
    names = values.chunks[0].dictionary
    return pa.chunked_array([pa.DictionaryArray.from_arrays(used.indices, names.take(used.dictionary))])
