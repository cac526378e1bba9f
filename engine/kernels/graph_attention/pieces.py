"""Cuts a GPU's rows of edges into the pieces that `split` shares out; see csrc/row_pieces.cu."""

from typing import NamedTuple, Self

from torch import Tensor

from engine.kernels import cuda

_POWERS, _THREADS = 32, 256
COUNTS = 2 + 2 * _POWERS


class Census(NamedTuple):
    """The host's copy of what csrc/census.cuh counted. A CPU counts only the first two."""

    edges: int
    max_degree: int
    longer: list[int]
    pieces: list[int]

    @classmethod
    def of(cls, counts: list[int]) -> Self:
        return cls(counts[0], counts[1], counts[2 : 2 + _POWERS], counts[2 + _POWERS : COUNTS])


class Pieces(NamedTuple):
    """See csrc/attention_split.cu."""

    pieces: Tensor
    cut_rows: Tensor
    slots: int


def take_census(offsets: Tensor) -> Tensor:
    rows, counts = offsets.shape[0] - 1, offsets.new_zeros(COUNTS)
    blocks = cuda.blocks_for(rows, _THREADS)
    cuda.module("row_pieces", offsets.device).launch("take_census", blocks, _THREADS, counts, offsets, rows)
    return counts


def exact_room(offsets: Tensor, census: Census, length: int) -> Pieces:
    cut, slots = census.longer[_power(length)], census.pieces[_power(length)]
    return _room(offsets, offsets.shape[0] - 1 - cut + slots, cut, slots)


def room_for_any(offsets: Tensor, most_edges: int, length: int) -> Pieces:
    """Whatever the offsets come to hold, so that a CUDA graph can cut them. The last slot is padding's."""
    most_cut = most_edges // length
    return _room(offsets, offsets.shape[0] - 1 + most_cut, most_cut, 2 * most_cut + 1)


def cut_rows(room: Pieces, offsets: Tensor, counts: Tensor, length: int) -> None:
    """Fill `room` with each row as equal pieces of at most `length` edges, which is a power of two."""
    pieces, cuts = room.pieces.shape[0], room.cut_rows.shape[0]
    placed = offsets.new_zeros(2 + _POWERS)
    tensors = (room.pieces, room.cut_rows, placed, counts, offsets)
    sizes = (offsets.shape[0] - 1, _power(length), pieces, cuts, room.slots - 1)
    blocks = cuda.blocks_for(pieces, _THREADS)
    cuda.module("row_pieces", offsets.device).launch("cut_rows", blocks, _THREADS, *tensors, *sizes)


def _power(length: int) -> int:
    return length.bit_length() - 1


def _room(offsets: Tensor, pieces: int, cuts: int, slots: int) -> Pieces:
    return Pieces(offsets.new_empty(pieces, 4), offsets.new_empty(cuts, 3), slots)
