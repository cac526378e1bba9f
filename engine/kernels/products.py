"""Several matrix products at once: on a GPU in one launch of csrc/products.cu, on a CPU one by one."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.kernels.last_block import tickets
from engine.kernels.precision import choose_arithmetic

_MOST_PRODUCTS = 16
_PATCH, _WARP = 32, 32
_TILE_COST = 32  # starting and storing a tile takes about as long as this much depth
_MOST_SPLITS, _LEAST_SPLIT_DEPTH = 32, 128
_WANTED_BLOCKS = 8  # for each multiprocessor
_LARGE_FROM = 390  # the depth of large tiles for each multiprocessor, from which they beat small ones
_TENSOR_CORES_FROM = 390
_RESIDENT = 384


class Product(NamedTuple):
    """out ← left @ right + bias, and row_sums ← left.sum(1). Matrices may have any strides."""

    out: Tensor
    left: Tensor
    right: Tensor
    bias: Tensor | None = None
    row_sums: Tensor | None = None


class Tiling(NamedTuple):
    name: str
    tile: int
    depth: int
    """Taken at a time."""
    threads: int
    stages: int

    def tiles(self, product: Product) -> int:
        rows, columns = product.out.shape
        return cuda.blocks_for(rows, self.tile) * cuda.blocks_for(columns, self.tile)

    def work(self, products: Sequence[Product]) -> int:
        return sum(self.tiles(product) * (product.left.shape[1] + _TILE_COST) for product in products)

    def shared_bytes(self) -> int:
        """The stages of two slabs, and afterwards the sums of each group of warps."""
        slab = max(self.tile * (self.depth + 4), self.depth * (self.tile + 8))
        groups = self.threads // _WARP // (self.tile // _PATCH) ** 2
        return 4 * max(2 * self.stages * slab, groups * self.tile * (self.tile + 4) + self.threads)


_SMALL = Tiling("small", tile=32, depth=32, threads=128, stages=3)
_LARGE = Tiling("large", tile=64, depth=32, threads=128, stages=2)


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
    _fields_ = (("of", _Product * _MOST_PRODUCTS), ("count", ctypes.c_int))


def constants(arithmetic: int) -> dict[str, int]:
    """The macros with which csrc/products.cu is built."""
    shapes = {
        f"{tiling.name}_{field}".upper(): getattr(tiling, field)
        for tiling in (_SMALL, _LARGE)
        for field in ("tile", "depth", "threads", "stages")
    }
    return {
        "PRECISION": arithmetic,
        "MOST_PRODUCTS": _MOST_PRODUCTS,
        "RESIDENT_THREADS": _RESIDENT if arithmetic == 3 else 512,
        **shapes,
    }


def multiply(products: Sequence[Product]) -> None:
    """None may read what another writes. On a GPU the first ones start first, so put the deepest there."""
    if products[0].out.is_cuda:
        for first in range(0, len(products), _MOST_PRODUCTS):
            _launch([_readable(product) for product in products[first : first + _MOST_PRODUCTS]])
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


def _launch(products: Sequence[Product]) -> None:
    device = products[0].out.device
    multiprocessors = cuda.multiprocessors(device)
    tiling = _LARGE if _LARGE.work(products) >= _LARGE_FROM * multiprocessors else _SMALL
    # Only products deeper than a block's share are split, so they have fewer tiles than there are tickets.
    share = max(_LEAST_SPLIT_DEPTH, tiling.work(products) // (_WANTED_BLOCKS * multiprocessors))
    described, blocks, ticket, held = _Products(count=len(products)), 0, tickets(device).data_ptr(), []
    for place, product in zip(described.of, products, strict=False):
        out, left, right, bias, row_sums = product
        depth, tiles = left.shape[1], tiling.tiles(product)
        splits = max(1, min(_MOST_SPLITS, round(depth / share)))
        place.depth, place.first_block = depth, blocks
        place.split_depth = tiling.depth * max(1, cuda.blocks_for(depth, splits * tiling.depth))
        place.splits = max(1, cuda.blocks_for(depth, place.split_depth))
        place.left = _operand(left, along_depth=left.stride(1) == 1)
        place.right = _operand(right.T, along_depth=right.stride(1) != 1)
        place.out, (place.out_row_stride, place.out_column_stride) = out.data_ptr(), out.stride()
        place.bias, place.row_sums = (None if part is None else part.data_ptr() for part in (bias, row_sums))
        if place.splits > 1:
            held.append(out.new_empty(tiles * place.splits, tiling.tile + 1, tiling.tile))
            place.partials, place.tickets = held[-1].data_ptr(), ticket
            ticket += 4 * tiles
        blocks += tiles * place.splits
    arithmetic = choose_arithmetic(device, _LARGE.work(products) >= _TENSOR_CORES_FROM * multiprocessors)
    module = cuda.module("products", device, **constants(arithmetic))
    module.launch(
        f"{tiling.name}_products", blocks, tiling.threads, described, shared_bytes=tiling.shared_bytes()
    )


def _operand(by_line: Tensor, along_depth: bool) -> _Operand:
    return _Operand(by_line.data_ptr(), len(by_line), by_line.stride(0 if along_depth else 1), along_depth)
