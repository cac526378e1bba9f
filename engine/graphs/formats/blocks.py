"""Cuts delimited text into blocks of whole rows, and parses one. Blocks can be parsed side by side.

`pyarrow.csv.open_csv` would cut them too, but it knows no comments, runs of blanks or line numbers, and a
stray quote loses rows without an error: of 4 rows with 2 such quotes, it gave 2.
"""

import re
from collections.abc import Iterable, Iterator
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


class Block(NamedTuple):
    text: bytes
    lines: np.ndarray | range
    """The line on which each row starts."""
    comments: int
    """How many comment lines were emptied."""
    fault: str | None
    """What is wrong with the line that follows these rows."""


def cut_blocks(texts: Iterable[bytes], dialect: Dialect) -> Iterator[Block]:
    """Tidied, and cut so that a quoted value with line ends in it stays in one piece."""
    line, held = dialect.first_line, b""
    for raw in texts:
        data, comments = _tidy(raw := held + raw, dialect.delimiter)
        lines, next_line, end = _find_rows(data, dialect.delimiter, line)
        held = b"" if end >= len(data) else raw.split(b"\n", next_line - line)[-1]
        line, fault = next_line, f"A quote in line {next_line} is not closed properly."
        yield Block(data[:end], lines, comments, None)
        if held and not _row_pattern(dialect.delimiter, is_open=True).match(data, end):
            break
        check_row_bytes(len(held))
    if held:
        yield Block(b"", range(0), 0, fault)


def parse_block(block: Block, dialect: Dialect, kinds: Kinds) -> tuple[list[pa.Array], Block]:
    """Its columns, and the block, both cut short at any row of another width."""
    ragged: list[Any] = []

    def skip(row: Any) -> str:
        ragged.append(row)
        return "skip"

    names = [str(index) for index in range(dialect.width)]
    wanted = [name for name in names if kinds.get(int(name)) != pa.null()]
    # pyarrow would drop a byte-order mark, and refuses to read nothing.
    data = block.text if b"" < block.text[:1] < b"\x80" else b"\n" + block.text
    # Text, because inference would merge the ids 007 and 7. One thread, so that rows have numbers.
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter, newlines_in_values=b'"' in data, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False, include_columns=wanted
        ),
    )
    if table.num_rows + len(ragged) != len(block.lines):
        raise InputError("Its rows cannot be told apart. Look for a stray quote.")
    for row in ragged[:1]:
        fault = (
            f"There are {row.actual_columns} value(s) in line {block.lines[row.number - 1]}, where other "
            f"lines have {dialect.width}: {quote(row.text)}."
        )
        table, block = (
            table[: row.number - 1],
            block._replace(lines=block.lines[: row.number - 1], fault=fault),
        )
    return [
        pa.nulls(len(table)) if kind == pa.null() else compact(table[str(index)].combine_chunks(), kind)
        for index, kind in enumerate(map(kinds.get, range(dialect.width)))
    ], block


def _find_rows(data: bytes, delimiter: str, line: int) -> tuple[np.ndarray | range, int, int]:
    """The line of each row, up to one whose quote is not closed properly; and that row's line and offset."""
    codes = np.frombuffer(b"\n" + data + b"\n" * (not data.endswith(b"\n")), np.uint8)
    starts = line_starts = np.flatnonzero(codes == _NEWLINE)
    if b'"' in data:
        quotes = np.flatnonzero(codes == _QUOTE)
        outside = codes[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
        if len(quotes) % 2 == 0 and np.isin(outside, [ord(delimiter), _NEWLINE, _QUOTE]).all():
            starts = line_starts[np.searchsorted(quotes, line_starts) % 2 == 0]
        else:
            row, text, ends = _row_pattern(delimiter), codes[1:].tobytes(), [0]
            while found := row.match(text, ends[-1]):
                ends.append(found.end())
            starts = np.array(ends)
    filled, count = np.diff(starts) > 1, int(np.searchsorted(line_starts, starts[-1]))
    if np.count_nonzero(filled) == count:  # a range takes no memory
        return range(line, line + count), line + count, starts[-1]
    return line + np.searchsorted(line_starts, starts[:-1][filled]), line + count, starts[-1]


def _row_pattern(delimiter: str, is_open: bool = False) -> re.Pattern[bytes]:
    """Only a quote at the start of a value opens it. On the same line, a value may go on after it closes."""
    mark = re.escape(delimiter.encode())
    value = rb'(?>(?:%b|(?!"))[^%b\n]*+|%b)' % (_QUOTED.replace(b'[^"]', rb'[^"\n]'), mark, _QUOTED)
    return re.compile(rb"(?:%b%b)*+%b" % (value, mark, _QUOTED[:-1] + rb"\Z" if is_open else value + rb"\n"))


def _tidy(data: bytes, delimiter: str) -> tuple[bytes, int]:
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
