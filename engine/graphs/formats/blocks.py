"""Cuts delimited text into blocks of whole rows, and parses one. Blocks can be parsed side by side."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from engine.errors import InputError
from engine.graphs.formats.collect import Kinds, compact
from engine.graphs.formats.delimiters import BLANKS, COLONS
from engine.graphs.formats.sniff import Dialect
from engine.graphs.limits import check_row_bytes
from engine.graphs.table import quote

# As in `sniff`, "#python,#java,12" is an event. Each pattern starts with a line end, which is quick to find.
_COMMENT = re.compile(rb"\n[ \t]*[#%](?:[ \t#%].*|[^\d\n]*)(?=\n|\Z)")
_EMPTY_ROW = re.compile(rb"\n[ \t,;|]+(?=\n|\Z)")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_QUOTED_OR_BLANKS = re.compile(rb'((?<!\S)%b|"[^"\n]*")|[ \t]+' % _QUOTED)
_NEWLINE, _QUOTE, _SPACE = b'\n" '
_MAY_HOLD_NO_EVENT = np.isin(np.arange(256), list(b" \t,;|#%"))


class Text(NamedTuple):
    data: bytes
    first_line: int
    comments: int
    """How many comment lines were emptied."""


@dataclass(frozen=True)
class Block:
    columns: list[pa.Array]
    lines: np.ndarray | range
    """The line on which each row starts."""
    comments: int
    fault: str | None
    """What is wrong with the line that follows these rows."""


def whole_rows(blocks: Iterable[bytes], dialect: Dialect) -> Iterator[Text]:
    """Tidied, and cut so that a quoted value with line ends in it stays in one piece."""
    line, held = dialect.first_line, b""
    for block in blocks:
        raw = held + block
        data, comments = _tidied(raw, dialect.delimiter)
        end = _closed_rows_end(data, dialect.delimiter) if b'"' in data else len(data)
        held = b"" if end == len(data) else b"\n".join(raw.split(b"\n")[data.count(b"\n", 0, end) :])
        data = data[:end]
        check_row_bytes(len(held))
        yield Text(data, line, comments)
        line += _line_ends(data)
    if held:
        yield Text(_tidied(held, dialect.delimiter)[0], line, 0)


def parse_block(text: Text, dialect: Dialect, kinds: Kinds) -> Block:
    data, fault = text.data, None
    table, ragged = _parse(data, dialect, kinds)
    count = _line_ends(data) + (not data.endswith(b"\n"))
    lines: np.ndarray | range = range(text.first_line, text.first_line + count)
    is_open = b'"' in data and _closed_rows_end(data, dialect.delimiter) < len(data)
    if table is None or table.num_rows < count or is_open:
        lines, bad_line = _filled_lines(data) + text.first_line, None
        if b'"' in data and (table is None or table.num_rows < len(lines) or is_open):
            lines, bad_line = _row_starts(text, dialect)  # pyarrow lets a stray quote swallow later lines
            fault = f"A quote in line {bad_line} is not closed properly." if bad_line else None
        if ragged is not None and ragged.number <= len(lines):
            lines, bad_line = lines[: ragged.number - 1], int(lines[ragged.number - 1])
            fault = (
                f"There are {ragged.actual_columns} value(s) in line {bad_line}, where other lines have "
                f"{dialect.width}: {quote(ragged.text)}."
            )
        if bad_line is not None:
            above = data.split(b"\n", bad_line - text.first_line)[:-1]
            table, _ = _parse(b"\n".join(above), dialect, kinds)
    if table is None or table.num_rows != len(lines):
        raise InputError(
            f"Its rows cannot be told apart, from line {text.first_line} on. Look for a stray quote."
        )
    columns = [
        pa.nulls(len(lines)) if kind == pa.null() else compact(table[str(index)].combine_chunks(), kind)
        for index, kind in enumerate(map(kinds.get, range(dialect.width)))
    ]
    return Block(columns, lines, text.comments, fault)


def _parse(data: bytes, dialect: Dialect, kinds: Kinds) -> tuple[pa.Table | None, Any]:
    """The columns that are wanted; or else the first row of another width, if that is what is wrong."""
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(dialect.width)]
    wanted = [name for name in names if kinds.get(int(name)) != pa.null()]
    # pyarrow would drop a byte-order mark, and refuses to read nothing.
    data = b"\n" + data if not data or data[0] > 127 else data
    try:
        # Text, because inference would merge the ids 007 and 7. One thread, so that rows have numbers.
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=b'"' in data, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False, include_columns=wanted
            ),
        )
    except pa.ArrowInvalid:
        return None, next(iter(ragged), None)
    return table, None


def _line_ends(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == _NEWLINE))


def _filled_lines(data: bytes) -> np.ndarray:
    ends = np.flatnonzero(np.frombuffer(data + b"\n", np.uint8) == _NEWLINE)
    return np.flatnonzero(np.diff(ends, prepend=-1) > 1)


def _row_starts(text: Text, dialect: Dialect) -> tuple[np.ndarray, int | None]:
    """The line on which each row starts, up to the first with a bad quote; and that row's line."""
    row = re.compile(_row_pattern(dialect.delimiter, after_quote=False))
    starts: list[int] = []
    line, offset = text.first_line, 0
    while offset < len(text.data):
        if not (found := row.match(text.data, offset)):
            return np.array(starts, int), line
        if found[0] != b"\n":
            starts.append(line)
        line, offset = line + found[0].count(b"\n"), found.end()
    return np.array(starts, int), None


