"""What the kernels of either device read and write."""

from dataclasses import dataclass

from torch import Tensor

from engine.kernels.cuda import dense

_MOST_SPACING = 4  # each spacing is compiled for


@dataclass(kw_only=True, slots=True)
class Operands:
    """Contiguous tensors, but for `spacings`; see `Operands` in csrc/attention_passes.cuh."""

    q: Tensor
    k: Tensor
    v: Tensor
    spacings: tuple[int, ...]
    """Of q, k and v."""
    shifts: Tensor | None
    order: Tensor | None = None
    att: Tensor | None
    seed: Tensor | None
    additive: bool
    coefficient: float
    dropout: float

    out: Tensor
    out_rest: Tensor | None = None
    log_sum_exp: Tensor
    stale: Tensor | None = None

    d_out: Tensor | None = None
    d_q: Tensor | None = None
    d_k: Tensor | None = None
    d_v: Tensor | None = None
    d_shifts: Tensor | None = None
    row_stats: Tensor | None = None
    d_scores: Tensor | None = None
    twin: Tensor | None = None


def spaced(vectors: Tensor) -> tuple[Tensor, int]:
    """As the kernels can read them, and how many nodes' room lies from one node's to the next one's.

    A GPU reads slices of one projection where they are.
    """
    if not vectors.is_contiguous() and vectors.is_cuda and not vectors.data_ptr() % 16:
        (_, heads, width), strides = vectors.shape, vectors.stride()
        spacing = strides[0] // (heads * width)
        if strides == (spacing * heads * width, width, 1) and 1 < spacing <= _MOST_SPACING:
            return vectors, spacing
    return dense(vectors), 1
