"""To what a GPU's matrix products round their operands. Sums, weights and state stay float32."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_current = "float32"  # for the whole process, as torch's own setting is, since lanes are threads


def current_precision() -> str:
    return _current


@contextmanager
def rounding_to(precision: str) -> Iterator[None]:
    """For our products. Below float32, torch's take TF32, the coarsest mode that they know."""
    global _current
    setting = torch.backends.cuda.matmul
    ours, torchs = _current, setting.fp32_precision
    _current, switching = precision, precision != "float32" and torchs != "tf32"
    if switching:
        setting.allow_tf32 = True  # the older flag sets both, and reading either fails if they disagree
    try:
        yield
    finally:
        _current = ours
        if switching:
            setting.allow_tf32 = False
            setting.fp32_precision = torchs
