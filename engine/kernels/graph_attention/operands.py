"""What the kernels of either device read and write."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(kw_only=True, slots=True)
class Operands:
    """Contiguous tensors; see `Operands` in csrc/attention_passes.cuh."""

    q: Tensor
    k: Tensor
    v: Tensor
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
