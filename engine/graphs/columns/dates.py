"""Parses dates as people write them, and asks where the day and the month could be swapped."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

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
_ORDERS = {"day-first": "%d %m %Y", "month-first": "%m %d %Y", "year-first": "%Y %m %d"}
_ZONE_AFTER_OFFSET = r"([-+]\d\d:?\d\d) ?[(\[][\w/ ]+[)\]]$"  # as in mail's "-0700 (PDT)"
_NANOSECOND_YEARS = range(1678, 2262)
_USE_ISO = "Write the dates as YYYY-MM-DD HH:MM:SS, or as numbers."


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
    whole = {order: reading for order, reading in readings.items() if not reading.hasnans}
    if not whole:
        row = max((int(reading.isna()[codes].argmax()) for reading in readings.values()), default=0)
        problem = f"a date spelt like {quote(dates[0])}" if row else "a known form of date"
        if table.date_order in readings:
            problem = f"a {table.date_order} date"
        raise table.bad_value(column, row, f"which is not {problem}", _USE_ISO)
    first, *others = whole.values()
    differs = np.any([other != first for other in others], axis=0)
    if differs.any():
        parts = "the day or the month" if "year-first" not in whole else "the year, the day or the month"
        remedy = f"Pass --date-order {' or '.join(whole)}. {_USE_ISO.replace('Write', 'Or write')}"
        error = table.bad_value(
            column, int(differs[codes].argmax()), f"which could have {parts} first", remedy
        )
        raise AmbiguityError(str(error), "date_order", tuple(whole))
    if (order := next(iter(whole))) in ("day-first", "month-first") or len(readings) > 1:
        remarks.notes.append(f"Dates such as {quote(dates[0])} are read with the {order.replace('-', ' ')}.")
    return pa.chunked_array([pa.array(first.to_numpy()[codes])])


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _in_digits(dates: pa.Array, remarks: Remarks) -> dict[str, pd.DatetimeIndex]:
    """Each date may leave out its seconds, its time of day or its zone, as spreadsheets do."""
    found = pc.extract_regex(dates, _IN_DIGITS)
    if found.null_count:
        return {}

    def number(part: str) -> np.ndarray:
        return pc.utf8_lpad(found.field(part), 1, "0").cast(pa.int64()).to_numpy()

    hour, minute, second = map(number, ("hour", "minute", "second"))
    twelve = matches(found.field("half"), ".")
    clock_valid = (hour <= np.where(twelve, 12, 23)) & (minute < 60) & (second <= 60) & (number("hours") < 24)
    hour = np.where(twelve, hour % 12 + 12 * matches(found.field("half"), "[pP]"), hour)
    offset = (number("hours") * 60 + number("minutes")) * np.where(matches(found.field("sign"), "-"), -1, 1)
    seconds = (hour * 60 + minute - offset) * 60 + second
    nanoseconds = pc.utf8_rpad(found.field("fraction"), 9, "0").cast(pa.int64()).to_numpy()
    clocks = pd.to_timedelta(seconds * 10**9 + nanoseconds, "ns").where(clock_valid)
    is_fine, zoned = (nanoseconds % 1000).any(), matches(found.field("zone"), ".")
    if zoned.any() and not zoned.all():
        bare = quote(dates[int(zoned.argmin())])
        remarks.warnings.append(f"Only some dates give a zone. The others, such as {bare}, are taken as UTC.")

    days, readings = pc.binary_join_element_wise(*map(found.field, "abc"), " ").dictionary_encode(), {}
    for order, form in _ORDERS.items():
        short_year = "" if order == "year-first" and found.field("mark")[0].as_py() == "." else r"|\d\d"
        spelling = re.sub("%[dm]", r"\\d\\d?", form).replace("%Y", rf"(\d{{4}}{short_year})")
        if re.fullmatch(spelling, days[0].as_py()):
            long, short = (_parse(days.dictionary, each) for each in (form, form.replace("%Y", "%y")))
            day = long.where(long.notna(), short)
            day = day.where(np.isin(day.year, _NANOSECOND_YEARS)) if is_fine else day
            readings[order] = day[days.indices.to_numpy()] + clocks.as_unit("ns" if is_fine else "us")
    return readings


def _parse(dates: pa.Array, form: str) -> pd.DatetimeIndex:
    """With NaT for each that is not of this form. pandas would take "now" and "today" for dates."""
    text = pc.if_else(matches(dates, r"\d"), dates, None).to_numpy(zero_copy_only=False)
    return pd.to_datetime(text, format=form, errors="coerce", utc=True).tz_localize(None)


def _in_words(dates: pa.Array) -> dict[str, pd.DatetimeIndex]:
    """Any other form that pandas knows. All must be spelt like the first."""
    with suppress(ValueError, re.error):  # the guess is not a format
        return {order: _parse(dates, form) for order, form in _formats(dates[0].as_py()).items()}
    return {}


def _formats(date: str) -> dict[str, str]:
    """The `strptime` formats that could have given this date, by the order of their day and month."""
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
