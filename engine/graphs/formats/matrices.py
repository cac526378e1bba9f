"""Reads adjacency matrices: Matrix Market, and sparse `.npz`. Entry (i, j) is an edge from i to j."""

import io
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np
import scipy.io
import scipy.sparse

from engine.errors import InputError
from engine.graphs.file_features import take_rows
from engine.graphs.formats.decode import read_text
from engine.graphs.formats.matrix_files import DAMAGED_ARRAY
from engine.graphs.formats.unpack import File, check_entry
from engine.graphs.limits import check_fits
from engine.graphs.static import StaticGraph, check_node_count, no_features
from engine.graphs.table import Remarks

_CSR_PARTS = ("data", "indices", "indptr", "shape")
_SAVE_NPZ = "Save the adjacency matrix with scipy.sparse.save_npz."


def read_matrix_market(file: File, name: str) -> StaticGraph:
    remarks = Remarks()
    text = read_text(file, remarks).rstrip() + b"\n"
    if text.startswith(b"%MatrixMarket"):  # as many of Network Repository's do
        text = b"%" + text
    try:
        rows, columns, *_, symmetry = scipy.io.mminfo(io.BytesIO(text))
        check_node_count(max(rows, columns))
        symmetric = symmetry != "general"
        if symmetric and rows != columns:
            raise ValueError(f"a {symmetry} matrix must be square")
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text)))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"It is not a valid Matrix Market file: {str(error).rstrip('.')}.") from error
    if symmetric:
        remarks.notes.append("The matrix is symmetric, so each listed edge goes both ways.")
        matrix = scipy.sparse.tril(matrix)  # scipy has added the triangle that the file leaves out
    return _graph(name, matrix, remarks, symmetric=symmetric)


def read_npz(file: File, name: str) -> StaticGraph:
    path = file.path
    try:
        if not zipfile.is_zipfile(path):
            raise InputError(f"It is not a whole .npz archive. {_SAVE_NPZ}")
        with zipfile.ZipFile(path) as archive:
            check_fits(sum(check_entry(entry).file_size for entry in archive.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            if "adj_indptr" in arrays:
                return _attributed_graph(name, arrays)
            if "format" not in arrays:
                raise InputError(f"It holds no sparse matrix, only: {', '.join(arrays)}. {_SAVE_NPZ}")
        return _graph(name, _check_sparse(scipy.sparse.load_npz(path)), Remarks())
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"It cannot be opened: {error.strerror or error}.") from error
    except (*DAMAGED_ARRAY, LookupError, AttributeError, EOFError, NotImplementedError, zlib.error) as error:
        cause = (
            "it holds a pickle, and those are never loaded"
            if "pickle" in str(error)
            else next(iter(error.args), "it is cut short")
        )
        raise InputError(f"It is not a valid sparse matrix: {cause}. {_SAVE_NPZ}") from error


def _attributed_graph(name: str, arrays: Mapping[str, np.ndarray]) -> StaticGraph:
    """The layout of Shchur et al.: the adjacency as `adj_*`, features as `attr_*`, and `labels`."""
    features = _csr(arrays, "attr").toarray() if "attr_indptr" in arrays else arrays.get("attr_matrix")
    return _graph(name, _csr(arrays, "adj"), Remarks(), features=features, labels=arrays.get("labels"))


def _csr(arrays: Mapping[str, np.ndarray], prefix: str) -> scipy.sparse.coo_array:
    data, indices, indptr, shape = (arrays[f"{prefix}_{part}"] for part in _CSR_PARTS)
    return _check_sparse(scipy.sparse.csr_array((data, indices, indptr), shape=tuple(shape)))


def _check_sparse(matrix: scipy.sparse.sparray) -> scipy.sparse.coo_array:
    if matrix.ndim != 2:
        raise ValueError(f"it has {matrix.ndim} dimension(s)")
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # scipy converts without looking at the indices
    return scipy.sparse.coo_array(matrix)


def _graph(
    name: str,
    matrix: scipy.sparse.coo_array,
    remarks: Remarks,
    *,
    symmetric: bool = False,
    features: np.ndarray | None = None,
    labels: np.ndarray | None = None,
) -> StaticGraph:
    rows, columns = map(int, matrix.shape)
    first_column = 0 if rows == columns else rows
    nodes = first_column + columns
    check_node_count(nodes)
    if first_column:
        remarks.notes.append("The matrix is not square, so its rows and its columns are different nodes.")
    if (matrix.data != 1).any():
        remarks.warnings.append("The matrix's values are ignored: each stored entry is one edge.")
    if features is not None and (
        features.ndim != 2 or len(features) != nodes or features.dtype.kind not in "biuf"
    ):
        raise InputError(
            f"It has {nodes:,} nodes, but its features are {features.dtype} of shape {features.shape}."
        )
    if labels is not None and (labels.shape != (nodes,) or labels.dtype.kind not in "biu"):
        remarks.warnings.append("The labels are left out, because they are not one whole number a node.")
        labels = None
    return StaticGraph(
        name=name,
        src=matrix.row.astype(np.int32),
        dst=matrix.col.astype(np.int32) + first_column,
        nodes=nodes,
        node_features=no_features(nodes) if features is None else take_rows(features, np.arange(nodes), "It"),
        symmetric=symmetric,
        labels=None if labels is None else labels.astype(np.int64),
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )
