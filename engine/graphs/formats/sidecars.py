"""The feature files that DyGLib and TGL keep beside their lists of events."""

import dataclasses
import re

from engine.errors import InputError
from engine.graphs.columns import names
from engine.graphs.columns.features import FoundMatrix
from engine.graphs.formats.matrix_files import read_matrix
from engine.graphs.formats.unpack import File
from engine.graphs.options import ReadOptions
from engine.graphs.table import Remarks, Table, quote

_TGL_FILES = ("edge_features.pt", "node_features.pt")


def find_sidecars(file: File) -> list[File]:
    """All that reading this file could also read."""
    return [found for name in (*_dyglib_files(file), *_TGL_FILES) if (found := file.find_sibling(name))]


def find_dyglib_edges(file: File) -> File | None:
    return file.find_sibling(_dyglib_files(file)[0])


def feature_row_column(table: Table) -> int | None:
    """The column that gives each event's row of the edge features."""
    header = table.names or []
    if names.is_dyglib(header):
        return header.index("idx")
    return 0 if names.is_tgl(header) else None


def with_sidecars(file: File, table: Table, options: ReadOptions, remarks: Remarks) -> ReadOptions:
    """The options, with the layout's own files in place of those that the user did not give."""
    column = feature_row_column(table)
    if column is None:
        return options
    is_tgl = names.is_tgl(table.names or [])
    if is_tgl:
        remarks.notes.append(
            "TGL's own split, in 'ext_roll', is not used: events are split 70/15/15 by time."
        )
    edges, nodes = map(file.find_sibling, _TGL_FILES if is_tgl else _dyglib_files(file))
    if edges and not options.replaces_edge_features():
        options = dataclasses.replace(options, edge_features=_found(edges, column))
        remarks.notes.append(f"The edge features are in {quote(edges.name)}, beside it.")
    if nodes and options.node_features is None:
        found = _found(nodes, None)
        if found.matrix.any():
            options = dataclasses.replace(options, node_features=found)
            remarks.notes.append(f"The node features are in {quote(nodes.name)}, beside it.")
        else:
            remarks.notes.append(f"The node features in {quote(nodes.name)} are all 0, and are left out.")
    return options


def _dyglib_files(file: File) -> tuple[str, str]:
    stem = re.sub(r"(?<=.)(\.\w+)?(\.gz)?$", "", file.name, count=1)
    return f"{stem}.npy", f"{stem}_node.npy"


def _found(file: File, column: int | None) -> FoundMatrix:
    label = f"{quote(file.name)}, beside it,"
    try:
        return FoundMatrix(read_matrix(file, label), label, column)
    except InputError as error:
        raise InputError(f"{error} Or move that file away.") from error
