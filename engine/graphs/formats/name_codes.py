"""Numbers the names in a column as its blocks arrive, so that the text need not be kept.

For 2 million values with 500,000 names, pyarrow's `dictionary_encode` takes 1.1 s of CPU time, its
`group_by` or `join` 0.7 s, and this 0.4 s. So pyarrow gets only the values that this table does not know.
"""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORD = 8
_MOST_WORDS = 32
_PADDING = ~np.array([(1 << 8 * size) - 1 for size in range(_WORD + 1)], np.uint64)
_NO_KEY = np.uint64(0xFE)  # UTF-8 has neither this byte nor the padding's
_SLOTS_A_NAME = 4
_PROBES = 4


class NameCodes:
    """A name that is very long, or finds no free slot, gets a new code in each block until `finish`."""

    def __init__(self) -> None:
        self._slots = np.zeros(2, np.int32)
        self._count = 1  # code 0 marks a free slot
        self._keys = np.empty((1, 0), np.uint64)
        self._names: list[pa.Array] = []

    def encode(self, values: pa.Array) -> pa.Array:
        """Each value's provisional code. Nulls stay null."""
        text = values.cast(pa.large_string()).fill_null("")
        if not self._names:  # half a word to spare, since numbered names grow longer
            words = int(np.quantile(pc.binary_length(text), 0.99) / _WORD + 1.5)
            self._keys = np.full((1, min(words, _MOST_WORDS)), _NO_KEY)
        keys = self._make_keys(text)
        codes, rows, hashes = np.empty(len(text), np.int32), np.arange(len(text)), _hash(keys)
        for probe in range(_PROBES):
            codes[rows] = found = self._slots.take((hashes + probe) & (len(self._slots) - 1))
            differs = reduce(np.logical_or, (self._keys.take(found, axis=0) != keys).T, keys[:, 0] == _NO_KEY)
            left = np.flatnonzero(differs)
            rows, keys, hashes = rows[left], keys[left], hashes[left]
        new = text.take(rows).dictionary_encode()
        codes[rows] = self._count + new.indices.to_numpy()
        self._add(new.dictionary)
        return pa.array(codes - 1, mask=values.is_null().to_numpy(False) if values.null_count else None)

    def finish(self, blocks: list[pa.Array]) -> None:
        """Puts the names in place of each block's codes."""
        names = pa.concat_arrays(self._names)
        del self._slots, self._keys, self._names
        names = names.dictionary_encode()
        for index, codes in enumerate(blocks):
            in_place = np.frombuffer(codes.buffers()[1], np.int32)
            in_place[:] = names.indices.to_numpy().take(in_place)
            blocks[index] = pa.DictionaryArray.from_arrays(codes, names.dictionary, safe=False)

    def _add(self, names: pa.Array) -> None:
        first, self._count = self._count, self._count + len(names)
        if self._count > len(self._keys):
            self._keys = np.pad(self._keys, [(0, self._count * 5 // 4 - len(self._keys)), (0, 0)])
        self._keys[first : self._count] = self._make_keys(names)
        self._names.append(names)
        if self._count * _SLOTS_A_NAME > len(self._slots):
            first, self._slots = 1, np.zeros(1 << (self._count * _SLOTS_A_NAME).bit_length(), np.int32)
        codes, hashes = np.arange(first, self._count), _hash(self._keys[first : self._count])
        for probe in range(_PROBES):
            places = (hashes + probe) & (len(self._slots) - 1)
            free = self._slots[places] == 0
            self._slots[places[free]] = codes[free]  # of several that want one slot, one gets it
            left = self._slots[places] != codes
            codes, hashes = codes[left], hashes[left]

    def _make_keys(self, text: pa.Array) -> np.ndarray:
        """Each value's bytes, padded to a row of words."""
        (_, offsets, data), width = text.buffers(), self._keys.shape[1]
        bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
        padded = bytes((data or b"")[bounds[0] : bounds[-1]]) + bytes(_WORD * width)
        words = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=1)  # one that starts at each byte
        starts, lengths = bounds[:-1] - bounds[0], np.diff(bounds)
        keys = np.empty((len(text), width), np.uint64)
        for done, column in zip(range(0, _WORD * width, _WORD), keys.T, strict=True):
            column[:] = words[starts + done] | _PADDING.take(lengths - done, mode="clip")
        keys[lengths > _WORD * width] = _NO_KEY
        return keys


def _hash(keys: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(keys), np.uint64)
    for word in keys.T:
        mixed = (hashes ^ word) * _MIX
        hashes = (mixed ^ (mixed >> 32)) * _MIX
    return (hashes >> 32).astype(np.intp)
