"""Converts two columns of node ids, which may be any numbers or names, to small codes."""

import unicodedata
from decimal import Decimal
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.graphs.columns.values import (
    MEND_ROW,
    MISSING,
    as_numpy,
    as_text,
    check_present,
    dictionary_codes,
    is_text,
    matches,
    missing_values,
)
from engine.graphs.table import Remarks, Table, quote

_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_AT_ONCE = 1 << 16
_MOST_DIGITS = 4000  # Python prints no more
_PLAIN_BELOW = 10**18
_ID_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_dictionary)
_NUMBER = r"(?i)^[-+]?\d+([.,]\d*)?(e[-+]?\d{1,2})?$"
_PUNCTUATION = {"[‘’]": "'", "[“”]": '"', "[‐–—]": "-", "[\u200b\ufeff]": ""}
_SPREADSHEETS_ROUND_FROM = 10**11


def read_ids(table: Table, src: int, dst: int, remarks: Remarks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The int32 code of each source and destination, and the id of each code. Some codes may be unused."""
    for column in (src, dst):
        check_present(table, column, "a node id")
    ends = [table.columns[src], table.columns[dst]]
    if all(pa.types.is_integer(values.type) for values in ends):
        bounds = [bound.as_py() for values in ends for bound in pc.min_max(values).values()]
        if max(map(abs, bounds)) < _PLAIN_BELOW:
            return _integer_codes(ends, min(bounds), max(bounds))
    (src_codes, src_ids), (dst_codes, dst_ids) = (_encode(table, column, remarks) for column in (src, dst))
    src_codes, dst_codes, ids = _merge(src_codes, src_ids, dst_codes, dst_ids)
    if _all_match(ids, _PLAIN_INTEGER):
        ids = ids.cast(pa.int64())
    else:
        _warn_of_lookalikes(ids, remarks)
    return src_codes, dst_codes, ids.to_numpy(zero_copy_only=False)


def missing_ids(values: pa.ChunkedArray) -> np.ndarray:
    """Where a column has no id. Among names, "NA" may be a real one."""
    if not (is_text(values) or pa.types.is_dictionary(values.type)):
        return missing_values(values)
    codes, ids = dictionary_codes(as_text(values).fill_null("") if values.null_count else values)
    ids = pc.utf8_trim_whitespace(ids)
    missing = matches(ids, MISSING)
    return (missing if (missing | matches(ids, _NUMBER)).all() else matches(ids, "^$"))[codes]


def _integer_codes(
    ends: list[pa.ChunkedArray], low: int, high: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if high - low <= len(ends[0]) // 2:  # close enough together to be their own codes
        src, dst = (as_numpy(values, np.int32) for values in ends)
        for codes in (src, dst):
            codes -= np.array(low).astype(np.int32)  # both wrap around alike
        return src, dst, np.arange(low, high + 1)
    (src, src_ids), (dst, dst_ids) = map(dictionary_codes, ends)
    src, dst, ids = _merge(src, src_ids.cast(pa.int64()), dst, dst_ids.cast(pa.int64()))
    return src, dst, ids.to_numpy()


def _merge(
    src: np.ndarray, src_ids: pa.Array, dst: np.ndarray, dst_ids: pa.Array
) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """Two columns' codes into one list of ids."""
    code, ids = dictionary_codes(pa.chunked_array([src_ids, dst_ids]))
    if not np.array_equal(code[: len(src_ids)], np.arange(len(src_ids))):  # tidying made some equal
        _recode(src, code)
    return src, _recode(dst, code[len(src_ids) :]), ids


def _recode(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    for start in range(0, len(codes), _AT_ONCE):
        codes[start : start + _AT_ONCE] = new.take(codes[start : start + _AT_ONCE])
    return codes


def _all_match(ids: pa.Array, pattern: str) -> bool:
    return bool(matches(ids[:100], pattern).all() and matches(ids, pattern).all())


def _encode(table: Table, column: int, remarks: Remarks) -> tuple[np.ndarray, pa.Array]:
    """Each row's index into the column's distinct values, and those values as tidy text."""
    values = table.columns[column]
    if not (is_text(values) or any(test(values.type) for test in _ID_TYPES)):
        raise table.bad_value(column, 0, "which is not a node id", "Choose columns with --columns.")
    codes, distinct = dictionary_codes(values)

    def refuse(bad: np.ndarray, problem: str, remedy: str) -> None:
        if bad.any():
            raise table.bad_value(column, int(np.argmax(bad[codes])), problem, remedy)

    if pa.types.is_floating(distinct.type):
        floats = distinct.to_numpy()
        exact = np.abs(floats) <= 2.0 ** (np.finfo(floats.dtype).nmant + 1)
        refuse(
            ~exact | (floats != np.round(floats)), "which is not an exact id", "Give ids as integers or text."
        )
        distinct = pa.array(floats.astype(np.int64))
    ids = pc.utf8_trim_whitespace(distinct.cast(pa.large_string()))
    if _all_match(ids, _PLAIN_INTEGER):
        return codes, ids

    ids = _normalise(ids, "NFC")  # macOS writes é as two characters
    refuse(pc.binary_length(ids).to_numpy() == 0, "where a node id should be", MEND_ROW)
    number, missing = matches(ids, _NUMBER), matches(ids, MISSING)
    if (number | missing).all():
        refuse(missing, "where a node id should be", MEND_ROW)
        spelt = [_whole_number(text) for text in ids.to_pylist()]
        refuse(
            np.array([text is None for text in spelt]),
            "which is not a whole number with all its digits, so not a node id",
            "Save the ids in full, or choose other columns with --columns.",
        )
        return codes, pa.array(spelt, pa.large_string())
    # Among names, "NA" may be a real one; and a few names among numbers may be real too.
    odd = missing if missing.any() or number.mean() < 0.9 else ~number
    if odd.any():
        row = int(np.argmax(odd[codes]))
        remarks.warnings.append(
            f"{quote(ids[codes[row]].as_py())} in {table.locate(row)} is read as a node's name. "
            "If it stands for a missing id, remove those rows."
        )
    return codes, ids


def _is_ascii(ids: pa.Array) -> bool:
    return bool(pc.all(pc.string_is_ascii(ids)).as_py())


def _normalise(ids: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    if _is_ascii(ids):
        return ids
    # Not `utf8_normalize`, which in older releases of pyarrow takes characters apart and never composes them.
    return pa.array([unicodedata.normalize(form, text) for text in ids.to_pylist()], ids.type)


def _whole_number(text: str) -> str | None:
    """'7.0' and '7e0' are 7, but '007' stays as it is, and '1.23E+12' has lost digits."""
    if text.lstrip("-+").isdigit():
        return text
    if len(text) > _MOST_DIGITS:
        return None
    number = Decimal(text.replace(",", "."))
    rounded = int(number.as_tuple().exponent) > 0 and abs(number) >= _SPREADSHEETS_ROUND_FROM
    grouped = text[-4:-3] in (",", ".") and text[-3:].isdigit()  # 1,000 is not 1
    return None if rounded or grouped or number != int(number) else str(int(number))


def _warn_of_lookalikes(ids: pa.Array, remarks: Remarks) -> None:
    plain = pc.utf8_rtrim(pc.utf8_lower(_normalise(ids, "NFKC")), ".")
    for curled, straight in () if _is_ascii(plain) else _PUNCTUATION.items():
        plain = pc.replace_substring_regex(plain, curled, straight)
    if pc.any(pc.starts_with(plain, "0")).as_py():
        plain = pc.replace_substring_regex(plain, r"^0+(\d+)$", r"\1")
    if plain.equals(ids):
        return
    codes = plain.dictionary_encode().indices.to_numpy()
    shared = np.flatnonzero(np.bincount(codes) > 1)
    if len(shared):
        first, second = (quote(ids[index].as_py()) for index in np.flatnonzero(codes == shared[0])[:2])
        remarks.warnings.append(
            f"Ids that are spelt almost alike, such as {first} and {second}, are different nodes."
        )
