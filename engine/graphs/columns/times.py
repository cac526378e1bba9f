"""Converts a column of numbers or dates to times. Dates become seconds since 1970."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.columns.dates import parse_dates
from engine.graphs.columns.digit_dates import digit_dates
from engine.graphs.columns.values import (
    MEND_ROW,
    as_numpy,
    as_text,
    check_present,
    is_text,
    matches,
    read_numbers,
    release_memory,
)
from engine.graphs.formats.delimiters import BLANKS
from engine.graphs.table import Remarks, Table, quote

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d|\.\d)|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)(?!\d|\.\d)|\d{8}T\d"
    rf"|([a-z]+,? )?(\d\d?[- ]{_MONTH}[-, ]+\d\d|{_MONTH}\.? +\d\d?,? \d\d)",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?(?P<ending> ?[ap]m|Z| ?[-+]\d\d:?\d\d)?", re.IGNORECASE)
_HALF_DAY = r"(?i)^\s*[ap]m\s*$"
_HOUR_ABOVE_12 = r"^\s*(1[3-9]|2\d):"
_ZONE = r"^(UTC|GMT|[-+](0\d|1[0-4]):?(00|30|45)|[A-Z]{1,3}[SDE]T)$"
_ROUNDED = r"^\s*\d([.,]\d{1,5})?E\+(09|1\d)\s*$"
_YEAR_AND_MONTH = r"^\s*((19|20)\d\d\.\d\d?|(0\d|1[0-2])\.\d\d)\s*$"
_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
CHOOSE_TIME = "Name another column with --columns time=…, or pass --columns snapshot=… if these are labels."


def _first(column: pa.ChunkedArray) -> str:
    """The first value that is not blank, so that a gap in the first row does not hide a column's kind."""
    texts = ((value.as_py() or "").strip() for value in as_text(column[:100]))
    return next(filter(None, texts), "")


def holds_dates(column: pa.ChunkedArray) -> bool:
    if is_text(column):
        return bool(DATE.match(_first(column)))
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def time_parts(table: Table, column: int) -> list[int]:
    """The columns that one time occupies: a day may be followed by a time of day, AM or PM, and a zone."""
    if column in table.joined[:1]:
        return list(table.joined)
    parts = [column]
    if column + 1 == len(table.columns) or not holds_dates(table.columns[column]):
        return parts
    day, clock = map(_first, table.columns[column : column + 2])
    if ":" in day or not (spelt := _CLOCK.fullmatch(clock)):
        return parts
    parts.append(column + 1)

    def next_holds(pattern: str) -> bool:
        after = parts[-1] + 1
        return after < len(table.columns) and all(matches(as_text(table.columns[after][:100]), pattern))

    # Blanks cut one value apart. A true column of AM or PM counts unless the time of day settles that.
    cut = table.delimiter == BLANKS
    if next_holds(_HALF_DAY) and (
        cut or not (spelt["ending"] or matches(as_text(table.columns[column + 1]), _HOUR_ABOVE_12).any())
    ):
        parts.append(parts[-1] + 1)
    if cut and next_holds(_ZONE):
        parts.append(parts[-1] + 1)
    return parts


def spelling_matters(column: pa.ChunkedArray) -> bool:
    """As floats, 2020.10 would be 2020.1, and 1.70004E+12 would not show that it has lost digits."""
    return is_text(column) and bool(matches(column[:100], f"{_ROUNDED}|{_YEAR_AND_MONTH}").mean() > 0.5)


def read_times(table: Table, column: int, remarks: Remarks) -> tuple[np.ndarray, bool]:
    """The times, and whether they are known to be seconds."""
    parts = time_parts(table, column)
    for part in parts:
        check_present(table, part, "a time")
    return (_joined_times if column in table.joined else _times)(table, parts, remarks)


