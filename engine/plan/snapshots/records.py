"""Builds a snapshot as a *record*: the 32-bit words that carry it to the device, whole or as a difference.

On the device a snapshot is rows of *entries*, a row for each target. A row starts with the node's one
self-loop, whose weight is the last that the snapshot lists, or 1. A record is a head, and then:

| Kind | Holds |
|---|---|
| whole | each row's offset, and the end; each entry's source; its weight, if any |
| difference | the places of the old entries that go; for each new one, the place of the old entry before which it goes; its source; its weight, if any |

Nothing goes before a row's first entry, so a place also says which row grows. csrc/snapshots.cu reads both.
"""  # noqa: E501

from typing import NamedTuple

import numpy as np

from engine.plan.jit import entry, inner

HEAD = 4
IS_DIFFERENCE, ENTRIES, REMOVED, ADDED = range(HEAD)
_ONE = np.float32(1).view(np.int32).item()


class Edges(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    weights: np.ndarray
    """The bits of each float32, which are only copied and compared. Empty if there are none."""
    symmetric: bool
    nodes: int


def whole_words(edges: Edges, entries: int) -> int:
    return HEAD + edges.nodes + 1 + entries * (2 if len(edges.weights) else 1)


def difference_words(edges: Edges, removed: int, added: int) -> int:
    return HEAD + removed + added * (3 if len(edges.weights) else 2)


@inner()
def _count(edges: Edges, start: int, stop: int, counts: np.ndarray) -> int:
    """Add to each row's count the entries that some edges give it, and return how many those are."""
    total = 0
    for edge in range(start, stop):
        source, target = np.uint32(edges.src[edge]), np.uint32(edges.dst[edge])
        if source != target:
            counts[target] += 1
            counts[source] += edges.symmetric
            total += 1 + edges.symmetric
    return total


@inner()
def _fill(
    edges: Edges, start: int, stop: int, cursor: np.ndarray, other: np.ndarray, weight: np.ndarray
) -> None:
    """Append those entries to their rows, in the edges' order."""
    for edge in range(start, stop):
        source, target = np.uint32(edges.src[edge]), np.uint32(edges.dst[edge])
        for _ in range((1 + edges.symmetric) * (source != target)):
            place = np.uint32(cursor[target])
            cursor[target] += 1
            other[place] = source
            if len(weight):
                weight[place] = edges.weights[edge]
            source, target = target, source


@entry()  # it returns views, whose references its callers count
def _parts(edges: Edges, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    first, entries = HEAD + edges.nodes + 1, whole[ENTRIES]
    weights = entries if len(edges.weights) else 0
    return whole[HEAD:first], whole[first : first + entries], whole[first + entries :][:weights]


@entry()
def write_whole(edges: Edges, start: int, stop: int, record: np.ndarray) -> None:
    cursor = np.zeros(edges.nodes, np.int32)
    record[:HEAD] = 0
    record[ENTRIES] = edges.nodes + _count(edges, start, stop, cursor)
    offsets, other, weight = _parts(edges, record)
    offsets[0] = 0
    for node in range(edges.nodes):
        offsets[node + 1] = offsets[node] + 1 + cursor[node]
        other[offsets[node]], cursor[node] = node, offsets[node] + 1
    _fill(edges, start, stop, cursor, other, weight)
    if len(weight):
        for node in range(edges.nodes):
            weight[offsets[node]] = _ONE
        for edge in range(start, stop):
            if edges.src[edge] == edges.dst[edge]:
                weight[offsets[edges.src[edge]]] = edges.weights[edge]


@entry()
def write_slide(edges: Edges, old: np.ndarray, new: np.ndarray, record: np.ndarray) -> None:
    """The difference between overlapping ranges of edges without weights.

    Each row loses its oldest entries and gains some at its end, so nothing needs sorting or matching.
    """
    leaving, staying, entering = np.zeros((3, edges.nodes), np.int32)
    removed = _count(edges, old[0], new[0], leaving)
    kept = edges.nodes + _count(edges, new[0], old[1], staying)
    added = _count(edges, old[1], new[1], entering)
    record[IS_DIFFERENCE], record[ENTRIES], record[REMOVED], record[ADDED] = 1, kept + added, removed, added
    gone, before = record[HEAD:], record[HEAD + removed :]
    row_start = gone_count = added_count = 0
    for node in range(edges.nodes):
        for i in range(leaving[node]):
            gone[gone_count + i] = row_start + 1 + i
        gone_count += leaving[node]
        row_start += 1 + leaving[node] + staying[node]
        for i in range(entering[node]):
            before[added_count + i] = row_start
        entering[node], added_count = added_count, added_count + entering[node]
    _fill(edges, old[1], new[1], entering, before[added:], before[:0])


@entry()
def match_rows(edges: Edges, old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Between two whole records: the places that go; [place, source, weight] of each entry that comes; and
    how many of those are self-loops. It finds all that they share if their rows are sorted.
    """
    (old_offsets, old_other, old_weight), (offsets, other, weight) = _parts(edges, old), _parts(edges, new)
    gone, come = np.empty(len(old_other), np.int32), np.empty((3, len(other)), np.int32)
    removed = added = loops = 0
    for node in range(edges.nodes):
        i, j = old_offsets[node], offsets[node]
        while i < old_offsets[node + 1] or j < offsets[node + 1]:
            if i == old_offsets[node + 1] or j == offsets[node + 1]:
                order = 1 if j < offsets[node + 1] else -1
            else:
                order = np.int64(old_other[i]) - other[j]
                if order == 0 and len(weight):
                    order = np.int64(old_weight[i]) - weight[j]
            if order and i == old_offsets[node]:  # a new self-loop goes after the old one, so into this row
                order, loops = -1, loops + 1
            elif j == offsets[node] and i > old_offsets[node]:
                order = 1
            if order < 0:
                gone[removed] = i
                removed += 1
            elif order > 0:
                come[0, added], come[1, added], come[2, added] = i, other[j], weight[j] if len(weight) else 0
                added += 1
            i, j = i + (order <= 0), j + (order >= 0)
    return gone[:removed], come[: 3 if len(weight) else 2, :added], loops


@entry()
def largest_row(edges: Edges, bounds: np.ndarray) -> int:
    """The most entries that any node has in any snapshot."""
    counts = np.zeros(edges.nodes, np.int32)
    largest = first = end = 0
    for start, stop in bounds:
        for edge in range(first, min(start, end)):
            if edges.src[edge] != edges.dst[edge]:
                counts[edges.dst[edge]] -= 1
                counts[edges.src[edge]] -= edges.symmetric
        _count(edges, max(start, end), stop, counts)
        for edge in range(max(start, end), stop):
            largest = max(largest, counts[edges.src[edge]], counts[edges.dst[edge]])
        first, end = start, stop
    return largest + 1
