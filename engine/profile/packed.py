"""A Parquet copy of each large table, inside the profile: a million spans open in 0.5 s, against 6.5 s by
`pandas.read_sql`.

The tables are the truth. Triggers delete a copy when its table is edited, and no reader needs one.
"""

import sqlite3
from contextlib import suppress
from itertools import product, starmap
from typing import Any

import pyarrow as pa

from engine.profile.untrusted import file_size, stored_columns

FEWEST_ROWS = 20_000
_EDITS = ("insert", "update", "delete")


def pack(database: sqlite3.Connection, name: str, table: pa.Table) -> None:
    """Call this once the table has all its rows."""
    if len(table) < FEWEST_ROWS:
        return
    from pyarrow import parquet

    numbers = [column.name for column in table.schema if column.type == pa.int64()]
    parquet.write_table(
        table,
        sink := pa.BufferOutputStream(),
        use_dictionary=[column for column in table.column_names if column not in numbers],
        column_encoding=dict.fromkeys(numbers, "DELTA_BINARY_PACKED"),
        write_page_checksum=True,
    )
    database.execute("CREATE TABLE IF NOT EXISTS packed (name TEXT PRIMARY KEY, parquet BLOB)")
    database.execute("INSERT INTO packed VALUES (?, ?)", (name, memoryview(sink.getvalue())))
    for edit in _EDITS:
        forget = f"DELETE FROM packed WHERE name = '{name}'"
        database.execute(f"CREATE TRIGGER unpack_{name}_{edit} AFTER {edit} ON {name} BEGIN {forget}; END")


def unpack(database: sqlite3.Connection, name: str, schema: pa.Schema) -> pa.Table | None:
    """The table's copy, if it has a sound and current one."""
    triggers = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    watching = {trigger for (trigger,) in database.execute(triggers, (name,))}
    if not watching >= {f"unpack_{name}_{edit}" for edit in _EDITS} or not stored_columns(database, "packed"):
        return None
    (rows,) = database.execute(f"SELECT count(*) FROM {name}").fetchone()
    for (data,) in database.execute("SELECT parquet FROM packed WHERE name = ? LIMIT 1", (name,)):
        with suppress(pa.ArrowException, OSError, TypeError, KeyError, ValueError):
            return _read(data, schema, rows, file_size(database))
    return None


def _read(data: bytes, schema: pa.Schema, rows: int, room: int) -> pa.Table | None:
    """The table itself holds all its text, so a copy with more than the file's size is forged."""
    from pyarrow import compute, parquet

    texts = [column.name for column in schema if column.type == pa.large_string()]
    file = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=texts, page_checksum_verification=True)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    if file.schema_arrow.names != schema.names or any(kind.num_fields for kind in file.schema_arrow.types):
        return None
    if not _columns_are_described(file, len(data)):
        return None
    codecs = {group.column(number).compression for group in groups for number in range(len(schema))}
    if sum(group.num_rows for group in groups) != rows or codecs != {"SNAPPY"}:
        return None
    table = file.read()
    table.validate(full=True)
    for chunk in (
        chunk for name in texts for chunk in table[name].chunks if pa.types.is_dictionary(chunk.type)
    ):
        room -= compute.sum(compute.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
    return table.cast(schema) if room >= 0 else None


def _columns_are_described(file: Any, size: int) -> bool:
    """pyarrow aborts the process when asked about a damaged column, but raises when asked to read one.

    So each is read as far as its first page. That is blank, since with an unknown codec it could be a bomb.
    """
    from pyarrow import parquet

    blank = parquet.ParquetFile(pa.BufferReader(bytes(size)), metadata=file.metadata, pre_buffer=False)

    def reaches_a_page(group: int, name: str) -> bool:
        try:
            blank.read_row_group(group, [name], use_threads=False)
        except OSError as error:
            return "page header" in str(error)
        return False

    return all(starmap(reaches_a_page, product(range(file.num_row_groups), file.schema_arrow.names)))
