"""Makes tables of what Python users hold: DataFrames, arrays and PyG's `TemporalData`."""

from typing import Any

import numpy as np
import pyarrow as pa

from engine.errors import InputError
from engine.graphs.options import ROLES
from engine.graphs.table import Table


def as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a tensor, known by its methods so that torch is never imported
        values = values.detach().cpu()
        values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
    return np.asarray(values)


def frame_table(frame: Any, rows: int | None) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # a named index is data: often the time
    labels = list(frame.columns)
    names = None if labels == list(range(len(labels))) else [str(label).strip() for label in labels]
    return _table([frame.iloc[:, index] for index in range(len(labels))], names, rows)


def arrays_table(arrays: tuple[Any, ...], rows: int | None) -> Table:
    wanted = "Give three one-dimensional arrays of one length: (src, dst, time)."
    if len(arrays) != len(ROLES):
        raise InputError(f"There are {len(arrays)} arrays. {wanted}")
    # Lists stay lists, because NumPy would turn a mix of huge and negative ids into floats.
    columns = [
        values if isinstance(values, list) or hasattr(values, "iloc") else as_array(values)
        for values in arrays
    ]
    shapes = [(len(values),) if isinstance(values, list) else values.shape for values in columns]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise InputError(f"The arrays' shapes are {', '.join(map(str, shapes))}. {wanted}")
    return _table(columns, list(ROLES), rows)


def _table(columns: list[Any], names: list[str] | None, rows: int | None) -> Table:
    if not columns or not len(columns[0]):
        raise InputError("It holds no events.")
    return Table([_column(values).slice(0, rows) for values in columns], names, len(columns[0]))


def _column(values: Any) -> pa.ChunkedArray:
    try:
        array = pa.array(values, from_pandas=True)
        if pa.types.is_binary(array.type):
            array = array.cast(pa.string())
        elif pa.types.is_nested(array.type):
            array = _as_text(values)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed types, or integers beyond 64 bits
        array = _as_text(values)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _as_text(values: Any) -> pa.Array:
    import pandas as pd

    return pa.array([None if pd.isna(value) is True else str(value) for value in values], pa.string())
