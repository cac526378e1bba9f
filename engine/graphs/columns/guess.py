"""Finds the time column from the values alone, and asks where they allow two readings."""

from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.errors import InputError
from engine.graphs.columns.times import holds_dates
from engine.graphs.columns.values import finite_numbers, read_numbers
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Table

_UNIX_SECONDS = (10**8, 2**32)  # 1973 to 2106
_ORDERED_SHARE = 0.9  # real logs are often several sorted runs
_CONTACT_SECONDS = 20


class Sign(Enum):
    """A reason to think that a column is the time."""

    DATES = "dates"
    UNIX = "in the range of Unix times, in seconds or a finer unit"
    ORDERED = "mostly rising, or mostly falling"


class NoTimeColumn(AmbiguityError):
    """No column looks like a time, so the table may list a static graph's edges."""


def ask(table: Table, problem: str, error: type[AmbiguityError] = AmbiguityError) -> AmbiguityError:
    return error(
        f"{problem} Say which column is which with --columns src=…,dst=…,time=…, by name or position. In "
        "place of time=…, snapshots take snapshot=…, and a static graph weight=… or time=none. "
        f"The columns are {table.preview()}."
    )


def numbers_of(table: Table, column: int) -> np.ndarray | None:
    """The column's good numbers, if most values are: a time with a bad value must still be found."""
    if pa.types.is_dictionary(table.columns[column].type):
        return None
    try:
        return read_numbers(table, column)
    except InputError:
        good = finite_numbers(table.columns[column])
        return good if 2 * len(good) > len(table.columns[column]) else None


def signs_of_time(table: Table, column: int) -> set[Sign]:
    if holds_dates(table.columns[column]):
        return set(Sign)
    values = numbers_of(table, column)
    if values is None:
        return set()
    signs = set()
    low, high = values.min().item(), values.max().item()
    if any(_UNIX_SECONDS[0] * unit <= low and high < _UNIX_SECONDS[1] * unit for unit in (1, 1e3, 1e6, 1e9)):
        signs.add(Sign.UNIX)
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    if max(rises, falls) >= _ORDERED_SHARE * (rises + falls) > 0:
        signs.add(Sign.ORDERED)
    return signs


def counts_rows(table: Table, column: int) -> bool:
    values = numbers_of(table, column) if table.rows > 3 else None
    return values is not None and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def guess_time(table: Table, columns: list[int]) -> int:
    """The time among three or more columns. By convention it follows the source and the destination."""
    signs = {column: signs_of_time(table, column) for column in columns}
    dates = [column for column in columns if Sign.DATES in signs[column]]
    if len(dates) > 1:
        raise ask(table, f"Several columns hold dates: {table.labels(dates)}.")
    if dates:
        return dates[0]
    first, second, third = columns[:3]
    later = columns[2:]
    later_signs = set().union(*(signs[column] for column in later))
    for early, partner in ((first, second), (second, first)):
        if signs[early] <= later_signs and Sign.ORDERED in later_signs:
            continue
        # An id can look like a time too: in a file sorted by source, or where ids are huge.
        # The two ends of events give themselves away by holding the same values.
        as_id, as_time = overlap(table, early, partner), overlap(table, partner, third)
        if as_time > max(0.5, 2 * as_id):
            if Sign.ORDERED in signs[early] and not later_signs:
                return early
        elif not signs[early] or as_id > as_time or Sign.UNIX in later_signs - signs[early] - signs[partner]:
            continue
        if early == first and not later_signs and _in_contact_steps(table, early):
            return early
        raise ask(table, f"The time could be {table.label(early)} or a later one.")
    return later_time(table, later)


def later_time(table: Table, columns: list[int]) -> int:
    """The time among the columns that are not ends. One that never changes is not the time."""
    signs = {column: signs_of_time(table, column) for column in columns}
    varying = [c for c in columns if signs[c] or table.rows == 1 or distinct(table, c) > 1]
    for column in varying:
        # In "source, destination, 1, x", the 1 is the weight, so x is not.
        follows_weight = columns == [column - 1, column] and numbers_of(table, column) is not None
        if (signs[column] or follows_weight or table.rows == 1) and all(
            signs[other] < signs[column]
            and (Sign.UNIX in signs[column] or distinct(table, other) <= distinct(table, column))
            for other in varying
            if other != column
        ):
            return column
    if len(varying) > 1:
        is_square = abs(table.rows - len(table.columns)) <= 1 < len(varying) - 1
        matrix = " It may instead be an adjacency matrix, which needs signals. Give those with --signals."
        raise ask(table, f"The time could be any of {table.labels(varying)}.{matrix * is_square}")
    doubt = f"{table.label((varying or columns)[0])} does not rise or fall, and is like a weight"
    raise ask(table, f"There seems to be no time column: {doubt}.", NoTimeColumn)


def _in_contact_steps(table: Table, column: int) -> bool:
    """SocioPatterns' sensors report every 20 seconds, and its files start with the time."""
    values = numbers_of(table, column)
    steps = np.zeros(1) if values is None else np.diff(values)
    return bool(_CONTACT_SECONDS in steps and ((steps >= 0) & (steps % _CONTACT_SECONDS == 0)).all())


def _values(table: Table, column: int) -> pa.Array:
    values = table.columns[column]
    return values.chunk(0).dictionary if pa.types.is_dictionary(values.type) else values.unique()


def _are_apart(table: Table, numeric: int, other: int) -> bool:
    """Whether one column's numbers all lie above any in the other. It spares listing millions of times."""
    high, low = table.columns[numeric], table.columns[other]
    if pa.types.is_dictionary(low.type):
        low = pa.chunked_array([finite_numbers(pa.chunked_array([_values(table, other)]))])
    if not all(pa.types.is_integer(side.type) or pa.types.is_floating(side.type) for side in (high, low)):
        return False
    least, most = pc.min(high).as_py(), pc.max(low).as_py()
    return least is None or most is None or least > most


def distinct(table: Table, column: int) -> int:
    return len(_values(table, column))


def overlap(table: Table, first: int, second: int) -> float:
    """The share of two columns' distinct values that both hold."""
    if _are_apart(table, first, second) or _are_apart(table, second, first):
        return 0
    left, right = _values(table, first), _values(table, second)
    if pa.types.is_signed_integer(left.type) and pa.types.is_signed_integer(right.type):
        left, right = left.cast(pa.int64()), right.cast(pa.int64())
    else:
        left, right = (pc.utf8_trim_whitespace(side.cast(pa.string())).unique() for side in (left, right))
    shared = pc.is_in(left, right).true_count
    return shared / (len(left) + len(right) - shared)
