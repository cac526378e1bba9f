"""Graph attention in plain PyTorch, with a row for each edge.

On a GPU it sums with atomics, as PyG does: a fixed order would be far slower on hubs, and so would flatter
the kernels that are timed against it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def with_self_loops(edge_index: Tensor, count: int) -> Tensor:
    """Exactly one self-loop on each of the first `count` nodes, and none on the others."""
    loops = torch.arange(count, device=edge_index.device, dtype=edge_index.dtype).expand(2, -1)
    return torch.cat([edge_index[:, edge_index[0] != edge_index[1]], loops], dim=1)


def drop_old_loops(table: Tensor, edge_index: Tensor) -> Tensor:
    """Of a row for each edge and then for each new self-loop, those of `with_self_loops`' edges."""
    of_edges, of_loops = table.tensor_split([edge_index.shape[1]])
    return torch.cat([of_edges[edge_index[0] != edge_index[1]], of_loops])


def by_edge(table: Tensor, ends: Tensor) -> Tensor:
    return table.index_select(0, ends)


def sum_by_target(messages: Tensor, targets: Tensor, count: int) -> Tensor:
    return messages.new_zeros(count, *messages.shape[1:]).index_add_(0, targets, messages)


def edge_softmax(scores: Tensor, targets: Tensor, count: int) -> Tensor:
    """The softmax of [edges, heads] over each target's edges."""
    spread = targets.long()[:, None].expand_as(scores)
    zeros = scores.new_zeros(count, scores.shape[1])
    tops = zeros.scatter_reduce(0, spread, scores.detach(), "amax", include_self=False)
    powers = (scores - tops[targets]).exp()
    return powers / by_edge(sum_by_target(powers, targets, count), targets)


def drop_as_kernels_do(weights: Tensor, dropout: float, seed: Tensor) -> Tensor:
    """`dropout_factor` of csrc/attention_passes.cuh, for [edges, heads] that are sorted by target."""

    def shifted(bits: Tensor, places: int) -> Tensor:
        return (bits >> places) & (2 ** (64 - places) - 1)  # as if unsigned

    counters = torch.arange(1, weights.numel() + 1, device=weights.device).view(weights.shape)
    bits = seed + counters * (0x9E3779B97F4A7C15 - 2**64)
    bits = (bits ^ shifted(bits, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    bits = (bits ^ shifted(bits, 27)) * (0x94D049BB133111EB - 2**64)
    spared = shifted(bits, 40).float() >= dropout * 2**24
    return weights * spared * (1 / (1 - dropout) if dropout < 1 else 0)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    shifts: Tensor | None,
    att: Tensor | None,
    edge_index: Tensor,
    additive: bool,
    coefficient: float,
    dropout: float,
    seed: Tensor | None = None,
) -> Tensor:
    """`coefficient` is a dot product's scale, or LeakyReLU's slope. `seed` repeats a kernel's dropout."""
    sources, targets = edge_index
    # Summing a hub's edges in a half type would lose most of them.
    dtype = torch.promote_types(v.dtype, torch.float32)
    queries, keys, values = (
        by_edge(x.to(dtype), ends) for x, ends in ((q, targets), (k, sources), (v, sources))
    )
    if shifts is not None:
        keys, values = keys + shifts, values if additive else values + shifts
    if additive:
        parts = F.leaky_relu(queries + keys, coefficient)
        scores = (parts if att is None else parts * att.to(dtype)).sum(dim=2)
    else:
        scores = coefficient * (queries * keys).sum(dim=2)
    weights = edge_softmax(scores, targets, len(q))
    weights = F.dropout(weights, dropout) if seed is None else drop_as_kernels_do(weights, dropout, seed)
    return sum_by_target(weights[..., None] * values, targets, len(q)).to(v.dtype)
