"""Finds the delimiter of a file's first lines, and splits them."""

import csv
import re
from collections import Counter
from collections.abc import Callable

from engine.graphs.columns import names
from engine.graphs.questions import AmbiguityError

BLANKS = " "
COLONS = ":"
"""Stands for the "::" between a user, an item, a rating and a time in MovieLens."""
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", BLANKS: "blanks"}
BY_NAME = {name.removesuffix("s"): delimiter for delimiter, name in DELIMITERS.items()}
_FEW_ROWS = 5
_UNCUT = re.compile(r"(?![-+]?(\d+,\d+|\d{1,3}(,\d{3})+(\.\d+)?)$).*[,;|\t]")
"""A value that still has a delimiter in it, other than the commas of a number."""
_RATING = re.compile(r"\w+::\w+::[\d.]+::\d+")
NUMBER = re.compile(r"[-+]?(\d[\d,.]*|\.\d+)(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d|.*\d:\d\d|.*\w,? (19|20)\d\d$")
_TWO_NUMBERS = re.compile(r"-?[\d.]+[ \t]+-?[\d.]+([ \t]|$)")


def split(text: str, delimiter: str) -> list[str]:
    if delimiter == BLANKS:
        text = text.replace("\t", " ").strip()
    elif delimiter == COLONS:
        text = text.replace("::", ":")
    try:
        fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)) or [""]
    except csv.Error:  # a value too long to be an id or a time, or a line end under another delimiter
        return [text]
    return [field.strip() for field in fields]


def find_delimiter(lines: list[str]) -> str:
    """The one that the header uses; or else the one that gives events, and leaves the fewest values uncut."""
    if 2 * sum(bool(_RATING.fullmatch(line)) for line in lines) >= len(lines):
        return COLONS
    cuts = {delimiter: [split(line, delimiter) for line in lines] for delimiter in DELIMITERS}

    def mostly(delimiter: str, test: Callable[[list[str]], object]) -> bool:
        return 2 * sum(bool(test(row)) for row in cuts[delimiter]) >= len(lines)

    found = [delimiter for delimiter in DELIMITERS if delimiter != BLANKS and mostly(delimiter, _is_cut)]
    if not found:
        return BLANKS
    for delimiter in (*found, BLANKS):
        heads = [row for row in cuts[delimiter][:_FEW_ROWS] if len(row) == usual_width(cuts[delimiter])]
        # Any title has blanks between its words, so there it takes a time's name to make a header.
        if any(names_roles(row) and (delimiter != BLANKS or names.hinted_time_columns(row)) for row in heads):
            return delimiter
    uncut = {
        each: sum(bool(_UNCUT.match(value)) for row in rows for value in row) for each, rows in cuts.items()
    }
    timed = [each for each in found if mostly(each, _has_time)]
    found = [each for each in timed or found if uncut[each] == min(map(uncut.__getitem__, timed or found))]
    rivalled = not timed or not (uncut[BLANKS] or "\t" in timed)
    if rivalled and mostly(BLANKS, _starts_as_event):
        found.append(BLANKS)
    if len(found) > 1:
        choices = tuple(name for name, delimiter in BY_NAME.items() if delimiter in found)
        problem = f"Its values could be separated by {' or by '.join(map(DELIMITERS.__getitem__, found))}."
        raise AmbiguityError(f"{problem} Pass --delimiter {' or '.join(choices)}.", "delimiter", choices)
    return found[0]


def _is_cut(row: list[str]) -> bool:
    """Not if a value has two numbers, as in "1 2 3,5", or if quotes end in the midst of values."""
    stray_quotes = sum(value.endswith('"') or '" ' in value for value in row)
    return (
        len(row) > 1
        and not any(map(_TWO_NUMBERS.match, row if len(row) == 2 else row[:1]))
        and stray_quotes < 2
    )


def _has_time(row: list[str]) -> bool:
    return len(row) > 2 and any(could_be_time(value) and not {*value} & {*";|\t"} for value in row)


def _starts_as_event(row: list[str]) -> bool:
    """Names have blanks in them, so this takes a number where events have their time."""
    return len(row) > 2 and any(map(NUMBER.fullmatch, row[:3:2])) and not any(map(_UNCUT.match, row[:3]))


def usual_width(rows: list[list[str]]) -> int:
    """Ties go to the later rows, since titles and headers come first."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]


def could_be_time(field: str) -> bool:
    return bool(NUMBER.fullmatch(field) or _DATE.match(field))


def names_roles(row: list[str]) -> bool:
    if not any(map(could_be_time, row)):
        return bool(names.endpoint_pairs(row) or (len(row) >= 3 and names.time_columns(row)))
    return bool(names.endpoint_pairs(row) and names.time_columns(row))
