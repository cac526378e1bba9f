"""Numbers the names in a column as its blocks arrive, so that the text need not be kept.

pyarrow's dictionary encoding cannot be continued, and waits for memory once for each value. Here a whole
block probes the hash table at once, which is several times quicker where there are many names.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORD = 8
_HEAD_WORDS = 2
_HASHED_BYTES = 256
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_WORD + 1)], np.uint64)
_SLOTS_A_NAME = 3
_MAX_PROBES = 200
_EMPTY = -1


class CollisionError(Exception):
    """The hashes do not tell two names apart, so the column must be read as plain text."""


class NameCodes:
    def __init__(self) -> None:
        self._count = 0
        self._slots = np.full(2, _EMPTY, np.int32)
        self._longest = 0
        # These have room to spare at their ends.
        self._heads = np.zeros((1, _HEAD_WORDS), np.uint64)
        self._hashes = np.zeros(1, np.uint64)
        self._offsets = np.zeros(1, np.int64)
        self._text = np.zeros(1, np.uint8)

    def names(self) -> pa.Array:
        """The name of each code."""
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._text)]
        return pa.Array.from_buffers(pa.large_string(), self._count, buffers)

    def encode(self, values: pa.Array) -> pa.Array:
        """Each value's code. Nulls stay null."""
        text = values.cast(pa.large_string()).fill_null("")
        hashes, heads, longest = _digest(text)
        self._longest = max(self._longest, longest)
        codes = self._find(hashes)
        unknown = np.flatnonzero(codes == _EMPTY)
        if len(unknown):
            new, first, which = np.unique(hashes[unknown], return_index=True, return_inverse=True)
            codes[unknown] = self._count + which
            self._heads = _extended(self._heads, self._count, heads[unknown[first]])
            self._add(new, text.take(unknown[first]))
        if self._longest <= _HEAD_WORDS * _WORD:  # with equal bytes, equal hashes mean equal lengths
            same = np.array_equal(self._heads.take(codes, axis=0), heads)
        else:
            same = pc.all(pc.equal(self.names().take(codes), text), min_count=0).as_py()
        if not same:
            raise CollisionError
        return pa.array(codes, mask=values.is_null().to_numpy(False) if values.null_count else None)

    def _home(self, hashes: np.ndarray) -> np.ndarray:
        return (hashes >> np.uint64(65 - len(self._slots).bit_length())).astype(np.intp)

    def _find(self, hashes: np.ndarray) -> np.ndarray:
        places = self._home(hashes)
        codes = self._slots.take(places)
        rows = np.flatnonzero((codes != _EMPTY) & (self._hashes.take(codes) != hashes))
        for step in range(1, _MAX_PROBES):
            if not len(rows):
                return codes
            codes[rows] = found = self._slots.take(places[rows] + step, mode="wrap")
            rows = rows[(found != _EMPTY) & (self._hashes.take(found) != hashes[rows])]
        raise CollisionError

    def _add(self, hashes: np.ndarray, names: pa.Array) -> None:
        offsets, text = _parts(names)
        first, used = self._count, self._offsets[self._count]
        self._hashes = _extended(self._hashes, first, hashes)
        self._offsets = _extended(self._offsets, first + 1, used + offsets[1:])
        self._text = _extended(self._text, used, text)
        self._count += len(hashes)
        if self._count * _SLOTS_A_NAME > len(self._slots):
            first, self._slots = 0, np.full(1 << (self._count * _SLOTS_A_NAME).bit_length(), _EMPTY, np.int32)
        codes = np.arange(first, self._count, dtype=np.int32)
        places = self._home(self._hashes[first : self._count])
        for _ in range(_MAX_PROBES):
            free = self._slots[places] == _EMPTY
            self._slots[places[free]] = codes[free]  # of several that want one slot, one gets it
            left = self._slots[places] != codes
            codes, places = codes[left], (places[left] + 1) % len(self._slots)
            if not len(codes):
                return
        raise CollisionError


def _parts(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each value starts, and their bytes."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def _digest(text: pa.Array) -> tuple[np.ndarray, np.ndarray, int]:
    """Each value's hash; its first words, padded with zeros; and the greatest length."""
    offsets, data = _parts(text)
    head_bytes = _HEAD_WORDS * _WORD
    padded = np.concatenate([data, np.zeros(head_bytes, np.uint8)])
    words = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=1)  # one that starts at each byte
    starts, lengths = offsets[:-1], np.diff(offsets)
    longest = int(lengths.max(initial=0))
    hashes, heads = lengths.astype(np.uint64) * _MIX, np.empty((len(text), _HEAD_WORDS), np.uint64)
    for done in range(0, max(head_bytes, min(longest, _HASHED_BYTES)), _WORD):
        rows = slice(None) if done < head_bytes or lengths.min() > done else np.flatnonzero(lengths > done)
        word = words[starts[rows] + done] & _MASKS.take(lengths[rows] - done, mode="clip")
        if done < head_bytes:
            heads[:, done // _WORD] = word
        mixed = (hashes[rows] ^ word) * _MIX
        hashes[rows] = (mixed ^ (mixed >> np.uint64(32))) * _MIX
    return hashes ^ (hashes >> np.uint64(29)), heads, longest


def _extended(array: np.ndarray, used: int, more: np.ndarray) -> np.ndarray:
    if used + len(more) > len(array):
        array = np.concatenate(
            [array[:used], np.zeros((used // 2 + len(more), *array.shape[1:]), array.dtype)]
        )
    array[used : used + len(more)] = more
    return array
