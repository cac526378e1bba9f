"""Converts a column to finite numbers, or says which value is not one."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Table

_NUMBER = r"(?i)^([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|[-+]?inf(inity)?)$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?$"
_UNGROUPED = r"^[-+]?\d{{1,3}}(\{1}\d*)?$"
_ONE_GROUP = r"^[-+]?[1-9]\d{{0,2}}\{0}\d{{3}}$"
_DECIMAL = r"^-?(\d{{4,}}\{0}\d+|\d+\{0}(\d\d?|\d{{4,}}))$"
_NUMERIC_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
_SPACED_GROUP = "[\u00a0\u202f']([0-9]{3})"
MISSING = r"(?i)^([-+]?(nan|inf|infinity|∞)|n/?a|(?-i:NaT)|<na>|null|none|\\n|[-?]|#(n/a|[a-z/0]+!))?$"
_DECIMAL_MARKS = {"point": ".", "comma": ","}
MEND_ROW = "Mend or remove that row."


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column if is_text(column) else column.cast(pa.string())


def as_numpy(column: pa.ChunkedArray, kind: type) -> np.ndarray:
    """One array of our own, with no copy on the way."""
    chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
    return np.concatenate(chunks, dtype=kind, casting="unsafe")


def dictionary_codes(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's index into the column's distinct values, and those values. There may be no nulls."""
    chunks = column.dictionary_encode().chunks
    codes = as_numpy(pa.chunked_array([chunk.indices for chunk in chunks]), np.int32)
    distinct = chunks[-1].dictionary
    del chunks
    release_memory()
    return codes, distinct


def release_memory() -> None:
    """pyarrow keeps what it has freed, and NumPy cannot use that."""
    pa.default_memory_pool().release_unused()


def is_blank(column: pa.ChunkedArray) -> bool:
    """As the last column is, where every line ends with a delimiter."""
    return is_text(column) and column[0].as_py() == "" and bool(pc.all(pc.equal(column, "")).as_py())


def spelt_missing(text: pa.ChunkedArray) -> np.ndarray:
    return matches(pc.utf8_trim_whitespace(text), MISSING)


def missing_values(column: pa.ChunkedArray) -> np.ndarray:
    """Where a column of numbers or dates has none, or one that is not finite."""
    missing = column.is_null().to_numpy()
    if is_text(column):
        text = pc.utf8_trim_whitespace(column)
        missing = missing | spelt_missing(text)
        column = pc.if_else(matches(text, _NUMBER), text, "0").cast(pa.float64())
    if pa.types.is_floating(column.type):
        missing = missing | ~np.isfinite(column.to_numpy())
    return missing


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
        values = _parse_numbers(table, column, remedy)
    kind = values.type
    if pa.types.is_integer(kind) and (kind != pa.uint64() or pc.max(values).as_py() < 2**63):
        return as_numpy(values, np.int64)
    if not any(test(kind) for test in _NUMERIC_TYPES):
        raise table.bad_value(column, 0, "which is not a number", remedy)
    numbers = as_numpy(
        values if pa.types.is_floating(kind) else values.cast(pa.float64(), safe=False), np.float64
    )
    bad = np.flatnonzero(~np.isfinite(numbers))
    if len(bad):
        count = f" ({len(bad):,} rows are like this)" if len(bad) > 1 else ""
        raise table.bad_value(column, int(bad[0]), f"which is not a finite number{count}", MEND_ROW)
    return numbers


def finite_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Those of a column's values that are plainly numbers."""
    text = pc.utf8_trim_whitespace(as_text(column))
    numbers = text.filter(matches(text, _NUMBER)).cast(pa.float64()).to_numpy()
    return numbers[np.isfinite(numbers)]


def plain_numbers(table: Table, column: int) -> pa.ChunkedArray | None:
    """A column of text as numbers, if pyarrow can parse it as it stands."""
    return _cast(table.columns[column]) if is_text(table.columns[column]) and _has_points(table) else None


def _has_points(table: Table) -> bool:
    """Where semicolons separate values, a point may well group thousands."""
    return table.decimal == "point" or (table.decimal is None and table.delimiter != ";")


def _parse_numbers(table: Table, column: int, remedy: str) -> pa.ChunkedArray:
    if (numbers := plain_numbers(table, column)) is not None:
        return numbers
    text = table.columns[column]
    if table.decimal is None and (numbers := _plain_decimals(text)) is not None:
        return numbers
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\N{MINUS SIGN}", "-")
    text = _without_separators(table, column, pc.replace_substring_regex(text, _SPACED_GROUP, r"\1"))
    numbers = _cast(pc.replace_substring_regex(text, r"^\+", ""))
    if numbers is None:
        row = int(np.argmin(matches(text, _NUMBER)))
        raise table.bad_value(column, row, "where a number should be", MEND_ROW if row else remedy)
    return numbers


def _plain_decimals(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """A short cut, for a column with one kind of mark that its first values show to be a decimal one."""
    for mark, other in (",.", ".,"):
        if matches(text[:100], _DECIMAL.format(mark)).any() and not _holds(text, other):
            parts = (pc.replace_substring(chunk, ",", ".").cast(pa.float64()) for chunk in text.chunks)
            with suppress(pa.ArrowInvalid):
                return pa.chunked_array(list(parts))
    return None


def _holds(text: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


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
    mark = _DECIMAL_MARKS.get(table.decimal or "")
    for group, point in (",.", ".,"):
        if mark == group or not _holds(text, group):
            continue
        grouped = matches(text, _GROUPED.format(group, point))
        if not grouped.any() or not (grouped | matches(text, _UNGROUPED.format(group, point))).all():
            continue
        doubtful = matches(text, _ONE_GROUP.format(group))
        if mark is None and doubtful[grouped].all() and not _holds(text, point):
            if group == "." and _has_points(table):
                break
            problem = f"whose {group!r} could mark thousands or decimals"
            remedy = "Say what marks decimals, with --decimal point or --decimal comma."
            error = table.bad_value(column, int(np.argmax(doubtful)), problem, remedy)
            raise AmbiguityError(str(error), "decimal", tuple(_DECIMAL_MARKS))
        return pc.replace_substring(pc.replace_substring(text, group, ""), point, ".")
    return text if mark == "." or _holds(text, ".") else pc.replace_substring(text, ",", ".")
