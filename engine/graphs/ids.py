"""Converts two columns of node ids, which may be any numbers or names, to small codes."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.graphs.table import Remarks, Table, quote
from engine.graphs.values import MEND_ROW, MISSING, check_present, is_text, matches

_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_NUMBER = r"(?i)^[-+]?\d+([.,]\d*)?(e[-+]?\d{1,2})?$"
_SPREADSHEETS_ROUND_FROM = 10**11


def read_ids(table: Table, src: int, dst: int, remarks: Remarks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The code of each source and of each destination, and the id that each code stands for."""
    (src_codes, src_ids), (dst_codes, dst_ids) = (_encoded(table, column, remarks) for column in (src, dst))
    merged = pa.concat_arrays([src_ids, dst_ids]).dictionary_encode()
    code, ids = merged.indices.to_numpy(), merged.dictionary
    if matches(ids, _PLAIN_INTEGER).all():
        ids = ids.cast(pa.int64())
    else:
        _warn_of_lookalikes(ids, remarks)
    return code[src_codes], code[len(src_ids) :][dst_codes], ids.to_numpy(zero_copy_only=False)


def _encoded(table: Table, column: int, remarks: Remarks) -> tuple[np.ndarray, pa.Array]:
    """Each row's index into the column's distinct values, and those values as tidy text."""
    check_present(table, column, "a node id")
    values = table.columns[column]
    if not (is_text(values) or pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        raise table.bad_value(column, 0, "which is not a node id", "Choose columns with --columns.")
    encoded = values.dictionary_encode().combine_chunks()
    codes, distinct = encoded.indices.to_numpy(), encoded.dictionary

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
    if matches(ids, _PLAIN_INTEGER).all():
        return codes, ids

    ids = pc.utf8_normalize(ids, "NFC")  # macOS writes é as two characters
    refuse(matches(ids, "^$"), "where a node id should be", MEND_ROW)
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


def _whole_number(text: str) -> str | None:
    """'7.0' and '7e0' are 7, but '007' stays as it is, and '1.23E+12' has lost digits."""
    if text.lstrip("-+").isdigit():
        return text
    number = Decimal(text.replace(",", "."))
    rounded = int(number.as_tuple().exponent) > 0 and abs(number) >= _SPREADSHEETS_ROUND_FROM
    grouped = text[-4:-3] in (",", ".") and text[-3:].isdigit()  # 1,000 is not 1
    return None if rounded or grouped or number != int(number) else str(int(number))


def _warn_of_lookalikes(ids: pa.Array, remarks: Remarks) -> None:
    plain = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKC")), ".")
    plain = pc.replace_substring_regex(plain, r"^0+(\d+)$", r"\1")
    codes = plain.dictionary_encode().indices.to_numpy()
    shared = np.flatnonzero(np.bincount(codes) > 1)
    if len(shared):
        first, second = (quote(ids[index].as_py()) for index in np.flatnonzero(codes == shared[0])[:2])
        remarks.warnings.append(
            f"Ids that are spelt almost alike, such as {first} and {second}, are different nodes."
        )
