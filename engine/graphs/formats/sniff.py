"""Works out, from a file's first lines, its delimiter, its header and where its rows start."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.formats.delimiters import (
    BLANKS,
    BY_NAME,
    DELIMITERS,
    NUMBER,
    could_be_time,
    find_delimiter,
    names_roles,
    split,
    usual_width,
)
from engine.graphs.limits import check_columns
from engine.graphs.options import ReadOptions
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Remarks, quote

_SAMPLE_LINES = 100
_MOST_LINES_ABOVE = 100_000
_QUOTED_ROW = re.compile(rb'(?:(?<![^,;|\s])"[^"]*+(?:""[^"]*+)*+"(?![^,;|\s])|[^"\n])*+(?:\n|\Z)')
_COMMENT = re.compile(r"[#%]([\s#%]|$)")
_COMMENTED_NAMES = re.compile(r"[#%][^\d]*$")
_DIGITS = re.compile(r"\d+")
_SMALL_NUMBER = re.compile(r"\d{1,6}")
_SAVE = "Save its edges as delimited text, such as CSV"
_OTHER_FORMATS = {
    r'(\{\s*("|$)|\[\s*([\[{]|$))': f"JSON. {_SAVE}; or, if it holds snapshots, end its name in .json.",
    r"(?=<).*<graphml\b": f"GraphML. {_SAVE}: NetworkX has read_graphml and write_edgelist.",
    r"(?=<).*<gexf\b": f"GEXF. {_SAVE}, as Gephi can.",
    r"(?=<).*<(!doctype )?html\b": "a web page, not a list of events. Was its download refused?",
    r"<(\?xml|!doctype)": f"XML. {_SAVE}.",
    r"(creator [^\n]*\s*)?graph\s*\[|\*(vertices|network)\b|(strict )?(di)?graph\b[^\n,]*\{": (
        f"a graph in GML, Pajek or DOT. {_SAVE}."
    ),
}


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int
    header: list[str] | None
    start: int
    """The offset of the first row."""
    first_line: int
    comments: tuple[str, ...]


class _Line(NamedTuple):
    number: int
    offset: int
    text: str


def sniff(data: bytes, options: ReadOptions, remarks: Remarks) -> Dialect:
    lines, comments = _first_lines(data)
    if not lines:
        where = f" in its first {_MOST_LINES_ABOVE:,} lines" * (data.count(b"\n") > _MOST_LINES_ABOVE)
        raise InputError(f"It holds no events{where}: it is empty, or has only comments.")
    _refuse_other_formats(lines, comments)
    delimiter = BY_NAME.get(options.delimiter or "") or find_delimiter([line.text for line in lines])
    rows = [split(line.text, delimiter) for line in lines]
    width = usual_width(rows)
    check_columns(max(map(len, rows)))
    heading = _header_row(rows, width)
    first = _first_event(rows, width) if heading is None else heading
    titles, has_header = lines[:first], _is_header(rows[first:], heading is not None, delimiter, options)
    first += has_header
    if first == len(rows):
        raise InputError("It holds a header and no events.")
    if titles:
        remarks.warnings.append(
            f"Left out {len(titles)} line(s) above the table, starting with {quote(titles[0].text)}."
        )
    above = [comment.text for comment in comments if comment.number < lines[first].number]
    header = rows[first - 1] if has_header else _commented_header(above, delimiter, width)
    separator = DELIMITERS.get(delimiter, "double colons")
    remarks.notes.append(f"Values are separated by {separator}, with {'a' if header else 'no'} header.")
    return Dialect(delimiter, width, header, lines[first].offset, lines[first].number, tuple(above))


def shows_dialect(data: bytes) -> bool:
    """Whether more of the file would change nothing."""
    return data.count(b"\n") >= _MOST_LINES_ABOVE or len(_first_lines(data)[0]) == _SAMPLE_LINES


def _first_lines(data: bytes) -> tuple[list[_Line], list[_Line]]:
    """The first lines that hold something, and apart from them the comments."""
    lines: list[_Line] = []
    comments: list[_Line] = []
    source, number = io.BytesIO(data), 1
    while number <= _MOST_LINES_ABOVE + _SAMPLE_LINES and (raw := source.readline()):
        offset = source.tell() - len(raw)
        if raw.count(b'"') % 2 and (row := _QUOTED_ROW.match(data, offset)):
            raw += source.read(row.end() - source.tell())  # a quoted value has line ends in it
        line = _Line(number, offset, raw.decode().rstrip("\n"))
        number += raw.count(b"\n")
        # A line such as "#python,#java,12" is an event between hashtags, not a comment.
        if _COMMENT.match(line.text.lstrip()) or _COMMENTED_NAMES.match(line.text):
            comments.append(line)
        elif line.text.strip(" \t,;|") and not line.text.startswith("sep="):
            lines.append(line)
        if len(lines) == _SAMPLE_LINES:
            break
    return lines, comments


def _refuse_other_formats(lines: list[_Line], comments: list[_Line]) -> None:
    if comments and comments[0].text.startswith("%%MatrixMarket"):
        raise InputError("It is a Matrix Market matrix. End its name in .mtx, or .mtx.gz.")
    text = "\n".join(line.text for line in lines).lstrip()
    for start, what in _OTHER_FORMATS.items():
        if re.match(start, text, re.IGNORECASE | re.DOTALL | re.MULTILINE):
            raise InputError(f"It is {what}")


def _is_header(rows: list[list[str]], all_names: bool, delimiter: str, options: ReadOptions) -> bool:
    """Of the first of the rows. An edge between two names looks like a header, but for the rows below it."""
    row, below = rows[0], [other for other in rows[1:] if len(other) == len(rows[0])]
    if options.header is not None:
        return options.header

    def stands_out(test: Callable[[str], object]) -> bool:
        columns = zip(row, *below, strict=True)
        return any(
            not test(top) and 2 * sum(map(bool, map(test, rest))) > len(rest) for top, *rest in columns
        )

    if not all_names:
        if not _could_be_numbering(row, below, delimiter):
            return False
    elif not below or stands_out(could_be_time) or not options.columns_by_position():
        return True
    else:
        shapes = {_DIGITS.sub("0", value) for other in below for value in other if value}
        recurs = any(_DIGITS.sub("0", value) in shapes for value in row)
        named = bool(names.endpoint_pairs(row)) or stands_out(_DIGITS.search)
        if recurs != (named or (not recurs and len(row) > 1 and names.are_numbered(*row[:2]))):
            return not recurs
    problem = f"The first row, {quote(delimiter.join(row))}, could be a header or an edge."
    raise AmbiguityError(f"{problem} Pass --header or --no-header.", "header", (True, False))


def _could_be_numbering(row: list[str], below: list[list[str]], delimiter: str) -> bool:
    """pandas heads unnamed columns 0,1,…. Many lists truly start with the edge 0,1, so that takes a sign."""
    if not below or len(row) < 2 or row != list(map(str, range(len(row)))):
        return False
    is_unlike = not all(any(map(_SMALL_NUMBER.fullmatch, column)) for column in zip(*below, strict=True))
    recurs = any({"0", "1"} & {*other[:2]} for other in below)
    return (len(row) > 2 and delimiter != BLANKS) or is_unlike or not recurs


def _header_row(rows: list[list[str]], width: int) -> int | None:
    """Every event has a time, so a full row with no number or date in it is not an event."""
    found = None
    for index, row in enumerate(rows):
        if NUMBER.fullmatch(row[0]):
            break
        if names_roles(row):
            # A title may name the columns too, as in "Messages from and to staff".
            if len(row) == width:
                return index
            found = index
        elif row == ["", *map(str, range(width - 1))]:  # how pandas saves columns that have no names
            return index
        elif found is None and _is_all_names(row, width):
            found = index
    if found is not None and any(_is_event(row, width) for row in rows[:found]):
        return None
    return found


def _is_full(row: list[str], width: int) -> bool:
    return len(row) == width and sum(map(bool, row)) >= min(3, width)


def _is_all_names(row: list[str], width: int) -> bool:
    after_index = len(row) == width > 2 and all(row[1:])  # pandas leaves its index unnamed
    return (after_index or _is_full(row, width)) and not any(map(could_be_time, row))


def _is_event(row: list[str], width: int) -> bool:
    return _is_full(row, width) and any(map(could_be_time, row))


def _first_event(rows: list[list[str]], width: int) -> int:
    """Skips titles. A line that starts with a number is an event, so a broken one gets reported."""
    events = (i for i, row in enumerate(rows) if _is_event(row, width) or NUMBER.fullmatch(row[0]))
    return next(events, 0)


def _commented_header(comments: list[str], delimiter: str, width: int) -> list[str] | None:
    """SNAP and `numpy.savetxt` put the names in a comment."""
    for comment in reversed(comments):
        row = split(comment.lstrip("#% "), delimiter)
        if len(row) == width and names_roles(row):
            return row
    return None
