"""Finds dates that are spelt as numbers, such as 20231230, 301223 and 12.2023."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.graphs.columns.values import as_text, matches
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Table

_CLOCKS = ("", "%H", "%H%M", "%H%M%S")
_FORMS = {
    "day-first": ["%d%m%y", *(f"%d%m%Y{clock}" for clock in _CLOCKS)],
    "month-first": ["%m%Y", "%m.%Y", "%m%y", "%m.%y", "%m%d%y", *(f"%m%d%Y{clock}" for clock in _CLOCKS)],
    "year-first": ["%Y%m", "%Y.%m", "%y%m%d", *(f"%Y%m%d{clock}" for clock in _CLOCKS)],
}
_LIKE_COUNTS = ("%m%y", "%m.%y")
"""Too many numbers fit these, so it takes a leading zero to raise the doubt."""
_PLAIN = ("%Y%m", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_RESTORED = {",": ".", r"\.0+$": "", r"^(\d\d?\.\d{3})$": r"\10", r"^(\d(\d\d){2,})$": r"0\1"}
"""Saved as numbers, 01122023 and 12.2020 lose their zeros."""
_SAMPLE = 100


def digit_dates(table: Table, column: int, numbers: np.ndarray) -> pa.ChunkedArray | None:
    """None for plain numbers. It asks unless the year leads, or one reading alone finds the rows in order."""
    values, given = table.columns[column], table.date_order
    sample = _digits(values.take(np.arange(0, len(values), len(values) // _SAMPLE + 1)))
    readings: dict[str, pa.ChunkedArray] = {}
    for order in (order for order in _FORMS if given in (None, order)):
        for form in (
            form for form in _FORMS[order] if form not in _LIKE_COUNTS or matches(sample, "^0").any()
        ):
            misfits = _parse(sample, form).null_count
            if misfits and not (given and 10 * misfits < len(sample)):
                continue
            dates = _parse(_digits(values), form)
            if dates.null_count and given:
                row = pc.index(dates.is_null(), True).as_py()
                raise table.bad_value(column, row, f"which is not a {given} date", "Mend it.")
            if not dates.null_count:
                if given or form in _PLAIN:
                    return dates
                readings.setdefault(order, dates)
    # Where only the last two digits differ, as in any short count, dates would be in the same order.
    if numbers.max() // 100 == numbers.min() // 100 and (numbers % 1 == 0).all():
        return None
    ordered = [dates for dates in readings.values() if _rises(dates.to_numpy())]
    if len(ordered) == 1 and not _rises(numbers):
        return ordered[0]
    if given != "none" and _lack_a_year(numbers, padded=not readings and any(matches(sample, r"^0\d"))):
        remedy = "Add the year to dates, as in YYYY-MM-DD, or pass --date-order none for numbers."
        error = table.bad_value(column, 0, "which could be a date with no year or a plain number", remedy)
        raise AmbiguityError(str(error), "date_order", ("none",))
    if not readings:
        return None
    remedy = f"Pass --date-order {' or '.join(readings)} for dates, or --date-order none for numbers."
    error = table.bad_value(column, 0, "which could be a date or a plain number", remedy)
    raise AmbiguityError(str(error), "date_order", (*readings, "none"))


def _lack_a_year(numbers: np.ndarray, padded: bool) -> bool:
    """As 3012 and 0101 do, or 30.12 and 01.01. Sorted as numbers, they would lose their order."""
    if numbers.min() < 1 or numbers.max() > 3112 or _rises(numbers):
        return False
    pairs = np.divmod(
        (numbers * 100).round(6) if numbers.max() < 32 and (numbers % 1).any() else numbers, 100
    )
    for day, month in (pairs, pairs[::-1]):
        if np.isin(day, range(1, 32)).all() and np.isin(month, range(1, 13)).all():
            days = month * 100 + day
            if padded or np.count_nonzero(np.diff(days) < 0) <= (days[-1] < days[0]):  # over one new year
                return True
    return False


def _digits(values: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(as_text(values))
    for lost, restored in _RESTORED.items():
        text = pc.replace_substring_regex(text, lost, restored)
    return text


def _parse(text: pa.ChunkedArray, form: str) -> pa.ChunkedArray:
    # strptime itself takes any number of digits.
    fields = {"%Y": r"(19|20)\d\d", "%m": r"\d\d?" if "." in form else r"\d\d", ".": r"\."}
    digits = re.sub(r"%\w|\.", lambda field: fields.get(field[0], r"\d\d"), form)
    return pc.strptime(pc.if_else(matches(text, f"^{digits}$"), text, None), form, "s", error_is_null=True)


def _rises(times: np.ndarray) -> bool:
    return bool((times[1:] >= times[:-1]).all())
