"""Signals from a table: wide, with a column for each node, or long, with a row for each node and time."""

import dataclasses
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.columns.column_features import numbers_with_gaps
from engine.graphs.columns.ids import read_ids
from engine.graphs.columns.periods import Periods, read_periods
from engine.graphs.columns.times import holds_dates, time_parts
from engine.graphs.columns.values import as_text, finite_numbers, is_blank, missing_values
from engine.graphs.limits import check_fits
from engine.graphs.node_names import spell_ids
from engine.graphs.options import ReadOptions
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Remarks, Table, quote

_NODE = re.compile(r"(?i)(node|sensor|station|detector|site|meter|location|region|series|unique)?[ _]?(id)?")
_MEASURED = re.compile(r"(?i)value|flow|speed|volume|occupancy|reading|load|demand|temperature|cases|count")
_VALUE = re.compile(r"(?i)|nan|n/?a|null|[-+]?[\d.,]+(e[-+]?\d+)?")
_REMEDY = "Mend it, or choose columns with --signal-columns."
_SURELY_SORTED, _NO_CHANCE = 6, 1e-3


class Signals(NamedTuple):
    values: np.ndarray
    """[periods, nodes, channels], with NaN for what is missing."""
    ids: np.ndarray | None = None
    is_ordered: bool = True
    """Whether its source lists the nodes in an order, which a matrix without ids may share."""
    period: float | None = None
    channels: tuple[str, ...] = ()


def is_long_table(table: Table) -> bool:
    """Whether a table that was given as the graph plainly holds a time, a node and a measurement."""
    header = table.names or []
    others = [name for at, name in enumerate(header) if name and at not in names.time_columns(header)]
    if len(others) != 2 or len(names.time_columns(header)) != 1:
        return False
    return any(_NODE.fullmatch(node) and _MEASURED.fullmatch(value) for node, value in (others, others[::-1]))


def with_header(table: Table, known_ids: Collection[str], options: ReadOptions) -> Table:
    """Of a table that was read without one. A node's id may be a number, and so look like its value."""
    first = [table.cell(column, 0).strip() for column in range(len(table.columns))]
    if not (_is_header(table, first, known_ids) if options.signal_header is None else options.signal_header):
        return table
    if table.rows == 1:
        raise InputError("It holds a header and no values.")
    return dataclasses.replace(
        table,
        columns=[values[1:] for values in table.columns],
        names=first,
        source_rows=table.rows - 1,
        locate=lambda row: table.locate(row + 1),
    )


def _is_header(table: Table, first: list[str], known_ids: Collection[str]) -> bool:
    if holds_dates(table.columns[0][:1]) or table.rows == 1:
        return False
    below = [finite_numbers(values[1:]) for values in table.columns]
    if holds_dates(table.columns[0][1:]) or (not first[0] and _counts_up(below[0])):
        return True
    if worded := [at for at, cell in enumerate(first) if not _VALUE.fullmatch(cell)]:
        return any(len(below[at]) for at in worded)
    if not _are_ids(first):
        return False
    numbers = np.array(first, float)
    is_far = [
        len(rest) and abs(top - np.median(rest)) > 3 * np.ptp(rest)
        for top, rest in zip(numbers, below, strict=True)
    ]
    is_sorted = len(first) >= _SURELY_SORTED and (np.diff(numbers) > 0).all()
    is_unlike = np.mean(np.concatenate(below) % 1 == 0) ** len(first) < _NO_CHANCE
    if np.mean(is_far) > 0.5 or is_sorted or is_unlike or _counts_up(numbers) or {*first} <= {*known_ids}:
        return True
    if _are_ids([table.cell(column, 1).strip() for column in range(len(first))]):
        return False
    raise AmbiguityError(
        f"The first row, {quote(','.join(first))}, could hold the nodes' ids or their values. Pass "
        "--signal-header or --no-signal-header.",
        "signal_header",
        (True, False),
    )


