"""Several matrix products at once: on a GPU in one launch, on a CPU one by one."""

import ctypes
import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.kernels.last_block import tickets
from engine.kernels.precision import current_precision
from engine.kernels.tilings import HOPPER, LARGE, MOST_PRODUCTS, SMALL, Size, Tiling

_MOST_SPLITS, _LEAST_SPLIT_DEPTH = 32, 128
# The depth of large tiles for each multiprocessor, from which they beat small ones, and Hopper's beat them.
_LARGE_FROM, _HOPPER_FROM = 390, 600
_LEFT_COST = 40  # loading a tile's left side takes as long as multiplying so many columns


class Product(NamedTuple):
    """out ← left @ right + bias, and row_sums ← left.sum(1). Matrices may have any strides."""

    out: Tensor
    left: Tensor
    right: Tensor
    bias: Tensor | None = None
    row_sums: Tensor | None = None


class _Operand(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), *((name, ctypes.c_int) for name in ("lines", "stride", "along")))


class _Product(ctypes.Structure):
    _fields_ = (
        *((name, _Operand) for name in ("left", "right")),
        *((name, ctypes.c_void_p) for name in ("out", "row_sums", "partials", "bias", "tickets")),
        *((name, ctypes.c_int) for name in ("out_row_stride", "out_column_stride")),
        *((name, ctypes.c_int) for name in ("depth", "splits", "split_depth", "first_block")),
    )


class _Products(ctypes.Structure):
    _fields_ = (("of", _Product * MOST_PRODUCTS), ("count", ctypes.c_int))


def multiply(products: Sequence[Product]) -> None:
    """None may read what another writes. On a GPU the first ones start first, so put the deepest there."""
    if products[0].out.is_cuda:
        for first in range(0, len(products), MOST_PRODUCTS):
            _launch([_readable(product) for product in products[first : first + MOST_PRODUCTS]])
        return
    for out, left, right, bias, row_sums in products:
        if bias is None:
            torch.mm(left, right, out=out)
        else:
            torch.addmm(bias, left, right, out=out)
        if row_sums is not None:
            torch.sum(left, dim=1, out=row_sums)


def _readable(product: Product) -> Product:
    """The kernel takes operands that are dense along one axis, in three of their four orientations."""
    _, left, right, bias, _ = product
    right = right if 1 in right.stride() else right.contiguous()
    if left.stride(1) != 1 and (left.stride(0) != 1 or right.stride(1) != 1):
        left = left.clone(memory_format=torch.contiguous_format)
    return product._replace(left=left, right=right, bias=None if bias is None else bias.contiguous())


def _choose_tiling(products: Sequence[Product], sizes: Sequence[Size]) -> Tiling:
    device = products[0].out.device
    work = LARGE.work(sizes) / cuda.multiprocessors(device)
    if work >= _HOPPER_FROM and cuda.is_hopper(device) and all(map(_is_in_fours, products)):
        return min(HOPPER, key=lambda tiling: tiling.work(sizes) * (tiling.columns + _LEFT_COST))
    return LARGE if work >= _LARGE_FROM else SMALL


def _is_in_fours(product: Product) -> bool:
    left, right = product.left, product.right
    dense = (left if left.stride(1) == 1 else left.T, right if right.stride(1) == 1 else right.T)
    return all(side.data_ptr() % 16 == side.stride(0) % 4 == side.shape[1] % 4 == 0 for side in dense)


def _launch(products: Sequence[Product]) -> None:
    device = products[0].out.device
    sizes = [(len(one.out), one.out.shape[1], one.left.shape[1]) for one in products]
    tiling = _choose_tiling(products, sizes)
    # Only products deeper than a block's share are split, so they have fewer tiles than there are tickets.
    share = max(
        _LEAST_SPLIT_DEPTH, tiling.work(sizes) // (tiling.wanted_blocks * cuda.multiprocessors(device))
    )
    described, blocks, ticket, held = _Products(count=len(products)), 0, tickets(device).data_ptr(), []
    for place, product in zip(described.of, products, strict=False):
        out, left, right, bias, row_sums = product
        depth, tiles = left.shape[1], tiling.tiles(*out.shape)
        splits = max(1, min(_MOST_SPLITS, round(depth / share)))
        place.depth, place.first_block = depth, blocks
        place.split_depth = tiling.depth * max(1, cuda.blocks_for(depth, splits * tiling.depth))
        place.splits = max(1, cuda.blocks_for(depth, place.split_depth))
        place.left = _operand(left, along_depth=left.stride(1) == 1)
        place.right = _operand(right.T, along_depth=right.stride(1) != 1)
        place.out, (place.out_row_stride, place.out_column_stride) = out.data_ptr(), out.stride()
        place.bias, place.row_sums = (None if part is None else part.data_ptr() for part in (bias, row_sums))
        if place.splits > 1:
            held.append(out.new_empty(tiles * place.splits, tiling.partial_floats()))
            place.partials, place.tickets = held[-1].data_ptr(), ticket
            ticket += 4 * tiles
        blocks += tiles * place.splits
    _module(tiling, device, current_precision()).launch(
        f"{tiling.name}_products", blocks, tiling.threads, described, shared_bytes=tiling.shared_bytes()
    )


@functools.cache
def _module(tiling: Tiling, device: torch.device, precision: str) -> cuda.Module:
    return cuda.module(tiling.source, device, **tiling.constants(precision))


def _operand(by_line: Tensor, along_depth: bool) -> _Operand:
    return _Operand(by_line.data_ptr(), len(by_line), by_line.stride(0 if along_depth else 1), along_depth)
