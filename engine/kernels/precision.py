"""To what a GPU's matrix products round their operands. Sums, weights and state stay float32."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.util.process_wide import ProcessWide

_current = "float32"  # for the whole process, as torch's own setting is, since lanes are threads


def current_precision() -> str:
    return _current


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