def _counts_up(numbers: np.ndarray) -> bool:
    return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _are_ids(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len({*cells}) == len(cells)


def read_signal_table(table: Table, nodes: int | None, options: ReadOptions, remarks: Remarks) -> Signals:
    """`nodes` is their number, if the graph tells it."""
    chosen = {
        role: [
            table.find(part.strip(), "--signal-columns")
            for part in ([wanted] if wanted in (table.names or ()) else wanted.split("+"))
        ]
        for role, wanted in options.chosen_signal_columns().items()
    }
    table = dataclasses.replace(
        table, joined=tuple(chosen["time"]) if len(chosen.get("time", ())) > 1 else table.joined
    )
    time = chosen["time"][0] if "time" in chosen else _find_time(table, nodes)
    taken = [] if time is None else time_parts(table, time)
    used = [
        at
        for at, values in enumerate(table.columns)
        if at not in taken and (table.name(at) or not table.names)
    ]
    if not table.names and is_blank(table.columns[used[-1]]):  # every line ends with a delimiter
        used.pop()
    node = chosen["node"][0] if "node" in chosen else _find_node(table, time, used)
    periods = read_periods(table, time, node is None, remarks)
    if node is None:
        return _read_wide(table, chosen.get("value", used), periods, remarks)
    values = chosen.get("value", [column for column in used if column != node])
    if time is None or not values or (len(values) > 1 and "value" not in chosen):
        raise AmbiguityError(
            f"A long table needs a time, a node and a value, and its columns are {table.preview()}. Name "
            "them with --signal-columns time=…,node=…,value=…; value=a+b forecasts two."
        )
    return _read_long(table, node, values, periods, remarks)


def _find_time(table: Table, nodes: int | None) -> int | None:
    header = table.names or []
    named = [*table.joined[:1], *names.time_columns(header), *names.snapshot_columns(header)]
    dated = [at for at, values in enumerate(table.columns[:3]) if holds_dates(values)]
    if named or dated:
        return min(dated or named)
    is_index = names.is_unnamed(table.name(0)) if header else False
    is_spare = nodes == len(table.columns) - 1 and (np.diff(finite_numbers(table.columns[0])) > 0).all()
    return 0 if is_index or is_spare else None


def _find_node(table: Table, time: int | None, used: list[int]) -> int | None:
    """None for a wide table, whose times do not recur."""
    named = [at for at in used if table.name(at) and _NODE.fullmatch(table.name(at))]
    recurs = time is not None and 2 * len(pc.unique(as_text(table.columns[time]))) <= table.rows
    if named or not recurs or len(time_parts(table, time or 0)) > 1:
        return next(iter(named), None)
    worded = [
        at
        for at in used
        if not len(finite_numbers(table.columns[at][:100]))
        and not missing_values(table.columns[at][:100]).all()
    ]
    return (worded or used)[0]


def _read_wide(table: Table, columns: list[int], periods: Periods, remarks: Remarks) -> Signals:
    if not columns:
        raise InputError(f"It has no column of values, only {table.preview()}.")
    ids = spell_ids([table.name(column) for column in columns]) if table.names else None
    if ids and len({*ids}) < len(ids):
        twice = next(id_ for id_ in ids if ids.count(id_) > 1)
        raise InputError(f"Several columns are named {quote(twice)}. Give each node one.")
    values = _empty(periods, len(columns), 1)
    for node, column in enumerate(columns):
        values[periods.of_rows, node, 0] = _read_values(table, column)
    remarks.notes.append(f"The signals have a column for each node, and {'a' if ids else 'no'} header.")
    is_plain = ids and all(re.fullmatch(r"0|[1-9]\d{0,17}", id_) for id_ in ids)
    return Signals(
        values,
        None if ids is None else np.array(ids, np.int64 if is_plain else object),
        period=periods.length,
    )


def _read_long(table: Table, node: int, columns: list[int], periods: Periods, remarks: Remarks) -> Signals:
    codes, _, ids = read_ids(table, node, node, remarks)
    used, codes = np.unique(codes, return_inverse=True)
    cells = periods.of_rows * len(used) + codes
    order = np.argsort(cells, kind="stable")
    if len(again := order[1:][np.diff(cells[order]) == 0]):
        raise table.bad_value(
            node, int(again.min()), "which has a row for that time already", "Give each node one row a time."
        )
    values = _empty(periods, len(used), len(columns))
    for channel, column in enumerate(columns):
        values[periods.of_rows, codes, channel] = _read_values(table, column)
    remarks.notes.append(
        f"The signals' node is {table.label(node)}, and their value {table.labels(columns)}."
    )
    return Signals(values, ids[used], False, periods.length, tuple(map(table.name, columns)))


def _empty(periods: Periods, nodes: int, channels: int) -> np.ndarray:
    check_fits(4 * periods.count * nodes * channels, "Give fewer periods.")
    return np.full((periods.count, nodes, channels), np.nan, np.float32)


def _read_values(table: Table, column: int) -> np.ndarray:
    values = numbers_with_gaps(table, column, _REMEDY)
    if (too_large := np.abs(values) > np.finfo(np.float32).max).any():
        raise table.bad_value(
            column, int(too_large.argmax()), "which is too large for float32", "Rescale it."
        )
    return values
