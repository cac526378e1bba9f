"""Keeps columns small while a large file is read a block at a time."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.errors import InputError
from engine.graphs.columns.values import is_text, release_memory, spelt_missing
from engine.graphs.formats.name_codes import NameCodes
from engine.graphs.limits import check_rows
from engine.util.resources import usable_cores

Kinds = Mapping[int, pa.DataType]
"""The type in which to keep a column, where that is known. The null type leaves it out."""
NAMES = pa.dictionary(pa.int32(), pa.large_string())
"""For text that repeats, as ids do."""

_MAX_THREADS = 8
_ZERO, _NINE, _MINUS = b"09-"


class KindError(Exception):
    """A value is not of the kind that its column began with."""


def threads() -> int:
    return min(usable_cores(), _MAX_THREADS)


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        release_memory()


def compact(values: pa.Array, kind: pa.DataType | None) -> pa.Array:
    """One block of a column. With no kind, text becomes integers only where they spell it exactly."""
    if not is_text(values) or kind == NAMES:
        return values
    if kind is None:
        return _as_integers(values) if _may_be_integers(values) else values
    parsed = pa.float64() if pa.types.is_floating(kind) else kind
    try:
        return values.cast(parsed).cast(kind, safe=False)
    except pa.ArrowInvalid:
        values = pc.if_else(spelt_missing(values), None, values)
    try:
        return values.cast(parsed).cast(kind, safe=False)
    except pa.ArrowInvalid as error:
        raise KindError from error


def _may_be_integers(text: pa.Array) -> bool:
    """Whether each value starts as a plain integer does. pyarrow would also parse 007, -0 and 0x1F."""
    if text.type != pa.string() or text.null_count or not len(text):
        return False
    offsets = np.frombuffer(text.buffers()[1], np.int32)[text.offset : text.offset + len(text) + 1]
    starts, lengths = offsets[:-1], np.diff(offsets)
    if not lengths.all():
        return False
    codes = np.frombuffer(text.buffers()[2], np.uint8)
    first = codes.take(starts)
    odd = np.flatnonzero((first <= _ZERO) | (first > _NINE))
    first, second = first[odd], codes.take(starts[odd] + 1, mode="clip")
    return bool((((first == _ZERO) & (lengths[odd] == 1)) | ((first == _MINUS) & (second > _ZERO))).all())


def _as_integers(text: pa.Array) -> pa.Array:
    try:
        text.slice(0, 100).cast(pa.int64())  # a cast that fails is slow, so fail on a few values
        numbers = text.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return text
    small = numbers.min() >= -(2**31) and numbers.max() < 2**31
    return pa.array(numbers).cast(pa.int32() if small else pa.int64(), safe=False)


class Collector:
    """Joins blocks into columns."""

    def __init__(self, width: int, kinds: Kinds, pool: ThreadPoolExecutor) -> None:
        self.rows = 0
        self._pool = pool
        self._chunks: list[list[pa.Array]] = [[] for _ in range(width)]
        self._names = {column: NameCodes() for column, kind in kinds.items() if kind == NAMES}

    def add(self, block: list[pa.Array]) -> None:
        if not len(block[0]):
            return
        self.rows += len(block[0])
        check_rows(self.rows)
        coded = {
            column: self._pool.submit(names.encode, block[column]) for column, names in self._names.items()
        }
        for column, values in enumerate(block):
            self._chunks[column].append(coded[column].result() if column in coded else values)

    def columns(self) -> list[pa.ChunkedArray]:
        if not self.rows:
            raise InputError("It holds no events.")
        for column in list(self._names):
            self._names.pop(column).finish(self._chunks[column])
            release_memory()
        return [_join(chunks) for chunks in self._chunks]


def _join(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """In a type that holds every block's values."""
    schemas = [pa.schema({"": kind}) for kind in dict.fromkeys(chunk.type for chunk in chunks)]
    if len(schemas) == 1:
        return pa.chunked_array(chunks)
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return pa.chunked_array([chunk.cast(kind) for chunk in chunks])
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
