"""The graph that signals lie on: a dense matrix, or whatever else the reader takes that has no times."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.columns.kinds import Graph, graph_of_table
from engine.graphs.columns.snapshot_list import snapshot_column
from engine.graphs.columns.values import as_text, is_blank, read_numbers
from engine.graphs.events import EventGraph
from engine.graphs.formats.containers import find_contents
from engine.graphs.formats.matrix_files import read_matrix
from engine.graphs.formats.objects import as_array, frame_table, matrix_table
from engine.graphs.formats.tables import read_table
from engine.graphs.formats.unpack import File
from engine.graphs.formats.whole_table import read_whole_table
from engine.graphs.node_names import spell_ids
from engine.graphs.options import NO_TIME, ReadOptions
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph, no_features
from engine.graphs.table import Remarks, Table, quote

_WIDEST_EDGE_LIST = 3
_STATIC: dict[str, str | int] = dict([NO_TIME])
_TIMED = "It holds timed events, and --signals needs a graph without times, or snapshots."
_WEIGHTS = "A matrix holds weights, which are finite and not negative, with 0 for no edge."


class Adjacency(NamedTuple):
    graph: StaticGraph | SnapshotSequence
    lists_nodes: bool
    """Whether it has every node, in an order, as a matrix does. An edge list has only those with edges."""


def read_adjacency(source: Any, options: ReadOptions, read_other: Callable[[], Graph]) -> Adjacency:
    remarks = Remarks()
    if isinstance(source, Path) and source.suffix.lower() in (".npy", ".pt"):
        return _of_array(source.stem, read_matrix(File(source), "It"), options)
    if isinstance(source, Path) and (contents := find_contents(source, options.member)).is_table:
        if not options.chosen_columns() and options.member is None:
            dense = _of_dense_table(contents.name, read_whole_table(source, options, False, remarks), remarks)
            if dense:
                return dense
        chosen = options.chosen_columns()
        timeless = dataclasses.replace(options, columns=chosen if "snapshot" in chosen else _STATIC | chosen)
        return _of_edge_table(contents.name, *read_table(contents, timeless), options)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _of_frame(source, options)
    if hasattr(source, "tocoo"):
        return _of_matrix("matrix", source, None, remarks)
    if hasattr(source, "shape") and hasattr(source, "dtype") and not isinstance(source, os.PathLike):
        return _of_array("array", as_array(source), options)
    if isinstance(graph := read_other(), EventGraph):
        raise InputError(_TIMED)
    return Adjacency(graph, graph.node_ids is None)


def _of_frame(frame: Any, options: ReadOptions) -> Adjacency:
    labels = list(frame.columns)
    is_matrix = spell_ids(frame.index) == spell_ids(labels) or len(frame) == len(labels) > _WIDEST_EDGE_LIST
    if not is_matrix:
        return _of_edge_table("DataFrame", frame_table(frame, None), Remarks(), options)
    in_order = frame.loc[labels] if {*frame.index} == {*labels} else frame
    ids = None if labels == list(range(len(labels))) else np.array(labels)
    return _of_matrix("DataFrame", in_order.to_numpy(float), ids, Remarks())


def _of_array(name: str, array: np.ndarray, options: ReadOptions) -> Adjacency:
    if array.ndim == 2 and array.shape[0] == array.shape[1]:
        return _of_matrix(name, array, None, Remarks())
    pairs = array.T if array.ndim == 2 and len(array) == 2 else array
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"Its shape is {array.shape}. Give a square matrix, or edges as [2, edges].")
    return _of_edge_table(name, matrix_table(pairs, None), Remarks(), options)


def _of_dense_table(name: str, table: Table, remarks: Remarks) -> Adjacency | None:
    """None unless it is square, apart from any header and any first column of ids."""
    width = len(table.columns) - is_blank(table.columns[-1])
    top = table.names or [table.cell(column, 0).strip() for column in range(width)]
    rows = table.rows + bool(table.names)
    if rows not in (width, width + 1) or names.endpoint_pairs(top):
        return None
    side = spell_ids(as_text(table.columns[0]).to_pylist())[not table.names :]
    is_narrow = width <= _WIDEST_EDGE_LIST  # so it might be an edge list of two or three rows
    repeats_top = len({*side}) == len(side) and {*side} == {*spell_ids(top[1:])}
    has_side = rows == width and repeats_top and not (is_narrow and top[0])
    if rows == width and not (top[0] or repeats_top or is_narrow):
        odd = sorted({*side} ^ {*spell_ids(top[1:])}) or [max(side, key=side.count)]
        raise InputError(
            f"A matrix's first row and first column must each name every node once. Check {quote(odd[0])}."
        )
    has_top = has_side or rows > width
    if has_top and (len({*top[has_side:]}) < width - has_side or (is_narrow and not has_side)):
        return None
    skipped = int(has_top and not table.names)
    body = dataclasses.replace(
        table,
        columns=[values[skipped:] for values in table.columns],
        locate=lambda row: table.locate(row + skipped),
    )
    first_column = (body.cell(0, row).replace(".", "") for row in range(body.rows))
    if is_narrow and not has_side and not all(map(str.isdecimal, first_column)):
        return None
    matrix = np.stack([read_numbers(body, column, _WEIGHTS) for column in range(has_side, width)], axis=1)
    ids = spell_ids(top[has_side:]) if has_top else None
    if has_side and ids:
        matrix = matrix[list(map({id_: row for row, id_ in enumerate(side)}.__getitem__, ids))]
    is_numbering = ids == list(map(str, range(len(matrix))))  # as pandas heads columns that have no names
    return _of_matrix(name, matrix, None if ids is None or is_numbering else np.array(ids, object), remarks)


def _of_matrix(name: str, matrix: Any, ids: np.ndarray | None, remarks: Remarks) -> Adjacency:
    import scipy.sparse  # slow to import

    entries = scipy.sparse.coo_array(matrix, dtype=np.float64)
    if entries.shape[0] != entries.shape[1]:
        raise InputError(f"Its shape is {entries.shape}. Give a square matrix.")
    if not (is_weight := (entries.data >= 0) & (entries.data <= np.finfo(np.float32).max)).all():
        at = is_weight.argmin()
        raise InputError(
            f"Its entry ({entries.row[at]}, {entries.col[at]}) is {entries.data[at]}. {_WEIGHTS}"
        )
    remarks.notes.append("The graph is a matrix, whose entry (i, j) is the weight of the edge from i to j.")
    src, dst, nodes = entries.row.astype(np.int32), entries.col.astype(np.int32), int(entries.shape[0])
    graph = StaticGraph(
        name,
        src,
        dst,
        nodes,
        no_features(nodes),
        weights=entries.data.astype(np.float32),
        node_ids=ids,
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )
    return Adjacency(graph, lists_nodes=True)


def _of_edge_table(name: str, table: Table, remarks: Remarks, options: ReadOptions) -> Adjacency:
    chosen, table = options.chosen_columns(), table.spelt_as(options)
    if snapshot_column(table, options, Remarks()) is None:
        if "time" not in chosen and names.time_columns(table.names or []):
            raise InputError(f"{_TIMED} To leave the times out, add --columns time=none.")
        weights = [f"#{column}" for column in names.strength_columns(table.names or [])]
        weights += ["#2"] * (not table.names and len(table.columns) == 3)
        chosen = _STATIC | dict(zip(["weight"], weights, strict=False)) | chosen
    options = dataclasses.replace(options, columns=chosen, bipartite=bool(options.bipartite))
    graph = graph_of_table(name, table, options, remarks, times_wanted=False)
    if isinstance(graph, EventGraph):
        raise InputError(_TIMED)
    keys = [
        first.astype(np.int64) << 32 | second
        for first, second in ((graph.src, graph.dst), (graph.dst, graph.src))
    ]
    if isinstance(graph, StaticGraph) and not np.isin(keys[0], keys[1])[graph.src != graph.dst].any():
        notes = (*graph.notes, "No edge is listed both ways, so each stands for both.")
        graph = dataclasses.replace(graph, symmetric=True, notes=notes)
    return Adjacency(graph, lists_nodes=False)
