"""Temporal attention in Numba. One root's x is built in a scratch buffer that stays in the L1 cache.

The arguments are those of csrc/temporal_attention.cu. Neighbours come first in a root's slots.
"""

import numpy as np
from numba import prange

from engine.kernels import cpu
from engine.plan.jit import entry, inner

Array = np.ndarray
Sources = tuple[Array, Array, Array, Array, Array, Array]


@inner()
def _build_x(x: Array, root: int, sources: Sources) -> int:
    """Fill a row of `x` for each of the root's neighbours, and say how many it has."""
    nodes, features, frequencies, row, feature, age = sources
    dim, code = nodes.shape[1], nodes.shape[1] + features.shape[1]
    for j in range(len(x)):
        if row[root, j] < 0:
            return j
        cpu.copy(x[j], nodes[row[root, j]])
        cpu.copy(x[j, dim:], features[feature[root, j]])
        cpu.time_code(x[j, code:], frequencies, age[root, j])
    return len(x)


@inner()
def _forward_roots(
    first: int,
    x: Array,
    out: Array,
    weights: Array,
    queries: Array,
    sources: Sources,
    kept: Array,
    scale: float,
    kept_scale: float,
) -> None:
    roots, heads, _ = weights.shape
    for root in range(first, min(first + cpu.GRAIN, roots)):
        count = _build_x(x, root, sources)
        for head in range(heads):
            weight, result = weights[root, head], out[head, root]
            weight[:] = 0
            result[:] = 0
            top, total = np.float32(-np.inf), np.float32(0)
            for j in range(count):
                weight[j] = scale * cpu.dot(queries[head, root], x[j])
                top = max(top, weight[j])
            for j in range(count):
                weight[j] = np.exp(weight[j] - top)
                total += weight[j]
            for j in range(count):
                weight[j] /= total
                if kept[root, head] >> j & 1:
                    cpu.add_scaled(result, np.float32(weight[j] * kept_scale), x[j])


@inner()
def _backward_roots(
    first: int,
    x: Array,
    d_queries: Array,
    factors: Array,
    d_out: Array,
    weights: Array,
    sources: Sources,
    kept: Array,
    scale: float,
    kept_scale: float,
) -> None:
    roots, heads, _ = weights.shape
    for root in range(first, min(first + cpu.GRAIN, roots)):
        count = _build_x(x, root, sources)
        for head in range(heads):
            weight, factor, d_query = weights[root, head], factors[root, head], d_queries[head, root]
            d_weight = factor[:, 1]  # until the score's gradient takes its place
            d_query[:] = 0
            mean = np.float32(0)
            for j in range(count):
                dropout = kept_scale * (kept[root, head] >> j & 1)
                factor[j, 0] = weight[j] * dropout
                d_weight[j] = dropout * cpu.dot(d_out[head, root], x[j])
                mean += weight[j] * d_weight[j]
            for j in range(count):
                factor[j, 1] = scale * weight[j] * (d_weight[j] - mean)
                cpu.add_scaled(d_query, factor[j, 1], x[j])


@inner()
def _backward_rows(
    share: int,
    shares: int,
    d_nodes: Array,
    order: Array,
    offsets: Array,
    factors: Array,
    d_out: Array,
    queries: Array,
) -> None:
    _, heads, neighbours, _ = factors.shape
    # Popular nodes get the first rows, so threads take grains in turn, not one range each.
    for first in range(share * cpu.GRAIN, len(d_nodes), shares * cpu.GRAIN):
        for row in range(first, min(first + cpu.GRAIN, len(d_nodes))):
            total = d_nodes[row]
            total[:] = 0
            for slot in order[offsets[row] : offsets[row + 1]]:
                root, j = divmod(slot, neighbours)
                for head in range(heads):
                    cpu.add_scaled(total, factors[root, head, j, 0], d_out[head, root])
                    cpu.add_scaled(total, factors[root, head, j, 1], queries[head, root])


@entry(parallel=True)
def forward(
    out: Array,
    weights: Array,
    queries: Array,
    nodes: Array,
    features: Array,
    frequencies: Array,
    row: Array,
    feature: Array,
    age: Array,
    kept: Array,
    scale: float,
    kept_scale: float,
) -> None:
    for grain in prange(cpu.grains(len(row))):
        sources = (nodes, features, frequencies, row, feature, age)
        x = np.empty((row.shape[1], out.shape[2]), np.float32)
        _forward_roots(grain * cpu.GRAIN, x, out, weights, queries, sources, kept, scale, kept_scale)


@entry(parallel=True)
def backward(
    d_queries: Array,
    factors: Array,
    d_out: Array,
    weights: Array,
    nodes: Array,
    features: Array,
    frequencies: Array,
    row: Array,
    feature: Array,
    age: Array,
    kept: Array,
    scale: float,
    kept_scale: float,
) -> None:
    for grain in prange(cpu.grains(len(row))):
        sources = (nodes, features, frequencies, row, feature, age)
        x = np.empty((row.shape[1], d_out.shape[2]), np.float32)
        _backward_roots(
            grain * cpu.GRAIN, x, d_queries, factors, d_out, weights, sources, kept, scale, kept_scale
        )


@entry(parallel=True)
def backward_nodes(
    d_nodes: Array, order: Array, offsets: Array, factors: Array, d_out: Array, queries: Array, shares: int
) -> None:
    for share in prange(shares):
        _backward_rows(np.int64(share), shares, d_nodes, order, offsets, factors, d_out, queries)
