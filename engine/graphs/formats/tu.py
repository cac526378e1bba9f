"""Reads a batch of small graphs from a folder in the TU layout (Morris et al., 2020)."""

import io

import numpy as np

from engine.errors import InputError
from engine.graphs.file_features import take_rows
from engine.graphs.formats.containers import TU_EDGES
from engine.graphs.formats.decode import read_text
from engine.graphs.formats.unpack import File
from engine.graphs.static import StaticGraph, no_features
from engine.graphs.table import Remarks


def read_tu(files: list[File]) -> StaticGraph:
    found = [file for file in files if file.name.endswith(TU_EDGES)]
    if len(found) != 1:
        raise InputError(
            f"It has {len(found)} files named NAME{TU_EDGES}, where the TU layout has one. "
            "Give a file, or the folder that holds one batch's files."
        )
    name = found[0].name.removesuffix(TU_EDGES)
    unread = {file.name[:-4].removeprefix(f"{name}_"): file for file in files if file.name.endswith(".txt")}
    if "graph_indicator" not in unread:
        raise InputError(f"It lacks {name}_graph_indicator.txt, which says which graph each node is in.")
    graphs, graph_of_node = np.unique(_numbers(unread.pop("graph_indicator"), 1)[:, 0], return_inverse=True)
    nodes = len(graph_of_node)
    ends = _numbers(unread.pop("A"), 2) - 1
    _refuse(found[0], ((ends < 0) | (ends >= nodes)).any(axis=1), f"names a node outside 1 to {nodes:,}")
    _refuse(found[0], graph_of_node[ends[:, 0]] != graph_of_node[ends[:, 1]], "joins two different graphs")

    remarks = Remarks([f"A batch of {len(graphs):,} graphs, in the TU layout."])
    features, labels = no_features(nodes), None
    if file := unread.pop("node_attributes", None):
        features = take_rows(_numbers(file, rows=nodes, kind=np.float64), np.arange(nodes), file.name)
    if file := unread.pop("node_labels", None):
        table = _numbers(file, rows=nodes)
        labels = table[:, 0].copy()
        if table.shape[1] > 1:
            remarks.warnings.append(f"Only the first column of {file.name} is used.")
    if ignored := sorted(file.name for file in unread.values() if file.name.startswith(f"{name}_")):
        remarks.notes.append(f"Ignored: {', '.join(ignored)}.")
    return StaticGraph(
        name=name,
        src=ends[:, 0].astype(np.int32),
        dst=ends[:, 1].astype(np.int32),
        nodes=nodes,
        node_features=features,
        labels=labels,
        graph_of_node=graph_of_node.astype(np.int32),
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )


def _numbers(
    file: File, width: int | None = None, rows: int | None = None, kind: type = np.int64
) -> np.ndarray:
    try:
        text = read_text(file, Remarks())
        if not text.strip():
            raise InputError("It is empty.")
        table: np.ndarray = np.loadtxt(io.BytesIO(text), kind, delimiter=",", ndmin=2)
    except ValueError as error:
        raise InputError(f"{file.name} must hold numbers separated by commas: {error}") from error
    if width not in (None, table.shape[1]):
        raise InputError(f"{file.name} has {table.shape[1]} value(s) a line, and must have {width}.")
    if rows not in (None, len(table)):
        raise InputError(f"{file.name} has {len(table):,} lines, but there are {rows:,} nodes.")
    return table


def _refuse(file: File, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        raise InputError(f"Line {np.argmax(bad) + 1} of {file.name} {problem}. Mend that line.")
