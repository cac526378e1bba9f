"""Feature matrices from files and arrays: matched to events or nodes, and checked."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.errors import InputError
from engine.graphs.columns.column_features import Scales
from engine.graphs.columns.node_table import is_node_table, read_node_table
from engine.graphs.columns.values import read_numbers
from engine.graphs.events import EventGraph
from engine.graphs.file_features import Features, FileFeatures, take_rows
from engine.graphs.formats.matrix_files import check_matrix, read_matrix
from engine.graphs.formats.objects import as_array
from engine.graphs.formats.unpack import File
from engine.graphs.limits import check_fits
from engine.graphs.options import ReadOptions
from engine.graphs.static import no_features
from engine.graphs.table import Remarks, Table
from engine.util.files import expand_user


class FoundMatrix(NamedTuple):
    """One that the layout, and not the user, names."""

    matrix: np.ndarray
    label: str
    column: int | None
    """For edge features, the column that gives each event's row."""


def read_edge_features(
    source: Any, table: Table, order: np.ndarray | None, remarks: Remarks
) -> Features | FileFeatures:
    """The rows of a matrix that belong to the table's, in the given order. A plain file's stay in it."""
    if isinstance(source, FileFeatures):  # of a graph that is read again
        kept = source[: table.rows] if table.kept is None else source[table.kept]
        return kept if order is None else kept[order]
    matrix, label = _matrix(source, "--edge-features")
    if isinstance(source, FoundMatrix) and source.column is not None:
        rows = read_numbers(table, source.column)
        bad = (rows < 0) | (rows >= len(matrix)) | (rows != np.floor(rows))
        if bad.any():
            problem = f"but {label} has rows 0 to {len(matrix) - 1:,}"
            raise table.bad_value(
                source.column, int(bad.argmax()), problem, "Mend that file, or move it away."
            )
        rows = rows.astype(np.int64)
    else:
        rows = np.arange(table.rows) if table.kept is None else table.kept
        if len(matrix) - 1 == table.source_rows and not matrix[0].any():
            remarks.notes.append(f"The first row of {label} is padding, as DyGLib writes, and is skipped.")
            matrix = matrix[1:]
        if len(matrix) != table.source_rows:
            raise InputError(
                f"{label} has {len(matrix):,} rows, but the graph has {table.source_rows:,}. "
                "Give one row for each event, in the graph's own order."
            )
    rows = rows if order is None else rows[order]
    return FileFeatures.of(matrix, rows, label) or take_rows(matrix, rows, label)


class NodeFeatures(NamedTuple):
    values: Features
    names: tuple[str, ...] = ()
    scales: Scales = ()


def read_node_features(ids: np.ndarray, options: ReadOptions, remarks: Remarks) -> NodeFeatures:
    if (source := options.node_features) is None:
        return NodeFeatures(no_features(len(ids)))
    if is_node_table(source):
        values, scales = read_node_table(source, ids, options, remarks)
        return NodeFeatures(values, tuple(name for name, _, _ in scales), scales)
    return NodeFeatures(values := take_node_rows(source, ids, remarks), feature_names(values, source))


def take_node_rows(source: Any, ids: np.ndarray, remarks: Remarks) -> Features:
    """Each node's row of a matrix that is indexed by id."""
    matrix, label = _matrix(source, "--node-features")
    rule = f"Row i of {label} belongs to the node with id i"
    if ids.dtype.kind not in "iu" or ids.min() < 0:
        raise InputError(f"{rule}, so ids must be whole numbers from 0. Give a table with ids.")
    if len(np.unique(ids)) < len(ids):
        raise InputError(f"{rule}, but sources and destinations reuse ids. Give every node its own.")
    may_count_from_1 = ids.min() > 0 and not isinstance(source, FoundMatrix)
    if may_count_from_1 and ids.min() == 1 and ids.max() == len(matrix):
        remarks.notes.append(f"Ids count from 1, so the first row of {label} belongs to id 1.")
        ids = ids - 1
    elif may_count_from_1 and matrix[:1].any():  # as when --rows leaves out the last id
        remarks.warnings.append(
            f"{rule}, and no node has the id 0. If the first row is for id 1, put a row of zeros above it."
        )
    if ids.max() >= len(matrix):
        raise InputError(f"{rule}, but it has {len(matrix):,} rows and the ids reach {ids.max()}.")
    return take_rows(matrix, ids, label)


def feature_names(
    features: Features | FileFeatures, source: Any, leading: Sequence[str] = ()
) -> tuple[str, ...]:
    """The `leading` names and then a DataFrame's, if they tell all the columns apart."""
    names = (*leading, *getattr(source, "columns", ()))
    distinct = {name for name in names if name and isinstance(name, str)}
    return names if len(distinct) == len(names) == features.shape[1] else ()


def with_random_features(graph: EventGraph, width: int) -> EventGraph:
    check_fits(4 * graph.events * width, "Take fewer --random-edge-features, or fewer --rows.")
    return dataclasses.replace(
        graph,
        edge_features=np.random.default_rng(0).standard_normal((graph.events, width), np.float32),
        edge_feature_names=(),
        notes=(*graph.notes, f"The edge features are {width} seeded random numbers."),
    )


def _matrix(source: Any, option: str) -> tuple[np.ndarray, str]:
    """The matrix, and what messages call it."""
    if isinstance(source, FoundMatrix):
        return source.matrix, source.label
    if isinstance(source, str | os.PathLike):
        return read_matrix(File(expand_user(source)), f"{option} {source}"), option
    try:
        matrix = source if isinstance(source, np.memmap) else as_array(source)
    except ValueError as error:
        raise InputError(f"The rows of {option} differ in length.") from error
    return check_matrix(matrix, option), option
