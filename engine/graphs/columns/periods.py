"""Turns a column of regular times into numbered periods."""

from typing import NamedTuple

import numpy as np

from engine.errors import InputError
from engine.graphs.columns.times import read_times
from engine.graphs.table import Remarks, Table

_MOST_JITTER, _DAY = 0.01, 86_400  # of a period; seconds
_RESAMPLE = "Resample the signals to regular times."


class Periods(NamedTuple):
    of_rows: np.ndarray
    count: int  # type: ignore[assignment]
    length: float | None
    """In the times' unit, if they tell it."""


def read_periods(table: Table, column: int | None, one_row_each: bool, remarks: Remarks) -> Periods:
    """Without a column, each row is the next period. One that no row has is missing."""
    if column is None:
        return Periods(np.arange(table.rows), table.rows, None)
    times, in_seconds = read_times(table, column, remarks)
    distinct, first_row, of_rows = np.unique(times, return_index=True, return_inverse=True)
    if one_row_each and len(distinct) < len(times):
        row = int(np.setdiff1d(np.arange(len(times)), first_row)[0])
        remedy = "Give each time one row, and in UTC if the clocks changed."
        raise table.bad_value(column, row, "which is an earlier row's time too", remedy)
    if len(distinct) == 1:
        return Periods(of_rows, 1, None)
    if by_month := in_seconds and np.diff(distinct).min() >= 28 * _DAY and np.ptp(np.diff(distinct)) > 0:
        distinct = distinct.astype("M8[s]").astype("M8[M]").astype(np.int64)
    gaps = np.sort(np.diff(distinct))
    length = float(gaps[(len(gaps) - 1) // 2]) or 1
    places = (distinct - distinct[0]) / length
    periods = np.rint(places).astype(np.int64)
    if (is_off := (np.abs(places - periods) > _MOST_JITTER) | (np.diff(periods, prepend=-1) == 0)).any():
        unit = " months" if by_month else " s" * in_seconds
        problem = f"which is irregular: most times are {length:g}{unit} apart"
        raise table.bad_value(column, int(first_row[is_off.argmax()]), problem, _RESAMPLE)
    if (lacking := int(periods[-1]) + 1 - len(periods)) > len(periods):
        raise InputError(f"Its times skip {lacking:,} periods, and it has only {len(periods):,}. {_RESAMPLE}")
    if lacking:
        remarks.warnings.append(f"The times skip {lacking:,} period(s), whose values count as missing.")
    return Periods(periods[of_rows], int(periods[-1]) + 1, None if by_month else length)
