"""Edge features from a table's columns: checked, filled if asked, and standardised if the user chose them."""

import dataclasses

import numpy as np

from engine.errors import InputError
from engine.graphs.columns.layout import Layout
from engine.graphs.columns.missing import list_counts
from engine.graphs.columns.values import missing_values, read_numbers
from engine.graphs.file_features import Features
from engine.graphs.limits import check_fits
from engine.graphs.options import ReadOptions
from engine.graphs.table import Remarks, Table

Scales = tuple[tuple[str, float, float], ...]

_COLUMNS_AT_ONCE = 16  # a cache line of each row
_REMEDY = "Mend that row, or choose columns of numbers with --features."


def column_features(
    table: Table,
    layout: Layout,
    order: np.ndarray | None,
    training: int,
    options: ReadOptions,
    remarks: Remarks,
) -> tuple[Features, Scales, np.ndarray | None]:
    """The table's rows in the given order, of which the first `training` set each column's scale.

    The last result marks the values that were filled in, if any were.
    """
    check_fits(4 * table.rows * len(layout.features))
    features = np.empty((table.rows, len(layout.features)), np.float32)
    scales, counts = [], {}
    fill, given = options.missing == "fill", options.given_scales()
    filled = np.zeros(features.shape if fill else 0, bool)
    for start in range(0, len(layout.features), _COLUMNS_AT_ONCE):
        columns = layout.features[start : start + _COLUMNS_AT_ONCE]
        group = np.empty((len(columns), table.rows), np.float32)
        for index, column in enumerate(columns):
            values = (numbers_with_gaps if fill else read_numbers)(table, column, _REMEDY)
            values = values if order is None else values[order]
            with np.errstate(all="ignore"):
                if fill or layout.standardise:
                    mean, divisor = given.get(table.reference(column)) or _scale(
                        table, column, values[:training]
                    )
                if fill and (gaps := np.isnan(values)).any():
                    values, counts[column] = np.where(gaps, mean, values), int(gaps.sum())
                    filled[:, start + index] = gaps
                if layout.standardise:
                    # In 64 bits, or a column of large, close values would lose their differences.
                    values = (values - mean) / divisor
                    scales.append((table.reference(column), mean, divisor))
                group[index] = values
            if not (finite := np.isfinite(group[index])).all():
                row = int(np.argmin(finite) if order is None else order[~finite].min())
                raise table.bad_value(column, row, "which is too large for float32", "Rescale it.")
        features[:, start : start + len(columns)] = group.T
    if counts:
        remarks.warnings.append(
            f"Missing or infinite values get their column's training mean: {list_counts(table, counts)}."
        )
    return features, tuple(scales), filled if counts else None


def _scale(table: Table, column: int, training: np.ndarray) -> tuple[float, float]:
    known = training[~np.isnan(training)]
    if not len(known):
        raise InputError(f"No training event has a value in {table.label(column)}. Choose other features.")
    if known.min() == known.max():  # its computed deviation may be rounding noise, not 0
        return float(known[0]), 1.0
    if not np.isfinite(deviation := float(known.std())):
        raise InputError(f"The values in {table.label(column)} are too large to standardise. Rescale them.")
    return float(known.mean()), deviation


def numbers_with_gaps(table: Table, column: int, remedy: str) -> np.ndarray:
    """A column's numbers, with NaN for each that is missing."""
    rows = np.flatnonzero(~missing_values(table.columns[column]))
    numbers = np.full(table.rows, np.nan)
    if len(rows):
        columns = [
            values.take(rows) if each == column else values for each, values in enumerate(table.columns)
        ]
        present = dataclasses.replace(table, columns=columns, locate=lambda row: table.locate(int(rows[row])))
        numbers[rows] = read_numbers(present, column, remedy)
    return numbers
