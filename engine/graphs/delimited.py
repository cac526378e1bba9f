"""Reads a delimited text file into a table of text, which later steps convert column by column."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from engine.errors import InputError
from engine.graphs.decode import read_text
from engine.graphs.options import ReadOptions
from engine.graphs.sniff import BLANKS, Dialect, sniff
from engine.graphs.table import Remarks, Table, quote

_BLOCK_BYTES = 16 << 20
# As in `sniff`, "#python,#java,12" is an event. Each pattern starts with a line end, which is quick to find.
_COMMENT = re.compile(rb"\n[ \t]*[#%](?:[ \t#%].*|[^\d\n]*)(?=\n|\Z)")
_EMPTY_ROW = re.compile(rb"\n[ \t,;|]+(?=\n|\Z)")
_JODIE_FEATURES = "comma_separated_list_of_features"
_QUOTED_OR_BLANKS = re.compile(rb'("[^"\n]*")|[ \t]+')


def read_delimited(path: Path, options: ReadOptions, remarks: Remarks) -> Table:
    data = read_text(path, remarks)
    dialect = sniff(data, remarks)
    data = _tidied(data[dialect.start :], dialect.delimiter, remarks)
    parsed, rows = _parse(data, dialect, options.rows)
    columns = parsed.slice(0, options.rows).columns
    if b'"' in data and any(pc.any(pc.match_substring(column, "\n")).as_py() for column in columns):
        _check_quotes(data, dialect)
    header = _names(dialect, columns, options, remarks)
    return Table(
        columns=columns,
        names=header,
        source_rows=rows,
        locate=lambda row: _locate(data, dialect, row),
        comments=dialect.comments,
        delimiter=dialect.delimiter,
    )


def _tidied(data: bytes, delimiter: str, remarks: Remarks) -> bytes:
    """Empty the lines that hold no event, and make runs of blanks single. Line numbers do not change."""
    if b"#" in data or b"%" in data:
        data, comments = _COMMENT.subn(b"\n", data)
        if comments:
            remarks.warnings.append(f"Left out {comments:,} comment line(s), marked # or %, among the rows.")
    data = _EMPTY_ROW.sub(b"\n", data)
    if delimiter != BLANKS:
        # pyarrow sees a quote only at the very start of a value, so blanks before one go.
        opening = re.escape(delimiter.encode()) + rb' +("[^\n"]*")'
        return re.sub(opening, delimiter.encode() + rb"\1", data) if b' "' in data else data
    if b'"' not in data:
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
    elif b"\t" in data or b"  " in data:
        data = _QUOTED_OR_BLANKS.sub(lambda match: match[1] or b" ", data)
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _parse(data: bytes, dialect: Dialect, wanted: int | None) -> tuple[pa.Table, int]:
    """The rows that have the usual width, and how many rows there are in all."""
    ragged: list[Any] = []
    beyond = 0

    def on_ragged(row: Any) -> str:
        nonlocal beyond
        if wanted is not None and row.number > wanted:
            beyond += 1
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(dialect.width)]
    try:
        # Text, because inference would merge the ids 007 and 7. One thread, so that rows have numbers.
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=b'"' in data, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                "Its rows cannot be told apart. Look for a quote that is never closed."
            ) from error
        row = ragged[0]
        earlier = f", or keep the rows above it with --rows {row.number - 1}" if row.number > 1 else ""
        raise InputError(
            f"There are {row.actual_columns} value(s) in {_locate(data, dialect, row.number - 1)}, where "
            f"other lines have {dialect.width}: {quote(row.text)}. Mend or remove that line{earlier}."
        ) from error
    return table, table.num_rows + beyond


def _row_starts(data: bytes, dialect: Dialect, strict: bool) -> Iterator[int]:
    """The line on which each row starts. Slow, so only for errors and rare files."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(data), "utf-8"), delimiter=dialect.delimiter, strict=strict
    )
    line = dialect.first_line
    try:
        for row in reader:
            if row:
                yield line
            line = dialect.first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"A quote in line {line} is not closed properly. Mend that line.") from error


def _locate(data: bytes, dialect: Dialect, row: int) -> str:
    line = next(islice(_row_starts(data, dialect, strict=False), row, None), None)
    return f"row {row}" if line is None else f"line {line}"


def _check_quotes(data: bytes, dialect: Dialect) -> None:
    """pyarrow lets a stray quote swallow the lines after it."""
    for _ in _row_starts(data, dialect, strict=True):
        pass


def _names(
    dialect: Dialect, columns: list[pa.ChunkedArray], options: ReadOptions, remarks: Remarks
) -> list[str] | None:
    """The header, with exactly one name a column."""
    if dialect.header is None:
        first = [column[0].as_py() for column in columns]
        if first == [str(index) for index in range(dialect.width)] and dialect.delimiter == ",":
            remarks.warnings.append(
                f"The first line, {quote(','.join(first))}, is read as an event. Remove it if it is a header."
            )
        return None
    header = list(dialect.header)
    while len(header) > dialect.width and not header[-1]:
        header.pop()
    last = len(header) - 1
    if last < dialect.width and header[last].lower() == _JODIE_FEATURES:
        # JODIE's last name stands for all the values from there on.
        return header[:last] + [f"feature_{index}" for index in range(dialect.width - last)]
    unnamed = columns[len(header) :]
    if last < dialect.width and all(pc.all(pc.equal(column, "")).as_py() for column in unnamed):
        return header + [""] * len(unnamed)
    positions = options.chosen_columns().values()
    if len(positions) >= 3 and all(str(position).isdecimal() for position in positions):
        remarks.warnings.append("The header is ignored, because it does not have a name for each value.")
        return None
    raise InputError(
        f"The header has {len(header)} names, but line {dialect.first_line} and most others have "
        f"{dialect.width} values. Mend the header, or give positions, as in --columns src=0,dst=1,time=2."
    )
