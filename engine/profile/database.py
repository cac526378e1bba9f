"""The SQLite file that holds a profile of any kind."""

import dataclasses
import json
import sqlite3
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from engine.errors import InputError
from engine.profile.legible import legible
from engine.profile.packed import pack, unpack
from engine.profile.untrusted import Columns, arrow_schema, query, read_only, stored_columns, to_frame
from engine.util.files import AnyPath, expand_user, output_path, replacing

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"DGNN", "big")
_MOST_VALUES = 999  # in a statement, that every build of SQLite allows
_DAMAGE = (sqlite3.Error, ValueError, TypeError, LookupError, OverflowError, RecursionError)
_HEADER = struct.Struct(">16x H 10x I 28x i 4x I")


def profile_path(out: AnyPath, inputs: Iterable[AnyPath] = ()) -> Path:
    """As `output_path`, for a profile, which replaces only a profile or an empty file."""
    path = output_path(out, inputs)
    if path.exists() and path.stat().st_size and not is_profile(path):
        raise InputError(f"Cannot write {path}: it is not a profile, and would be lost. Give another name.")
    return path


@contextmanager
def writing(path: AnyPath) -> Iterator[sqlite3.Connection]:
    """Write a profile whole, or leave any file at `path` as it was."""
    try:
        with replacing(profile_path(path)) as scratch, closing(_private_database(scratch)) as database:
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield database
            database.commit()
    except (sqlite3.Error, pd.errors.DatabaseError) as raised:
        error = raised.__cause__ or raised  # pandas wraps some of SQLite's
        # SQLite reports a quota, or a limit on a file's size, as it does any other failure to write.
        full = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
        cause = f"the disk may be full, or your quota reached ({error}). Free some space, or save elsewhere"
        raise InputError(f"Cannot write {path}: {cause if full else error}.") from error


def _private_database(scratch: Path) -> sqlite3.Connection:
    """Nobody else knows of it, so it needs no journal, and no lock, which a shared file system may refuse."""
    database = sqlite3.connect(f"{scratch.resolve().as_uri()}?nolock=1", uri=True)
    database.execute("PRAGMA journal_mode = OFF")
    return database


@contextmanager
def reading(path: AnyPath) -> Iterator[sqlite3.Connection]:
    """Open a profile read-only. What the block raises on a wrong value is reported as damage to the file."""
    file = expand_user(path)
    if not file.is_file():
        raise InputError(
            f"There is no profile at {file}. Make one with `dgnn compare` or `dgnn kernels`, and --out FILE."
        )
    _check_header(file)
    try:
        with read_only(file) as database:
            yield database
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise _unreadable(file, f"{cause}. Copy it again from where it was made, or measure again") from error


def _check_header(file: Path) -> None:
    """SQLite's header says who wrote a file, in which format, and how long it should be."""
    (page_size, pages, version, application), size = _read_header(file), file.stat().st_size
    if application != _APPLICATION_ID:
        cause = "it was not written by dgnn" if size else "it is empty"
        raise _unreadable(
            file, f"{cause}. Give a .dgnn file; `dgnn import` makes one from a profiler's trace"
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format {version}, and this version reads up to {FORMAT_VERSION}. "
            "Upgrade dgnn-workbench."
        )
    if size < (whole := page_size * pages):
        raise _unreadable(file, f"it is cut short, at {size:,} of {whole:,} bytes. Copy it again")


def _unreadable(file: Path, cause_and_remedy: str) -> InputError:
    return InputError(f"{file} is not a readable profile: {cause_and_remedy}.")


def _read_header(path: Path) -> tuple[int, ...]:
    try:
        with path.open("rb") as file:
            return _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def is_profile(path: Path) -> bool:
    """Whether dgnn wrote the file, be it damaged or not."""
    *_, application = _read_header(path)
    return application == _APPLICATION_ID


def write_meta(database: sqlite3.Connection, facts: Mapping[str, Any]) -> None:
    database.execute("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT)")
    for key, value in facts.items():
        _insert(database, "meta", [key, _to_json(value)])


def read_meta(database: sqlite3.Connection) -> dict[str, Any]:
    stored_columns(database, "meta")
    return {key: json.loads(value) for key, value in database.execute("SELECT key, value FROM meta")}


@dataclass(frozen=True)
class FrameTable:
    """How a DataFrame is stored."""

    columns: Columns
    optional: bool = False
    """Whether a file may lack it. It is then empty."""

    def write(self, database: sqlite3.Connection, name: str, frame: pd.DataFrame) -> None:
        frame = frame[list(self.columns)].astype(self.columns)
        frame.head(0).to_sql(name, database, index=False)
        table = pa.table(dict(frame.items()), arrow_schema(self.columns))
        _insert_rows(database, name, table)
        pack(database, name, table)

    def read(self, database: sqlite3.Connection, name: str) -> pd.DataFrame:
        stored = stored_columns(database, name)
        if self.optional and not stored:
            return pd.DataFrame(columns=list(self.columns)).astype(self.columns)
        if (
            stored >= set(self.columns)
            and (copy := unpack(database, name, arrow_schema(self.columns))) is not None
        ):
            return to_frame(copy, self.columns, name)
        statement = f"SELECT {', '.join(self.columns)} FROM {name} ORDER BY rowid"
        return query(database, statement, self.columns, name)

    def read_outline(self, database: sqlite3.Connection, name: str) -> pd.DataFrame:
        return pd.DataFrame()


@dataclass(frozen=True)
class RunTable:
    """How a list of dataclasses is stored: a row each, numbered in the column `run`."""

    record: type
    frames: Mapping[str, Columns]
    """Fields that are DataFrames. Each is a table of that name, with a `run` column."""
    json_columns: tuple[str, ...]
    optional: tuple[str, ...] = ()
    """Fields whose table or column some files of format 1 lack. The record's default then stands."""
    complete: Callable[[dict[str, Any]], None] = lambda values: None
    """Adds to a stored record what an earlier release left unsaid, where today's default would be wrong."""

    @property
    def _columns(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self.record) if field.name not in self.frames]

    def write(self, database: sqlite3.Connection, name: str, runs: Sequence[Any]) -> None:
        columns = self._columns
        database.execute(f"CREATE TABLE {name} (run INTEGER PRIMARY KEY, {', '.join(columns)})")
        for number, run in enumerate(runs):
            values = vars(run) | {column: _to_json(getattr(run, column)) for column in self.json_columns}
            _insert(database, name, [number, *map(values.get, columns)])
        for table, layout in self.frames.items():
            if frames := [getattr(run, table)[list(layout)].assign(run=n) for n, run in enumerate(runs)]:
                FrameTable({"run": "int64", **layout}).write(database, table, pd.concat(frames))

    def read(self, database: sqlite3.Connection, name: str) -> list[dict[str, Any]]:
        """Each record's fields, still to be checked by `build`."""
        runs = self._read_rows(database, name)
        for table, layout in self.frames.items():
            if table not in self.optional or stored_columns(database, table):
                frame = _by_run(FrameTable({"run": "int64", **layout}).read(database, table))
                for number, values in runs:
                    first, last = (frame["run"].searchsorted(number, side) for side in ("left", "right"))
                    values[table] = frame.iloc[first:last, 1:].reset_index(drop=True)
        return [values for _, values in runs]

    def read_outline(self, database: sqlite3.Connection, name: str) -> list[dict[str, Any]]:
        unread = dict.fromkeys(self.frames, pd.DataFrame())
        return [values | unread for _, values in self._read_rows(database, name)]

    def _read_rows(self, database: sqlite3.Connection, name: str) -> list[tuple[int, dict[str, Any]]]:
        stored = stored_columns(database, name)
        columns = [column for column in self._columns if column in stored or column not in self.optional]
        rows = database.execute(f"SELECT run, {', '.join(columns)} FROM {name} ORDER BY run")
        runs = [(number, dict(zip(columns, row, strict=True))) for number, *row in rows]
        if not runs:
            raise ValueError(f"it has no {name}")
        for _, values in runs:
            values |= {column: json.loads(values[column]) for column in self.json_columns}
            self.complete(values)
        return runs


Table = FrameTable | RunTable


def _by_run(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if frame["run"].is_monotonic_increasing else frame.sort_values("run", kind="stable")


def _to_json(value: Any) -> str:
    def plain(item: Any) -> Any:
        return item.item() if isinstance(item, np.generic) else dataclasses.asdict(item)

    return json.dumps(value, default=plain, ensure_ascii=False)


def _insert_rows(database: sqlite3.Connection, name: str, table: pa.Table) -> None:
    """`to_sql` takes twice as long, and holds every value as a Python object at once."""
    row = f"({', '.join('?' * table.num_columns)})"
    for batch in filter(len, table.to_batches(_MOST_VALUES // table.num_columns)):
        values = list(chain.from_iterable(zip(*(column.to_pylist() for column in batch), strict=True)))
        database.execute(f"INSERT INTO {name} VALUES {', '.join([row] * len(batch))}", values)


def _insert(database: sqlite3.Connection, table: str, row: list[Any]) -> None:
    """SQLite would keep a NumPy scalar as raw bytes, and refuse a file name that is not UTF-8."""
    values = [legible(value.item() if isinstance(value, np.generic) else value) for value in row]
    database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)
