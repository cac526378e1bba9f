"""Numbers the names in a column as its blocks arrive, so that the text need not be kept.

For 2 million values with 500,000 names, pyarrow's `dictionary_encode` takes 1.1 s of CPU time, its
`group_by` or `join` 0.7 s, and this 0.3 s. So pyarrow gets only the values that this table does not know.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORD = 8
_HASHED_BYTES = 256
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_WORD + 1)], np.uint64)
_SLOTS_A_NAME = 4
_PROBES = 4


class NameCodes:
    """A name that finds no free slot gets a new code in each block. `finish` makes those one."""

    def __init__(self) -> None:
        self._slots = np.zeros(2, np.int32)
        self._count = 1  # code 0 is for no name, and marks a free slot
        self._offsets, self._text = np.zeros(2, np.int64), np.zeros(1, np.uint8)

    def encode(self, values: pa.Array) -> pa.Array:
        """Each value's provisional code. Nulls stay null."""
        text = values.cast(pa.large_string()).fill_null("")
        codes, rows, hashes, unknown = np.empty(len(text), np.int32), np.arange(len(text)), _hash(text), text
        for probe in range(_PROBES):
            codes[rows] = found = self._slots.take((hashes[rows] + probe) & (len(self._slots) - 1))
            differs = pc.not_equal(self._names().take(found), unknown).to_numpy(False) | (found == 0)
            rows, unknown = rows[differs], unknown.filter(differs)
        new = unknown.dictionary_encode()
        codes[rows] = self._count + new.indices.to_numpy()
        self._add(new.dictionary)
        return pa.array(codes, mask=values.is_null().to_numpy(False) if values.null_count else None)

    def finish(self, blocks: list[pa.Array]) -> None:
        """Puts the names in place of each block's codes."""
        names = self._names()[1:].dictionary_encode()
        for index, codes in enumerate(blocks):
            blocks[index] = names.take(pc.subtract(codes, 1))

    def _names(self) -> pa.Array:
        return pa.LargeStringArray.from_buffers(self._count, *map(pa.py_buffer, (self._offsets, self._text)))

    def _add(self, names: pa.Array) -> None:
        (offsets, text), first, used = _parts(names), self._count, self._offsets[self._count]
        self._offsets = _extend(self._offsets, first + 1, used + offsets[1:])
        self._text = _extend(self._text, used, text)
        self._count += len(names)
        if self._count * _SLOTS_A_NAME > len(self._slots):
            first, self._slots = 1, np.zeros(1 << (self._count * _SLOTS_A_NAME).bit_length(), np.int32)
        codes, hashes = np.arange(first, self._count), _hash(self._names()[first:])
        for probe in range(_PROBES):
            places = (hashes + probe) & (len(self._slots) - 1)
            free = self._slots[places] == 0
            self._slots[places[free]] = codes[free]  # of several that want one slot, one gets it
            left = self._slots[places] != codes
            codes, hashes = codes[left], hashes[left]


def _parts(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each value starts, and their bytes."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def _hash(text: pa.Array) -> np.ndarray:
    offsets, data = _parts(text)
    words = np.ndarray(len(data) + 1, "<u8", data.tobytes() + bytes(_WORD), strides=1)  # one at each byte
    starts, lengths, hashes = offsets[:-1], np.diff(offsets), np.zeros(len(text), np.uint64)
    for done in range(0, min(lengths.max(initial=0), _HASHED_BYTES), _WORD):
        rows = slice(None) if lengths.min() > done else np.flatnonzero(lengths > done)
        word = words[starts[rows] + done] & _MASKS.take(lengths[rows] - done, mode="clip")
        mixed = (hashes[rows] ^ word) * _MIX
        hashes[rows] = (mixed ^ (mixed >> 32)) * _MIX
    return (hashes >> 32).astype(np.intp)


def _extend(array: np.ndarray, used: int, more: np.ndarray) -> np.ndarray:
    if used + len(more) > len(array):
        array = np.pad(array[:used], (0, used // 2 + len(more)))
    array[used : used + len(more)] = more
    return array