def _row_pattern(delimiter: str, after_quote: bool) -> bytes:
    """Only a quote at the start of a value opens it, so that in 5" disk does not.

    With `after_quote`, a value may go on after its closing quote, as pyarrow lets it.
    """
    mark = re.escape(delimiter.encode())
    plain = rb"[^%b\n]*+" % mark
    value = rb'(?:%b%b|(?!")%b)' % (_QUOTED, plain * after_quote, plain)
    return rb"%b(?:%b%b)*+(?:\n|\Z)" % (value, mark, value)


def _closed_rows_end(data: bytes, delimiter: str) -> int:
    """Where the last row starts if one of its quotes is still open, and otherwise the end."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    before = codes[quotes[::2][quotes[::2] > 0] - 1]
    if not len(quotes) % 2 and np.isin(before, [ord(delimiter), _NEWLINE, _QUOTE]).all():
        return len(data)
    rows = re.match(rb"(?:%b)*+" % _row_pattern(delimiter, after_quote=True), data)
    return rows.end() if rows else 0


def _tidied(data: bytes, delimiter: str) -> tuple[bytes, int]:
    """Empty the lines that hold no event, and make runs of blanks single. Line numbers do not change."""
    codes, comments = np.frombuffer(data, np.uint8), 0
    # Patterns and replacements take longer than parsing, so they run only where they may find something.
    firsts = np.append(codes[:1], codes[1:].take(np.flatnonzero(codes[:-1] == _NEWLINE)))
    if _MAY_HOLD_NO_EVENT.take(firsts).any():
        data, comments = _COMMENT.subn(b"\n", b"\n" + data)
        data = _EMPTY_ROW.sub(b"\n", data)[1:]
    if delimiter == BLANKS:
        return _single_blanks(data), comments
    if delimiter == COLONS:
        return data.replace(b"::", b":"), comments
    mark = re.escape(delimiter.encode())
    if b'"' in data and b" " in data and (re.search(mark + b' +"', data) or re.search(b'" +' + mark, data)):
        # pyarrow sees a quote only at the very start of a value, so the blanks around quotes go.
        padded = rb'(?<![^%b\n]) *+("[^"]*+(?:""[^"]*+)*+(?:"|\Z)) *+(?![^%b\n])' % (mark, mark)
        data = re.sub(padded, rb"\1", data)
    return data, comments


def _single_blanks(data: bytes) -> bytes:
    blank = np.frombuffer(data, np.uint8) <= _SPACE
    runs = (blank[1:] & blank[:-1]).any()
    if b'"' not in data:
        data = data.replace(b"\t", b" ")
        while runs and b"  " in data:
            data = data.replace(b"  ", b" ")
    elif b"\t" in data or (runs and b"  " in data):
        data = _QUOTED_OR_BLANKS.sub(lambda match: match[1] or b" ", data)
    return (data.replace(b"\n ", b"\n").replace(b" \n", b"\n") if runs else data).strip(b" ")
