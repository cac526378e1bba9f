"""Converts a column to finite numbers, or says which value is not one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.graphs.table import Table

_NUMBER = r"(?i)^([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|[-+]?inf(inity)?)$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?$"
_UNGROUPED = r"^[-+]?\d{{1,3}}(\{1}\d*)?$"
_ONE_GROUP = r"^[-+]?[1-9]\d{{0,2}}\{0}\d{{3}}$"
_NUMERIC_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
_SPACED_GROUP = "[\u00a0\u202f']([0-9]{3})"
MISSING = r"(?i)^(nan|na|n/a|#n/a|<na>|null|none|\\n|-|\?|-?inf)$"
MEND_ROW = "Mend or remove that row."


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def check_present(table: Table, column: int, what: str) -> None:
    values = table.columns[column]
    if values.null_count:
        row = pc.index(values.is_null(), True).as_py()
        raise table.bad_value(column, row, f"where {what} should be", MEND_ROW)


def read_numbers(table: Table, column: int, remedy: str = MEND_ROW) -> np.ndarray:
    """int64 where every value is written as a whole number that fits, and otherwise float64."""
    check_present(table, column, "a number")
    values = table.columns[column]
    if is_text(values):
        values = _parsed(table, column, remedy)
    kind = values.type
    if pa.types.is_integer(kind) and (kind != pa.uint64() or pc.max(values).as_py() < 2**63):
        return values.cast(pa.int64()).to_numpy()
    if not any(test(kind) for test in _NUMERIC_TYPES):
        raise table.bad_value(column, 0, "which is not a number", remedy)
    numbers = values.cast(pa.float64(), safe=False).to_numpy()
    bad = np.flatnonzero(~np.isfinite(numbers))
    if len(bad):
        count = f" ({len(bad):,} rows are like this)" if len(bad) > 1 else ""
        raise table.bad_value(column, int(bad[0]), f"which is not a finite number{count}", MEND_ROW)
    return numbers


def finite_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Those of a column's values that are plainly numbers."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    numbers = text.filter(matches(text, _NUMBER)).cast(pa.float64()).to_numpy()
    return numbers[np.isfinite(numbers)]


def _parsed(table: Table, column: int, remedy: str) -> pa.ChunkedArray:
    text = table.columns[column]
    # Where semicolons separate values, a point may well group thousands.
    if table.delimiter != ";" and (numbers := _cast(text)) is not None:
        return numbers
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\N{MINUS SIGN}", "-")
    text = _without_separators(table, column, pc.replace_substring_regex(text, _SPACED_GROUP, r"\1"))
    numbers = _cast(pc.replace_substring_regex(text, r"^\+", ""))
    if numbers is None:
        row = int(np.argmin(matches(text, _NUMBER)))
        raise table.bad_value(column, row, "where a number should be", MEND_ROW if row else remedy)
    return numbers


def _cast(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            text.slice(0, 100).cast(kind)  # a cast that fails is slow, so fail on a few values
            return text.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _without_separators(table: Table, column: int, text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell 1,234,567.5 and 1.234.567,5 plainly, where the column as a whole shows which is meant."""
    for group, point in (",.", ".,"):
        grouped = matches(text, _GROUPED.format(group, point))
        if not grouped.any() or not (grouped | matches(text, _UNGROUPED.format(group, point))).all():
            continue
        doubtful = matches(text, _ONE_GROUP.format(group))
        if doubtful[grouped].all() and not matches(text, rf"\{point}").any():
            if group == "." and table.delimiter != ";":
                break
            raise table.bad_value(
                column,
                int(np.argmax(doubtful)),
                f"whose {group!r} could mark thousands or decimals",
                "Save the file with commas between values, decimal points and no thousands separators.",
            )
        return pc.replace_substring(pc.replace_substring(text, group, ""), point, ".")
    return text if matches(text, r"\.").any() else pc.replace_substring(text, ",", ".")
