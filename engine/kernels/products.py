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
from engine.kernels.tilings import LARGE, MOST_PRODUCTS, SMALL, TENSOR, Size, Tiling, WarpTiling

_LARGE_FROM = 390  # the depth of large tiles for each multiprocessor, from which they beat small ones


class Product(NamedTuple):
    """out ← left @ right + bias, and row_sums ← left.sum(1). `bias` may be a matrix. Any strides will do."""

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
        *((name, ctypes.c_int) for name in ("out_row_stride", "out_column_stride", "bias_stride")),
        *(
            (name, ctypes.c_int)
            for name in ("depth", "splits", "split_depth", "first_block", "log_down", "log_across")
        ),
    )


class _Products(ctypes.Structure):
    _fields_ = (("ends", ctypes.c_int * MOST_PRODUCTS), ("of", _Product * MOST_PRODUCTS))


def multiply(products: Sequence[Product]) -> None:
    """None may read what another writes. On a GPU the first ones start first, so put the deepest there."""
    if products and products[0].out.is_cuda:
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
    """The kernels take operands that are dense along one axis, in three of their four orientations.

    They sum the rows of a left only as a weight's gradient has it: by columns, with a right by rows.
    """
    _, left, right, bias, row_sums = product
    right = right if 1 in right.stride() and row_sums is None else _by_rows(right)
    if row_sums is not None:
        left = _by_rows(left.T).T
    elif left.stride(0) != 1 or right.stride(1) != 1:
        left = _by_rows(left)
    return product._replace(left=left, right=right, bias=None if bias is None else bias.contiguous())


def _by_rows(matrix: Tensor) -> Tensor:
    return matrix if matrix.stride(1) == 1 else matrix.clone(memory_format=torch.contiguous_format)


def _choose_tiling(device: torch.device, sizes: Sequence[Size]) -> Tiling | WarpTiling:
    # In float32 tensor cores do three times the work, which we have seen repaid only on Hopper.
    if cuda.is_hopper(device) or current_precision() != "float32":
        return TENSOR
    return LARGE if LARGE.work(sizes) >= _LARGE_FROM * cuda.multiprocessors(device) else SMALL


def _launch(products: Sequence[Product]) -> None:
    device = products[0].out.device
    sizes = tuple((len(one.out), one.out.shape[1], one.left.shape[1]) for one in products)
    tiling = _choose_tiling(device, sizes)
    cuts = tiling.cut(sizes, cuda.multiprocessors(device))
    described, blocks, ticket, held = _Products(), 0, tickets(device).data_ptr(), []
    for at, (place, product, cut) in enumerate(zip(described.of, products, cuts, strict=False)):
        out, left, right, bias, row_sums = product
        tiles, place.splits, place.split_depth, place.log_down, place.log_across = cut
        place.depth, place.first_block = left.shape[1], blocks
        place.left = _operand(left, along_depth=left.stride(1) == 1 and row_sums is None)
        place.right = _operand(right.T, along_depth=right.stride(1) != 1)
        place.out, (place.out_row_stride, place.out_column_stride) = out.data_ptr(), out.stride()
        place.bias, place.row_sums = (None if part is None else part.data_ptr() for part in (bias, row_sums))
        place.bias_stride = bias.stride(0) if bias is not None and bias.dim() == 2 else 0
        if place.splits > 1:
            held.append(out.new_empty(tiles * place.splits, tiling.partial_floats()))
            place.partials, place.tickets = held[-1].data_ptr(), ticket
            ticket += 4 * tiles
        blocks += tiles * place.splits
        described.ends[at:] = [blocks] * (MOST_PRODUCTS - at)
    _module(tiling, device, current_precision()).launch(
        f"{tiling.name}_products", blocks, tiling.threads, described, shared_bytes=tiling.shared_bytes()
    )


@functools.cache
def _module(tiling: Tiling | WarpTiling, device: torch.device, precision: str) -> cuda.Module:
    return cuda.module(tiling.source, device, **tiling.constants(precision))


def _operand(by_line: Tensor, along_depth: bool) -> _Operand:
    return _Operand(by_line.data_ptr(), len(by_line), by_line.stride(0 if along_depth else 1), along_depth)