def _joined_times(table: Table, parts: list[int], remarks: Remarks) -> tuple[np.ndarray, bool]:
    import pandas as pd

    units: list[str] = []
    values: list[np.ndarray] = []
    for part in parts:
        if _CLOCK.fullmatch(_first(table.columns[part])):
            clocks = pc.utf8_trim_whitespace(table.columns[part].cast(pa.string()))
            dates = parse_dates(table, part, pc.binary_join_element_wise("1970-01-01", clocks, " "), remarks)
            numbers, in_seconds = _seconds(dates), True
        elif values and not holds_dates(table.columns[part]):
            numbers, in_seconds = read_numbers(table, part), False
        else:
            numbers, in_seconds = _times(table, [part], remarks)
        units.append("second" if in_seconds else names.time_part(table.name(part)))
        values.append(numbers)
    if units[:2] == ["year", "month"]:
        count = 2 + (units[2:3] == ["day"])
        days = pd.to_datetime({"day": 1} | dict(zip(units[:count], values, strict=False)), errors="coerce")
        if days.hasnans:
            problem = f"which makes no date with {table.labels(parts[1:count])}"
            raise table.bad_value(parts[0], int(days.isna().argmax()), problem, MEND_ROW)
        units[:count], values[:count] = ["second"], [days.to_numpy("M8[s]").astype(np.int64)]
    if _SECONDS.keys() >= {*units}:
        return np.sum([part * _SECONDS[unit] for part, unit in zip(values, units, strict=True)], axis=0), True
    times = values[0].astype(np.float64)
    for finer in values[1:]:  # of unknown units, so each fills one step of the part before it
        times = times * (np.ptp(finer) + 1) + (finer - finer.min())
    return times, False


def _times(table: Table, parts: list[int], remarks: Remarks) -> tuple[np.ndarray, bool]:
    column, values = parts[0], table.columns[parts[0]]
    if holds_dates(values):
        remarks.notes.append("Dates are read as seconds since 1970, and as UTC unless they give a zone.")
        return _seconds(_timestamps(table, parts, remarks)), True
    if pa.types.is_duration(values.type):
        return _seconds(values), True
    times = read_numbers(table, column, CHOOSE_TIME)
    if not times.max().item() - times.min().item() < (2**63 if times.dtype == np.int64 else np.inf):
        raise InputError(f"The times in {table.label(column)} span more than 64 bits hold. {CHOOSE_TIME}")
    if values.type == pa.float32() and np.abs(times).max() > 2**24:
        remarks.warnings.append("The times came as float32, which merges close ones. Pass int64 or float64.")
    if is_text(values) and matches(values[:100], _ROUNDED).mean() > 0.5:
        remarks.warnings.append(
            f"Times such as {quote(_first(values))} have lost digits, as in a spreadsheet. Save them in full."
        )
    dates = digit_dates(table, column, times)
    if dates is None:
        # The table need not hold a second copy, unless that is smaller and these are about to be sorted.
        if values.type != pa.int32() or (times[1:] >= times[:-1]).all():
            table.columns[column] = pa.chunked_array([times])
            del values
            release_memory()
        return times, False
    remarks.notes.append(f"Times such as {quote(_first(values))} are read as dates, here {dates[0]}.")
    return _seconds(dates), True


def _seconds(values: Any) -> np.ndarray:
    ticks, a_second = as_numpy(values.cast(pa.int64()), np.int64), _TICKS_A_SECOND[values.type.unit]
    if not (ticks % a_second).any():
        return np.floor_divide(ticks, a_second, out=ticks)
    seconds = ticks % a_second / a_second
    return np.add(np.floor_divide(ticks, a_second, out=ticks), seconds, out=seconds)


def _timestamps(table: Table, parts: list[int], remarks: Remarks) -> Any:
    values = table.columns[parts[0]]
    if len(parts) > 1:
        texts = [pc.utf8_trim_whitespace(table.columns[part].cast(pa.string())) for part in parts]
        values = pc.binary_join_element_wise(*texts, " ")
    if not is_text(values):
        return values if pa.types.is_timestamp(values.type) else values.cast(pa.timestamp("ms"), safe=False)
    return parse_dates(table, parts[0], pc.utf8_trim_whitespace(values), remarks)
