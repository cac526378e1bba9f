"""Parses dates as people write them, and asks where the day and the month could be swapped."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.graphs.columns.values import dictionary_codes, matches
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Remarks, Table, quote

_ISO_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
_IN_DIGITS = (
    r"(?i)^(?P<a>\d{4}|\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d?)"
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?:[ \x{a0}\x{202f}]?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?(?: UTC)?)?)?$"
)
_PLACES = {"day-first": ("c", "b", "a"), "month-first": ("c", "a", "b"), "year-first": ("a", "b", "c")}
"""Which of the three numbers are the year, the month and the day."""
_ZONE_AFTER_OFFSET = r"([-+]\d\d:?\d\d) ?[(\[][\w/ ]+[)\]]$"  # as in mail's "-0700 (PDT)"
_LAST_YEAR_OF_2000S = 68  # as in strptime
_NANOSECOND_YEARS = (1678, 2261)
_USE_ISO = "Write the dates as YYYY-MM-DD HH:MM:SS, or as numbers."


class _Reading(NamedTuple):
    """Of each distinct date."""

    ticks: np.ndarray
    unit: str
    valid: np.ndarray


def iso_type(text: pa.ChunkedArray) -> pa.DataType | None:
    """The type that pyarrow would parse the first values to."""
    return next((kind for kind in _ISO_TYPES if _cast(text[:100], kind) is not None), None)


def parse_dates(table: Table, column: int, text: pa.ChunkedArray, remarks: Remarks) -> pa.ChunkedArray:
    for kind in _ISO_TYPES:
        # A cast that fails is slow, so fail on a few values.
        if _cast(text[:100], kind) is not None and (parsed := _cast(text, kind)) is not None:
            return parsed
    codes, dates = dictionary_codes(text)
    dates = pc.replace_substring_regex(dates, _ZONE_AFTER_OFFSET, r"\1")
    readings = _in_digits(dates, remarks) or _in_words(dates)
    if table.date_order in readings:
        readings = {table.date_order: readings[table.date_order]}
    whole = {order: reading for order, reading in readings.items() if reading.valid.all()}
    if not whole:
        row = max((int(reading.valid[codes].argmin()) for reading in readings.values()), default=0)
        problem = f"a date spelt like {quote(dates[0])}" if row else "a known form of date"
        if table.date_order in readings:
            problem = f"a {table.date_order} date"
        raise table.bad_value(column, row, f"which is not {problem}", _USE_ISO)
    first, *others = whole.values()
    differs = np.any([other.ticks != first.ticks for other in others], axis=0)
    if differs.any():
        parts = "the day or the month" if "year-first" not in whole else "the year, the day or the month"
        remedy = f"Pass --date-order {' or '.join(whole)}. {_USE_ISO.replace('Write', 'Or write')}"
        error = table.bad_value(
            column, int(differs[codes].argmax()), f"which could have {parts} first", remedy
        )
        raise AmbiguityError(str(error), "date_order", tuple(whole))
    if (order := next(iter(whole))) in ("day-first", "month-first") or len(readings) > 1:
        remarks.notes.append(f"Dates such as {quote(dates[0])} are read with the {order.replace('-', ' ')}.")
    return pa.chunked_array([pa.array(first.ticks[codes], pa.timestamp(first.unit))])


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _in_digits(dates: pa.Array, remarks: Remarks) -> dict[str, _Reading]:
    """Each date may leave out its seconds, its time of day or its zone, as spreadsheets do."""
    found = pc.extract_regex(dates, _IN_DIGITS)
    if found.null_count:
        return {}

    def length(part: str) -> np.ndarray:
        return pc.binary_length(found.field(part)).to_numpy()

    def number(part: str) -> np.ndarray:
        return pc.utf8_lpad(found.field(part), 1, "0").cast(pa.int64()).to_numpy()

    hour, minute, second, twelve = number("hour"), number("minute"), number("second"), length("half") > 0
    clock_valid = (hour <= np.where(twelve, 12, 23)) & (minute < 60) & (second <= 60) & (number("hours") < 24)
    hour = np.where(twelve, hour % 12 + 12 * matches(found.field("half"), "[pP]"), hour)
    offset = (number("hours") * 60 + number("minutes")) * np.where(matches(found.field("sign"), "-"), -1, 1)
    seconds = (hour * 60 + minute - offset) * 60 + second
    digits, unit = (9, "ns") if length("fraction").max() > 6 else (6, "us")
    fraction = number("fraction") * 10 ** (digits - length("fraction").astype(np.int64))
    zoned = length("zone") > 0
    if zoned.any() and not zoned.all():
        bare = quote(dates[int(zoned.argmin())])
        remarks.warnings.append(f"Only some dates give a zone. The others, such as {bare}, are taken as UTC.")

    readings = {}
    for order, (year_at, month_at, day_at) in _PLACES.items():
        year, month, day, short = number(year_at), number(month_at), number(day_at), length(year_at) == 2
        spelt = (length(year_at) >= 2) & (length(month_at) <= 2) & (length(day_at) <= 2)
        if not spelt[0] or (order == "year-first" and short[0] and found.field("mark")[0].as_py() == "."):
            continue
        year = np.where(short, year + np.where(year <= _LAST_YEAR_OF_2000S, 2000, 1900), year)
        months = (year - 1970) * 12 + month - 1
        start, end = (m.astype("M8[M]").astype("M8[D]").astype(np.int64) for m in (months, months + 1))
        valid = spelt & clock_valid & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
        if unit == "ns":
            valid &= (year >= _NANOSECOND_YEARS[0]) & (year <= _NANOSECOND_YEARS[1])
        readings[order] = _Reading(
            ((start + day - 1) * 86_400 + seconds) * 10**digits + fraction, unit, valid
        )
    return readings


def _in_words(dates: pa.Array) -> dict[str, _Reading]:
    """Any other form that pandas knows. All must be spelt like the first."""
    import pandas as pd

    # pandas would take the words "now" and "today" for dates.
    series = dates.to_pandas().where(matches(dates, r"\d"))
    readings = {}
    for order, form in _formats(dates[0].as_py()).items():
        try:
            parsed = pa.array(pd.to_datetime(series, format=form, errors="coerce", utc=True))
        except (ValueError, re.error):  # the guess is not a format
            continue
        ticks = parsed.cast(pa.int64()).fill_null(0).to_numpy()
        readings[order] = _Reading(ticks, parsed.type.unit, parsed.is_valid().to_numpy(zero_copy_only=False))
    return readings


def _formats(date: str) -> dict[str, str]:
    """The `strptime` formats that could have given this date, by the order of their day and month."""
    from pandas.tseries.api import guess_datetime_format

    # pandas knows neither Excel's 31-Jan-24, nor that 12 AM and 1 PM are hours.
    plain, short_year = re.subn(r"(?i)^(\d\d?[- ][a-z]{3,}[- ])(\d\d)\b(?!:)", r"\g<1>20\2", date)
    plain = re.sub(r"(?i)\d\d?(:\d\d(?::\d\d)? ?)[ap]m", r"11\1AM", plain)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns when the day must come first
        form = guess_datetime_format(plain)
    if form is None:
        return {}
    form = form.replace("%Y", "%y") if short_year else form
    if form.startswith("%Y") or "%m" not in form or "%d" not in form:
        return {"": form}
    swapped = re.sub("%[dm]", lambda part: "%m" if part[0] == "%d" else "%d", form)
    day_first, month_first = sorted([form, swapped], key=lambda each: each.index("%d"))
    return {"day-first": day_first, "month-first": month_first}
