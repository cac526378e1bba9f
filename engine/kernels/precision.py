"""To what a GPU's matrix products round their operands. Sums, weights and state stay float32."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.config import PRECISIONS
from engine.util.process_wide import ProcessWide

TWO_TF32 = len(PRECISIONS)
_current = "float32"  # for the whole process, as torch's own setting is, since lanes are threads


def current_precision() -> str:
    return _current


def choose_arithmetic(device: torch.device, is_large: bool) -> int:
    """PRECISION of csrc/product_patch.cuh."""
    if _current == "float32" and is_large and _has_fast_tf32(device):
        return TWO_TF32
    return PRECISIONS.index(_current)


@functools.cache
def _has_fast_tf32(device: torch.device) -> bool:
    """Over three times float32's rate. On many GPUs the two are equal."""
    return torch.cuda.get_device_capability(device) == (9, 0)


@ProcessWide
@contextmanager
def rounding_to(precision: str) -> Iterator[None]:
    """For our products. Below float32, torch's take TF32, the coarsest mode that they know on a GPU."""
    global _current
    backends = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]
    users = [backend.fp32_precision for backend in backends]
    if precision == _current == "float32" and set(users) <= {"none", "ieee"}:
        yield
        return
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:  # the user has set a backend, and not this older setting
        overall = "highest"
    outer, _current = _current, precision
    torch.set_float32_matmul_precision("highest" if precision == "float32" else "high")  # it sets all three
    try:
        yield
    finally:
        _current = outer
        torch.set_float32_matmul_precision(overall)
        for backend, value in zip(backends, users, strict=True):
            backend.fp32_precision = value
