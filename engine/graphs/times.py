"""Converts a column of numbers or dates to times. Dates become seconds since 1970."""

import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.errors import InputError
from engine.graphs.table import Remarks, Table, quote
from engine.graphs.values import check_present, is_text, matches, read_numbers

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d|\.\d)|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)(?!\d|\.\d)|\d{8}T\d"
    rf"|([a-z]+,? )?(\d\d?[- ]{_MONTH}[-, ]+\d\d|{_MONTH}\.? +\d\d?,? \d\d)",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m|Z| ?[-+]\d\d:?\d\d)?", re.IGNORECASE)
_DIGIT_DATES = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
CHOOSE_TIME = "If another column is the time, name it with --columns time=…"
_USE_ISO = "Write the dates as YYYY-MM-DD HH:MM:SS, or as numbers."


def _first(column: pa.ChunkedArray) -> str:
    return str(column[0].as_py()).strip()


def holds_dates(column: pa.ChunkedArray) -> bool:
    if is_text(column):
        return bool(DATE.match(_first(column)))
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def clock_column(table: Table, column: int) -> int | None:
    """The next column, if this one has only the day and that one the time of day."""
    if column + 1 < len(table.columns) and holds_dates(table.columns[column]):
        day, clock = map(_first, table.columns[column : column + 2])
        if ":" not in day and _CLOCK.fullmatch(clock):
            return column + 1
    return None


def read_times(table: Table, column: int, remarks: Remarks) -> tuple[np.ndarray, bool]:
    """The times, and whether they are known to be seconds."""
    check_present(table, column, "a time")
    values = table.columns[column]
    if holds_dates(values):
        remarks.notes.append("Dates are read as seconds since 1970, and as UTC unless they give a zone.")
        return _seconds(_timestamps(table, column)), True
    if pa.types.is_duration(values.type):
        return _seconds(values), True
    times = read_numbers(table, column, CHOOSE_TIME)
    if not times.max().item() - times.min().item() < (2**63 if times.dtype == np.int64 else np.inf):
        raise InputError(f"The times in {table.label(column)} span more than 64 bits hold. {CHOOSE_TIME}")
    if values.type == pa.float32() and np.abs(times).max() > 2**24:
        remarks.warnings.append("The times came as float32, which merges close ones. Pass int64 or float64.")
    dates = _digit_dates(times)
    if dates is None:
        return times, False
    remarks.warnings.append(
        f"Times such as {times[0]} are read as dates, and turned into seconds since 1970."
    )
    return _seconds(dates), True


def _seconds(values: Any) -> np.ndarray:
    ticks = values.cast(pa.int64()).to_numpy(zero_copy_only=False)
    whole, rest = np.divmod(ticks, _TICKS_A_SECOND[values.type.unit])
    return whole + rest / _TICKS_A_SECOND[values.type.unit] if rest.any() else whole


def _digit_dates(times: np.ndarray) -> pa.Array | None:
    """As numbers, 20240131 and 20240201 would be 70 days apart."""
    low, high = str(times.min()), str(times.max())
    if times.dtype != np.int64 or len(low) != len(high) or len(low) not in _DIGIT_DATES:
        return None
    if not "1900" <= low[:4] <= high[:4] < "2100":
        return None
    dates = pc.strptime(pa.array(times).cast(pa.string()), _DIGIT_DATES[len(low)], "s", error_is_null=True)
    return None if dates.null_count else dates


def _timestamps(table: Table, column: int) -> Any:
    values = table.columns[column]
    clock = clock_column(table, column)
    if clock is not None:
        check_present(table, clock, "a time of day")
        parts = [pc.utf8_trim_whitespace(part.cast(pa.string())) for part in (values, table.columns[clock])]
        values = pc.binary_join_element_wise(*parts, " ")
    if not is_text(values):
        return values if pa.types.is_timestamp(values.type) else values.cast(pa.timestamp("ms"))
    values = pc.utf8_trim_whitespace(values)
    for kind in (
        pa.timestamp("us"),
        pa.timestamp("us", "UTC"),
        pa.timestamp("ns"),
        pa.timestamp("ns", "UTC"),
    ):
        try:
            values.slice(0, 100).cast(kind)  # a cast that fails is slow, so fail on a few values
            return values.cast(kind)
        except pa.ArrowInvalid:
            continue
    return _spelt_dates(table, column, values)


def _spelt_dates(table: Table, column: int, text: pa.ChunkedArray) -> pa.Array:
    """Dates that are not ISO 8601. All must be spelt like the first, and have only one reading."""
    import pandas as pd

    first = _first(text)
    # pandas would take the words "now" and "today" for dates.
    series = text.to_pandas().where(matches(text, r"\d"))
    readings = [pd.to_datetime(series, format=form, errors="coerce", utc=True) for form in _formats(first)]
    whole = [reading for reading in readings if not reading.isna().any()]
    if not whole:
        row = max((int(reading.isna().argmax()) for reading in readings), default=0)
        problem = (
            f"which is not a date spelt like {quote(first)}" if row else "which is not a known form of date"
        )
        raise table.bad_value(column, row, problem, _USE_ISO)
    differs = whole[0] != whole[-1]
    if differs.any():
        raise table.bad_value(
            column, int(differs.argmax()), "which could have the day or the month first", _USE_ISO
        )
    return pa.array(whole[0])


def _formats(date: str) -> list[str]:
    """The `strptime` formats that could have given this date."""
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns when the day must come first
        form = guess_datetime_format(date)
    if form is None:
        return []
    if form.startswith("%Y") or "%m" not in form:
        return [form]
    return [form, re.sub("%[dm]", lambda part: "%m" if part[0] == "%d" else "%d", form)]
