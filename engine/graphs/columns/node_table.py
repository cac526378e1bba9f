"""Node features from a table with a column of ids, which may be names."""

import os
import re
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.graphs.columns.column_features import Scales, numbers_with_gaps
from engine.graphs.columns.values import as_text, finite_numbers, is_blank
from engine.graphs.file_features import Features
from engine.graphs.formats.objects import frame_table
from engine.graphs.formats.whole_table import read_whole_table
from engine.graphs.node_names import spell_ids
from engine.graphs.options import ReadOptions
from engine.graphs.table import Remarks, Table, quote
from engine.util.files import expand_user

_TABLE_FILE = re.compile(r"(?i).*\.(csv|tsv|txt|parquet|pq)(\.gz)?")
_ID = re.compile(r"(?i)(node|node_?id|id)")


def is_node_table(source: Any) -> bool:
    """A DataFrame of numbers alone is a matrix, unless it calls a column or its index the id."""
    if isinstance(source, str | os.PathLike):
        return bool(_TABLE_FILE.fullmatch(os.fspath(source)))
    if not (hasattr(source, "iloc") and hasattr(source, "columns")):
        return False
    is_named = any(_ID.fullmatch(str(name)) for name in (*source.index.names, *source.columns))
    return is_named or any(kind.kind == "O" for kind in (source.index.dtype, *source.dtypes[:1]))


def read_node_table(
    source: Any, ids: np.ndarray, options: ReadOptions, remarks: Remarks
) -> tuple[Features, Scales]:
    """Each node's row, standardised over the table. A node or a value that is missing gets the mean."""
    try:
        if isinstance(source, str | os.PathLike):
            table = read_whole_table(expand_user(source), options, True, remarks)
        else:
            is_in_index = source.index.dtype.kind == "O" and source.index.name is None
            table = frame_table(source.rename_axis("id") if is_in_index else source, None)
        return _by_node(table, spell_ids(ids), remarks)
    except InputError as error:
        raise InputError(f"--node-features cannot be read. {error}") from error


def _by_node(table: Table, ids: list[str], remarks: Remarks) -> tuple[Features, Scales]:
    used = [at for at, values in enumerate(table.columns) if table.name(at) and not is_blank(values)]
    key = next((at for at in used if _ID.fullmatch(table.name(at))), None)
    if key is None:  # pandas leaves its index unnamed, be it the ids or the rows' numbers
        counts_rows = np.array_equal(finite_numbers(table.columns[0]), np.arange(table.rows))
        key = used[0] if used and counts_rows else 0
    columns = [at for at in used if at != key]
    row_of: dict[str, int] = {}
    for row, id_ in enumerate(spell_ids(as_text(table.columns[key]).to_pylist())):
        if row_of.setdefault(id_, row) != row:
            raise table.bad_value(key, row, "as an earlier row does", "Give each node one row.")
    rows = np.array([row_of.get(id_, -1) for id_ in ids])
    if not columns or (rows < 0).all():
        raise InputError(
            f"It needs a column of the graph's ids, such as {quote(ids[0])}, and columns of numbers. The ids "
            f"were looked for in {table.label(key)}; name their column 'id'."
        )
    if len({id_ for id_, row in zip(ids, rows, strict=True) if row >= 0}) < np.count_nonzero(rows >= 0):
        raise InputError("Sources and destinations reuse its ids. Give every node its own.")
    remedy = "Give only numbers beside the ids."
    values = np.stack([numbers_with_gaps(table, column, remedy) for column in columns], axis=1)
    if (empty := np.isnan(values).all(axis=0)).any():
        raise InputError(f"It has no value in {table.label(columns[empty.argmax()])}.")
    means, deviations = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    divisors = np.where(np.nanmin(values, axis=0) < np.nanmax(values, axis=0), deviations, 1)
    features = np.where(rows[:, None] < 0, np.nan, (values[rows] - means) / divisors)
    remarks.notes.append(f"Node features, standardised, by {table.label(key)}: {table.labels(columns)}.")
    if lacking := np.count_nonzero(np.isnan(features).any(axis=1)):
        remarks.warnings.append(f"{lacking:,} of {len(ids):,} nodes lack node features, and get the means.")
    scales = zip(map(table.reference, columns), means.tolist(), divisors.tolist(), strict=True)
    return np.nan_to_num(features).astype(np.float32), tuple(scales)
