"""Edge features that are still in their `.npy` file, and the checked copying of rows out of any matrix."""

import dataclasses
import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.graphs.limits import check_fits

Features = NDArray[np.float32]

_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class FileFeatures:
    """It stands for a float32 array: indexing chooses events and reads nothing, and `np.asarray` reads."""

    path: str
    label: str
    """What messages call the file."""
    offset: int
    stored_type: str
    width: int
    stamp: tuple[int, int]
    """The file's size, and when it was last changed."""
    rows: np.ndarray
    """Each event's, in the file."""

    @classmethod
    def of(cls, matrix: np.ndarray, rows: np.ndarray, label: str) -> Self | None:
        """`None` unless the matrix is a file's, as it is there, with each row in one piece."""
        whole = matrix.base if isinstance(matrix.base, np.memmap) else matrix
        if not (isinstance(whole, np.memmap) and isinstance(whole.base, mmap.mmap) and whole.mode == "r"):
            return None
        if not (whole.filename and matrix.flags.c_contiguous and matrix.size):
            return None
        path, offset = Path(whole.filename), whole.offset + matrix.ctypes.data - whole.ctypes.data
        rows = rows.astype(np.min_scalar_type(-len(matrix)))
        return cls(str(path), label, offset, matrix.dtype.str, matrix.shape[1], _stamp(path), rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.width

    @property
    def size(self) -> int:
        return len(self.rows) * self.width

    @property
    def nbytes(self) -> int:
        return 4 * self.size

    @property
    def row_bytes(self) -> int:
        return self.width * np.dtype(self.stored_type).itemsize

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, events: slice | np.ndarray) -> Self:
        return dataclasses.replace(self, rows=self.rows[events])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.read().astype(dtype or np.float32, copy=False)

    def read(self, out: Features | None = None) -> Features:
        self.require_unchanged()
        shape = ((self.stamp[0] - self.offset) // self.row_bytes, self.width)
        out = take_rows(
            np.memmap(self.path, self.stored_type, "r", self.offset, shape), self.rows, self.label, out
        )
        self.require_unchanged()
        return out

    def require_unchanged(self) -> None:
        try:
            size, changed = _stamp(Path(self.path))
        except OSError as error:
            raise self.lost(f"cannot be opened any more ({error.strerror})") from error
        if (size, changed) != self.stamp:
            raise self.lost("has been cut short" if size < self.stamp[0] else "has changed")

    def lost(self, fate: str) -> InputError:
        return InputError(
            f"The edge features' file, {self.path}, {fate}. Put it back as it was, and run again; with a "
            "checkpoint, --resume goes on from the last save."
        )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def take_rows(matrix: np.ndarray, rows: np.ndarray, what: str, out: Features | None = None) -> Features:
    """The given rows, as contiguous and finite float32."""
    if out is None:
        check_fits(4 * len(rows) * matrix.shape[1])
        out = np.empty((len(rows), matrix.shape[1]), np.float32)
    step = _VALUES_AT_ONCE // max(1, matrix.shape[1]) + 1
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), step):
            out[start : start + step] = matrix[rows[start : start + step]]
        if not np.isfinite(out.sum()):
            require_finite(out, rows, what)
    return out


def require_finite(values: Features, rows: np.ndarray, what: str) -> None:
    """`rows` gives each one's number in the file."""
    if not (finite := np.isfinite(values)).all():
        bad = np.count_nonzero(~finite, axis=1)
        raise InputError(
            f"{what} has {bad.sum():,} value(s) that are NaN, infinite or too large for float32, the first "
            f"in row {rows[bad > 0].min()}. Replace them."
        )
