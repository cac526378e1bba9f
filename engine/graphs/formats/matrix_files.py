"""Reads a matrix from NumPy's `.npy` or PyTorch's `.pt`, without unpickling anything."""

import io
import math
import os
import pickletools
import tokenize
import zipfile
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.graphs.formats.unpack import ZIP, File
from engine.graphs.table import quote_some

_STORAGES = {
    f"torch {name}Storage": kind
    for name, kind in zip(
        ("Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool"),
        ("<f4", "<f8", "<f2", "<i8", "<i4", "<i2", "i1", "u1", "?"),
        strict=True,
    )
}
DAMAGED_ARRAY = (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile)
"""What NumPy raises on one."""
_MAX_DESCRIPTION_BYTES = 1024
_NEVER = "and pickles are never loaded. Save the matrix with numpy.save."


def read_matrix(file: File, label: str) -> np.ndarray:
    """`label` names the file in messages."""
    return check_matrix(read_array_file(file, label), label)


def read_array_file(file: File, label: str) -> np.ndarray:
    if not os.path.isfile(file.path):  # noqa: PTH113 (this never raises)
        raise InputError(f"{label} cannot be opened: there is no such file.")
    try:
        if not (file.start().startswith(ZIP) and file.is_plain()):
            return _npy(file)
        return _npy(_only_array(file)) if file.name.lower().endswith(".npz") else _tensor(file)
    except InputError as error:
        raise InputError(f"{label} cannot be read. {error}") from error
    except DAMAGED_ARRAY as error:
        raise InputError(f"{label} is not a whole .npy or .pt file of numbers, {_NEVER}") from error


def _only_array(archive: File) -> File:
    """Or the one named "data", as the PeMS traffic sets have it."""
    arrays = {part.name.removesuffix(".npy"): part for part in archive.members()}
    if len(arrays) != 1 and "data" not in arrays:
        raise InputError(f"It holds the arrays {quote_some([*arrays])}. Save one alone, or name it 'data'.")
    return arrays.get("data") or arrays.popitem()[1]


def check_matrix(matrix: np.ndarray, label: str) -> np.ndarray:
    if matrix.dtype.kind not in "biuf" or matrix.ndim not in (1, 2):
        raise InputError(
            f"{label} must be a matrix of numbers, not of shape {matrix.shape} and type {matrix.dtype}."
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _npy(file: File) -> np.ndarray:
    # Unlike numpy.load, these read nothing but .npy.
    if file.is_plain():
        return np.lib.format.open_memmap(file.path, mode="r")
    return np.lib.format.read_array(io.BytesIO(file.read()), allow_pickle=False)


def _tensor(file: File) -> np.ndarray:
    """What `torch.save` writes for one tensor: its bytes, and a pickle that describes them.

    The pickle is never run. Its constants are listed, and must be those of a plain, dense tensor.
    """
    parts = {str(part.member).partition("/")[2]: part for part in file.members()}
    if "data.pkl" not in parts or "data/0" not in parts:
        raise ValueError("not a tensor")
    constants: list[Any] = [
        value
        for code, value, _ in pickletools.genops(parts["data.pkl"].start(_MAX_DESCRIPTION_BYTES))
        if value is not None and code.name not in ("PROTO", "BINPUT")
    ]
    match constants:
        case [
            "torch._utils _rebuild_tensor_v2",
            "storage",
            kind,
            "0",
            _,
            _,
            offset,
            *sizes,
            "collections OrderedDict",
        ]:
            pass
        case _:
            raise ValueError("not one tensor")
    if kind not in _STORAGES or ("byteorder" in parts and parts["byteorder"].start() != b"little"):
        raise ValueError("an unknown type")
    values = np.frombuffer(parts["data/0"].read(), _STORAGES[kind])
    shape, strides = sizes[: len(sizes) // 2], [step * values.itemsize for step in sizes[len(sizes) // 2 :]]
    if math.prod(shape) > len(values):
        raise ValueError("more values than are stored")
    return np.ndarray(shape, values.dtype, values, offset * values.itemsize, strides)  # checks the bounds
