"""A profile: the runs of one comparison, and the SQLite file that holds them."""

import dataclasses
import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pandas as pd

from engine.config import RunConfig
from engine.errors import InputError
from engine.files import replacing
from engine.strategies.strategy import Strategy
from engine.trace.run import COUNTER_COLUMNS, SPAN_COLUMNS, WAIT_COLUMNS, GraphInfo, Machine, Run, Traffic

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"DGNN", "big")

# Each of these is a table with a `run` column, and a DataFrame of the same name in `Run`.
_TABLES = {"spans": SPAN_COLUMNS, "waits": WAIT_COLUMNS, "counters": COUNTER_COLUMNS}
_SQL_TYPES = {"int64": "INTEGER", "float64": "REAL", "str": "TEXT"}
_JSON_COLUMNS: dict[str, Callable[[Any], Any]] = {
    "graph": lambda data: GraphInfo(**data),
    "config": lambda data: RunConfig(**data),
    "definition": Strategy.from_dict,
    "traffic": lambda data: Traffic(**data),
    "seconds": list,
    "losses": list,
}
_BOOLEAN_COLUMNS = ("matches", "contended")
_RUN_COLUMNS = [spec.name for spec in dataclasses.fields(Run) if spec.name not in _TABLES]


@dataclass(eq=False)
class Profile:
    runs: list[Run]
    machine: Machine
    created: str
    """When it was measured, in ISO 8601 and UTC."""
    command: str
    """The `dgnn compare` command that repeats it."""
    warnings: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the profile whole, or leave any file at `path` as it was."""
        try:
            with replacing(Path(path)) as scratch, closing(sqlite3.connect(scratch)) as database:
                _write(database, self)
                database.commit()
        except sqlite3.Error as error:
            raise InputError(f"Cannot write {path}: {error}.") from error


def load_profile(path: str | os.PathLike[str]) -> Profile:
    """Open a `.dgnn` file, read-only."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"There is no profile at {file}. Make one with `dgnn compare GRAPH --out FILE`.")
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise ValueError("it was not written by dgnn")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            # SQLite takes the missing end of a page for zeros.
            if file.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
                raise ValueError("it is cut short")
            if version <= FORMAT_VERSION:
                return _read(database)
    except (sqlite3.Error, ValueError, TypeError, KeyError, OverflowError) as error:
        raise InputError(f"{file} is not a readable profile: {error}.") from error
    raise InputError(
        f"{file} has format {version}, and this version reads up to {FORMAT_VERSION}. Upgrade dgnn-workbench."
    )


def _to_json(value: Any) -> str:
    def plain(item: Any) -> Any:
        return item.item() if isinstance(item, np.generic) else dataclasses.asdict(item)

    return json.dumps(value, default=plain, ensure_ascii=False)


def _storable(value: Any) -> Any:
    """SQLite would keep a NumPy scalar as raw bytes, and refuse a file name that is not UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return value.item() if isinstance(value, np.generic) else value


def _insert(database: sqlite3.Connection, table: str, rows: list[tuple[Any, ...]]) -> None:
    if rows:
        statement = f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})"
        database.executemany(statement, (tuple(map(_storable, row)) for row in rows))


def _write(database: sqlite3.Connection, profile: Profile) -> None:
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT)")
    _insert(database, "meta", [(k, _to_json(v)) for k, v in vars(profile).items() if k != "runs"])

    database.execute(f"CREATE TABLE runs (run INTEGER PRIMARY KEY, {', '.join(_RUN_COLUMNS)})")
    for number, run in enumerate(profile.runs):
        values = {name: getattr(run, name) for name in _RUN_COLUMNS}
        values.update({name: _to_json(values[name]) for name in _JSON_COLUMNS})
        _insert(database, "runs", [(number, *values.values())])

    for table, columns in _TABLES.items():
        declared = ", ".join(f"{name} {_SQL_TYPES[dtype]}" for name, dtype in columns.items())
        database.execute(f"CREATE TABLE {table} (run INTEGER, {declared})")
        for number, run in enumerate(profile.runs):
            rows = getattr(run, table)[list(columns)].itertuples(index=False)
            _insert(database, table, [(number, *row) for row in rows])


def _read(database: sqlite3.Connection) -> Profile:
    tables = {}
    for table, columns in _TABLES.items():
        rows = database.execute(f"SELECT run, {', '.join(columns)} FROM {table} ORDER BY rowid").fetchall()
        frame = pd.DataFrame(rows, columns=["run", *columns], dtype=object)
        if frame[[name for name, dtype in columns.items() if dtype != "float64"]].isna().any(axis=None):
            raise ValueError(f"its {table} have missing values")
        tables[table] = frame.astype(columns)

    runs = []
    for number, *row in database.execute(f"SELECT run, {', '.join(_RUN_COLUMNS)} FROM runs ORDER BY run"):
        values = dict(zip(_RUN_COLUMNS, row, strict=True))
        values.update({name: build(json.loads(values[name])) for name, build in _JSON_COLUMNS.items()})
        values.update({name: bool(values[name]) for name in _BOOLEAN_COLUMNS if values[name] is not None})
        for table, frame in tables.items():
            values[table] = frame[frame["run"] == number].drop(columns="run").reset_index(drop=True)
        runs.append(Run(**values))
    _check(runs)

    meta = {key: json.loads(value) for key, value in database.execute("SELECT key, value FROM meta")}
    return Profile(runs=runs, **{**meta, "machine": Machine(**meta["machine"])})


def _check(runs: list[Run]) -> None:
    """Any SQLite column may hold anything, and a wrong value should fail here and not inside a chart."""
    if not runs:
        raise ValueError("it has no runs")
    scalars = {
        name: kind for name, kind in get_type_hints(Run).items() if name not in _JSON_COLUMNS | _TABLES
    }
    for number, run in enumerate(runs):
        for name, kind in scalars.items():
            value = getattr(run, name)
            if not isinstance(value, kind) and not (isinstance(value, int) and issubclass(float, kind)):
                raise ValueError(f"run {number} has {name} {value!r}")
        if not 0 <= run.baseline < len(runs):
            raise ValueError(f"run {number} has baseline {run.baseline}, which is not among the runs")
