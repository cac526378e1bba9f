"""Reads a table that is no list of edges, such as one of signals or of nodes, with every column as it is."""

from pathlib import Path

from engine.errors import InputError
from engine.graphs.formats.containers import Format, find_contents
from engine.graphs.formats.delimited import read_delimited
from engine.graphs.options import ReadOptions
from engine.graphs.table import Remarks, Table


def read_whole_table(path: Path, options: ReadOptions, header: bool | None, remarks: Remarks) -> Table:
    """Of the graph's options, it takes those that say how numbers and dates are spelt."""
    own = ReadOptions(decimal=options.decimal, date_order=options.date_order, header=header)
    contents, its = find_contents(path, None), Remarks(warnings=remarks.warnings)
    if not contents.is_table:
        raise InputError("It is not a table. Give delimited text, such as CSV, or Parquet.")
    if contents.format is Format.PARQUET:
        from engine.graphs.formats.parquet import read_parquet  # slow to import

        return read_parquet(contents.files, own, {}).spelt_as(own)
    return read_delimited(contents.file, own, its, {}).spelt_as(own)
