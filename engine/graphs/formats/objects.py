"""Makes tables of DataFrames and arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from engine.errors import InputError
from engine.graphs.options import ROLES
from engine.graphs.table import Table

_FEW_COLUMNS = 8
_BINARY_TYPES = (
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_binary_view,
    pa.types.is_fixed_size_binary,
)


def as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a tensor, known by its methods so that torch is never imported
        values = values.detach().cpu().to_dense()
        values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
    array = np.asarray(values)
    coarse = array.dtype.kind in "mM" and np.datetime_data(array.dtype)[0] in ("W", "D", "h", "m")
    return array.astype(f"{array.dtype.kind}8[s]") if coarse else array  # pyarrow lacks those units


def frame_table(frame: Any, rows: int | None) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # a named index is data: often the time
    labels = list(frame.columns)
    return _table([frame.iloc[:, index] for index in range(len(labels))], header_of(labels), rows)


def arrow_table(source: Any, rows: int | None) -> Table:
    """Of an Arrow table, or of a frame that can give one, as Polars' can."""
    table = pa.table(source)
    return _table(table.columns, header_of(table.column_names), rows)


def header_of(labels: list[Any]) -> list[str] | None:
    """None for the numbers that pandas gives columns without names."""
    names = [str(label).strip() for label in labels]
    return None if names == [str(index) for index in range(len(names))] else names


def matrix_table(matrix: np.ndarray, rows: int | None) -> Table:
    if matrix.dtype.names and matrix.ndim == 1:
        return mapping_table({name: matrix[name] for name in matrix.dtype.names}, rows)
    if matrix.ndim != 2 or matrix.shape[1] > max(len(matrix), _FEW_COLUMNS):
        raise InputError(
            f"Its shape is {matrix.shape}. Give a row for each event, or a tuple (src, dst, time)."
        )
    return _table(list(matrix.T), None, rows)


def arrays_table(arrays: tuple[Any, ...], rows: int | None) -> Table:
    if len(arrays) != len(ROLES):
        raise InputError(f"There are {len(arrays)} arrays. Give three, of one length: (src, dst, time).")
    return mapping_table(dict(zip(ROLES, arrays, strict=True)), rows)


def mapping_table(arrays: Mapping[Any, Any], rows: int | None) -> Table:
    columns = list(map(_sliceable, arrays.values()))
    shapes = [(len(values),) if isinstance(values, list) else values.shape for values in columns]
    if len(set(shapes)) != 1 or len(shapes[0]) != 1:
        raise InputError(
            f"The arrays' shapes are {', '.join(map(str, shapes))}. Give flat arrays of one length."
        )
    return _table(columns, header_of(list(arrays)), rows)


def plain_values(array: pa.Array) -> pa.Array:
    """As text, numbers, times or durations, which are the types that the reader knows."""
    kind, types = array.type, pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return plain_values(array.storage)
    if types.is_dictionary(kind):
        return plain_values(array.dictionary).take(array.indices)
    if types.is_float16(kind):
        return array.cast(pa.float32())
    if types.is_timestamp(kind) and kind.tz:
        return array.cast(pa.timestamp(kind.unit, "UTC"))
    if types.is_null(kind) or types.is_string_view(kind) or (types.is_decimal(kind) and not kind.scale):
        return array.cast(pa.string())
    if types.is_nested(kind):
        return _as_text(array.to_pylist())
    if any(test(kind) for test in _BINARY_TYPES):
        try:
            return array.cast(pa.string())
        except pa.ArrowInvalid:
            return pa.array(
                [None if value is None else _bytes_as_text(value) for value in array.to_pylist()], pa.string()
            )
    return array


def _sliceable(values: Any) -> Any:
    if isinstance(values, list | tuple):  # NumPy would turn a mix of huge and negative ids into floats
        return list(values)
    return values if hasattr(values, "iloc") else as_array(values)


def _table(columns: list[Any], names: list[str] | None, rows: int | None) -> Table:
    if not columns or not len(columns[0]):
        raise InputError("It holds no events.")
    return Table(
        [_column(getattr(values, "iloc", values)[:rows]) for values in columns], names, len(columns[0])
    )


def _column(values: Any) -> pa.ChunkedArray:
    try:
        array = values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed types, or integers beyond 64 bits
        array = _as_text(values)
    return pa.chunked_array(
        [plain_values(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)]
    )


def _bytes_as_text(value: bytes) -> str:
    """Each value decides for itself, so that it is spelt alike in every block and column."""
    try:
        return value.decode()
    except UnicodeDecodeError:  # as with a UUID or a hash
        return value.hex()


def _as_text(values: Any) -> pa.Array:
    import pandas as pd

    return pa.array([None if pd.isna(value) is True else str(value) for value in values], pa.string())
