"""Puts the labels of a snapshot column in order, whether they are numbers, dates or text."""

import dataclasses
import re

import numpy as np
import pyarrow.compute as pc

from engine.errors import InputError
from engine.graphs.columns.times import holds_dates, read_times
from engine.graphs.columns.values import (
    MEND_ROW,
    as_text,
    dictionary_codes,
    finite_numbers,
    is_text,
    missing_values,
)
from engine.graphs.questions import AmbiguityError
from engine.graphs.snapshots import MAX_SNAPSHOTS
from engine.graphs.table import Remarks, Table, quote, quote_some

_SMALL = 10_000  # takes in years, and leaves out codes, which do not count one by one
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: f" {number} "
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_LISTED = ["listed"]


def read_labels(table: Table, column: int, order: list[str], remarks: Remarks) -> np.ndarray:
    """Each row's snapshot, from 0. `order` is the user's, if there is one."""
    values = table.columns[column]
    if (missing := np.flatnonzero(missing_values(values))).size:
        raise table.bad_value(column, int(missing[0]), "where a snapshot should be", MEND_ROW)
    keys, dated = None, column in table.joined
    # A few words among numbers are mistakes, which reading them as times reports.
    timed = not is_text(values) or holds_dates(values) or 2 * len(finite_numbers(values)) > len(values)
    if dated or (timed and not order):
        keys, in_seconds = read_times(dataclasses.replace(table, columns=[*table.columns]), column, remarks)
        dated |= in_seconds
    if keys is None or not dated:
        keys = _keys(table, column, keys, order)
    _, first_rows, snapshot = np.unique(keys, return_index=True, return_inverse=True)
    if len(first_rows) > MAX_SNAPSHOTS:
        raise InputError(
            f"There are {len(first_rows):,} labels in {table.label(column)}, and the limit is "
            f"{MAX_SNAPSHOTS:,} snapshots. If they are times, pass --columns time={column}."
        )
    shown = quote_some([table.cell(column, row) for row in first_rows[:100]])
    remarks.notes.append(f"The snapshots are in the order {shown}.")
    return _with_gaps(keys[first_rows], remarks)[snapshot] if timed and not dated and not order else snapshot


def _keys(table: Table, column: int, numbers: np.ndarray | None, order: list[str]) -> np.ndarray:
    """What to sort the rows by. Labels that show no order keep the file's, if it has each in one run."""
    codes, distinct = dictionary_codes(pc.utf8_trim_whitespace(as_text(table.columns[column])))
    labels = distinct.to_pylist()
    if order == _LISTED:
        return codes
    if order:
        place = {label: index for index, label in enumerate(order)}
        if unplaced := [label for label in labels if label not in place]:
            raise _ask(f"The order of the snapshots leaves out {quote_some(unplaced)}.", labels)
        return np.array([place[label] for label in labels])[codes]
    if numbers is None:
        keys = _rank_counts(labels)
    else:
        keys = numbers[np.unique(codes, return_index=True)[1]]
        # 2020.9 may come before 2020.13, and 1.1 need not be 1.10.
        if (keys % 1).any() and (_YEAR.match(labels[0]) or len(set(keys)) < len(keys)):
            keys = None
    grouped = (np.diff(codes) >= 0).all()
    if keys is None:
        # A file that was sorted by its labels is grouped too, and says nothing of their order in time.
        alphabetical = len({label[:-1] for label in labels}) > 2 and labels == sorted(labels)
        if grouped and not alphabetical:
            return codes
    elif not (grouped and len(keys) > 3 and (np.diff(keys) < 0).sum() == 1 and keys[-1] < keys[0]):
        return keys[codes]  # unless they rise and start again, as the months of two years do
    raise _ask(f"The labels in {table.label(column)} do not show their order: {quote_some(labels)}.", labels)


def _ask(problem: str, labels: list[str]) -> AmbiguityError:
    remedy = "Give it with --snapshot-order A,B,…, or pass --snapshot-order listed if they appear in order."
    return AmbiguityError(f"{problem} {remedy}", "snapshot_order", tuple(labels))


def _rank_counts(labels: list[str]) -> np.ndarray | None:
    """The ranks of labels that end in a count, as 'week2', or have a year and a part of it, as 'Q4 2020'."""
    plain = [label.casefold() for label in labels]
    if all(map(_YEAR.search, labels)):
        plain = [re.sub("[a-z]+", lambda word: _MONTHS.get(word[0], word[0]), label) for label in plain]
    parts = [re.split(r"\s*(\d{1,18})\s*", label) for label in plain]
    words, *others = {tuple(each[::2]) for each in parts}
    if others:
        return None
    numbers = np.array([each[1::2] for each in parts]).astype(np.int64)
    years = [((place >= 1900) & (place < 2100)).all() for place in numbers.T]
    if len(years) == 2 and any(years):
        return np.unique(numbers if years[0] else np.fliplr(numbers), axis=0, return_inverse=True)[1].ravel()
    # The hyphen of 't-2' may be a minus.
    return numbers[:, 0] if len(years) == 1 and not words[1] and not words[0].endswith("-") else None


def _with_gaps(labels: np.ndarray, remarks: Remarks) -> np.ndarray:
    """Each label's snapshot. Small whole numbers count snapshots, so one that is skipped had no edges."""
    ranks = np.arange(len(labels))
    small = max(_SMALL, min(2 * len(labels), MAX_SNAPSHOTS))
    if labels[0] < -_SMALL or labels[-1] >= small or (labels != np.floor(labels)).any():
        return ranks
    offsets = (labels - labels[0]).astype(np.int64)
    step = int(np.gcd.reduce(offsets)) if len(labels) > 2 else 1  # 1990, 1995, 2000 skips nothing
    places = offsets // step
    if skipped := places[-1] - ranks[-1]:
        first = int(labels[0]) + step * int(np.argmax(places != ranks))
        remarks.warnings.append(
            f"{skipped:,} label(s), such as {quote(first)}, have no rows, and become empty snapshots. "
            "To close the gaps, number the snapshots consecutively."
        )
    return places
