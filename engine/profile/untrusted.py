"""Reads a SQLite file that anyone may have made, in time and memory that its size bounds."""

import itertools
import math
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

Columns = Mapping[str, str]
_ARROW_TYPES = {"int64": pa.int64(), "Int64": pa.int64(), "float64": pa.float64(), "str": pa.large_string()}

_INSTRUCTIONS_PER_BYTE, _INSTRUCTIONS_PER_CHECK = 50, 100_000
_ROWS_AT_ONCE, _GROWTH = 2000, 50


@contextmanager
def read_only(file: Path) -> Iterator[sqlite3.Connection]:
    """Nothing is written, so no trigger fires. A reading that outlasts any honest one is interrupted."""
    size = file.stat().st_size
    checks, allowed = itertools.count(), 100 + size * _INSTRUCTIONS_PER_BYTE // _INSTRUCTIONS_PER_CHECK
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
        database.set_progress_handler(lambda: next(checks) > allowed, _INSTRUCTIONS_PER_CHECK)
        database.execute("PRAGMA trusted_schema = OFF")
        database.execute("SELECT count(*) FROM sqlite_master")
        # SQLite takes the missing end of a page for zeros.
        if size % database.execute("PRAGMA page_size").fetchone()[0]:
            raise ValueError("it is cut short")
        yield database


def stored_columns(database: sqlite3.Connection, table: str) -> set[str]:
    """Empty if the table is absent. One whose rows would be computed, at any cost, is refused."""
    found = "SELECT rootpage FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')"
    if any(not page for (page,) in database.execute(found, (table,))):
        raise ValueError(f"its {table} is a view or a virtual table")
    columns = database.execute(f"PRAGMA table_xinfo({table})").fetchall()
    if any(hidden for *_, hidden in columns):
        raise ValueError(f"its {table} has computed columns")
    return {column[1] for column in columns}


def query(
    database: sqlite3.Connection, statement: str, columns: Columns, what: str, values: Sequence[object] = ()
) -> pd.DataFrame:
    """The rows of a statement, refused unless each value has its column's type.

    `pandas.read_sql`, in the chunks that a bound on memory needs, takes twice as long.
    """
    schema = arrow_schema(columns)
    # A column's default is stored once, and may be repeated in every row.
    room = _GROWTH * file_size(database)
    cursor, batches = database.execute(statement, values), []
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        try:
            arrays = [pa.array(*pair) for pair in zip(zip(*rows, strict=True), schema.types, strict=True)]
        except (pa.ArrowException, OverflowError) as error:
            raise ValueError(f"its {what} hold a value of the wrong type") from error
        batches.append(pa.record_batch(arrays, schema))
        if (room := room - batches[-1].nbytes) < 0:
            raise ValueError(f"its {what} are far larger than the file")
    return to_frame(pa.Table.from_batches(batches, schema), columns, what)


def file_size(database: sqlite3.Connection) -> int:
    return math.prod(database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[dtype] for name, dtype in columns.items()})


def to_frame(table: pa.Table, columns: Columns, what: str) -> pd.DataFrame:
    series = {}
    for name, dtype in columns.items():
        if table[name].null_count and dtype in ("int64", "str"):
            raise ValueError(f"its {what} have missing values")
        # By way of floats, a column of ids with one missing would lose digits.
        types = {pa.int64(): pd.Int64Dtype()} if dtype == "Int64" else {}
        series[name] = table.select([name]).to_pandas(types_mapper=types.get)[name].astype(dtype)
    return pd.DataFrame(series, copy=False)
