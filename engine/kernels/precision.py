"""To what a GPU's matrix products round their operands. Sums, weights and state stay float32."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_current = "float32"  # for the whole process, as torch's own setting is, since lanes are threads


def current_precision() -> str:
    return _current


@contextmanager
def rounding_to(precision: str) -> Iterator[None]:
    """For our products, and for torch's, which know no coarser mode than TF32 for float32 tensors."""
    global _current
    setting = torch.backends.cuda.matmul
    before = _current, setting.fp32_precision
    _current = precision
    if (before[1] == "tf32") != (precision != "float32"):
        setting.fp32_precision = "ieee" if precision == "float32" else "tf32"
    try:
        yield
    finally:
        _current = before[0]
        if setting.fp32_precision != before[1]:
            setting.fp32_precision = before[1]
