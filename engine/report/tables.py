"""Writes a large table of results, as CSV or Parquet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from engine.errors import InputError
from engine.interop.span_csv import inert
from engine.util.files import check_writable, replacing

_SUFFIXES = (".csv", ".gz", ".parquet", ".txt", "")


def check_table_path(path: Path) -> None:
    check_writable(path)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write a table as {path.name}. End its name in .csv, .csv.gz or .parquet.")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    suffix = path.suffix.lower()
    for name in frame.select_dtypes(exclude="number"):
        # As categories, so that each distinct id is handled once.
        ids = frame[name].astype("category")
        frame = frame.assign(**{name: ids.map(str if suffix == ".parquet" else lambda id: str(inert(id)))})
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with replacing(path) as scratch, pa.output_stream(scratch, "gzip" if suffix == ".gz" else None) as file:
        if suffix == ".parquet":
            pyarrow.parquet.write_table(table, file)
        else:
            file.write(",".join(table.column_names).encode() + b"\n")  # pyarrow would quote the names
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
