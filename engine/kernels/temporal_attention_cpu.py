"""Temporal attention in Numba. One root's x is built in a scratch buffer that stays in the L1 cache.

The arguments are those of csrc/temporal_attention.cu. Neighbours come first in a root's slots.
Roots that share a query are taken one after another, since they share most of their neighbours too.
Popular nodes get the first rows, so threads take their work in turns, not one range each.
"""

import numpy as np

from engine.kernels import cpu
from engine.kernels.cpu_threads import parallel
from engine.plan.jit import inner

Array = np.ndarray
Sources = tuple[Array, Array, Array, Array, Array, Array]

_GROUP = 5  # the rows of x that one loop takes, so that it loads a query or stores a sum once for them all


@inner(forceinline=True)
def _scratch_shape(neighbours: int, width: int) -> tuple[int, int]:
    """Whole groups of x's rows, and a last row with a number for each of them. Rows are whole vectors."""
    rows = (neighbours + _GROUP - 1) // _GROUP * _GROUP
    return rows + 1, (max(width, rows) + 15) // 16 * 16


@inner(fastmath=cpu.REASSOCIATE, forceinline=True)
def _dots(out: Array, query: Array, x: Array, count: int) -> None:
    """out[j] ← query · x[j]"""
    for j in range(0, count, _GROUP):
        a = b = c = d = e = np.float32(0)
        for i in range(len(query)):
            a += query[i] * x[j, i]
            b += query[i] * x[j + 1, i]
            c += query[i] * x[j + 2, i]
            d += query[i] * x[j + 3, i]
            e += query[i] * x[j + 4, i]
        out[j], out[j + 1], out[j + 2], out[j + 3], out[j + 4] = a, b, c, d, e


@inner(fastmath={"contract"}, forceinline=True)
def _mix(out: Array, parts: Array, x: Array, count: int, adding: bool) -> None:
    """out ← Σ parts[j] x[j], and what it holds if `adding`."""
    parts[count : len(x) - 1] = 0  # the last group may end with an earlier root's rows
    for j in range(0, max(1, count), _GROUP):
        a, b, c, d, e = parts[j], parts[j + 1], parts[j + 2], parts[j + 3], parts[j + 4]
        for i in range(len(out)):
            total = out[i] if adding or j else np.float32(0)
            out[i] = (
                total + a * x[j, i] + b * x[j + 1, i] + c * x[j + 2, i] + d * x[j + 3, i] + e * x[j + 4, i]
            )


@inner()
def _build_x(x: Array, order: Array, at: int, sources: Sources) -> int:
    """Fill a row of `x` for each neighbour of the root order[at], and say how many it has."""
    nodes, features, frequencies, row, feature, age = sources
    dim, code = nodes.shape[1], nodes.shape[1] + features.shape[1]
    root, following = order[at], order[min(at + 1, len(order) - 1)]
    for j in range(row.shape[1]):
        if row[following, j] >= 0:
            cpu.prefetch(features[feature[following, j]])
        if row[root, j] < 0:
            return j
        cpu.copy(x[j], nodes[row[root, j]])
        cpu.copy(x[j, dim:], features[feature[root, j]])
        cpu.time_code(x[j, code:], frequencies, age[root, j])
    return row.shape[1]


@parallel
def forward(
    share: int,
    shares: int,
    out: Array,
    weights: Array,
    queries: Array,
    nodes: Array,
    features: Array,
    frequencies: Array,
    row: Array,
    feature: Array,
    age: Array,
    dropout_mask: Array,
    scale: float,
    dropout_scale: float,
    asks: Array,
    order: Array,
) -> None:
    roots, heads, _ = weights.shape
    sources = (nodes, features, frequencies, row, feature, age)
    x = np.zeros(_scratch_shape(row.shape[1], out.shape[2]), np.float32)
    for first in range(share * cpu.GRAIN, roots, shares * cpu.GRAIN):
        for at in range(first, min(first + cpu.GRAIN, roots)):
            root, count = order[at], _build_x(x, order, at, sources)
            for head in range(heads):
                weight, parts = weights[root, head], x[-1]
                weight[:] = 0
                _dots(parts, queries[head, asks[root]], x, count)
                top, total = np.float32(-np.inf), np.float32(0)
                for j in range(count):
                    weight[j] = scale * parts[j]
                    top = max(top, weight[j])
                for j in range(count):
                    weight[j] = np.exp(weight[j] - top)
                    total += weight[j]
                for j in range(count):
                    weight[j] /= total
                    parts[j] = weight[j] * dropout_scale * (dropout_mask[root, head] >> j & 1)
                _mix(out[head, root], parts, x, count, False)


@parallel
def backward(
    share: int,
    shares: int,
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
    dropout_mask: Array,
    scale: float,
    dropout_scale: float,
    order: Array,
    offsets: Array,
) -> None:
    heads = weights.shape[1]
    sources = (nodes, features, frequencies, row, feature, age)
    x = np.zeros(_scratch_shape(row.shape[1], d_out.shape[2]), np.float32)
    for query in range(share, d_queries.shape[1], shares):
        if offsets[query] == offsets[query + 1]:
            d_queries[:, query] = 0
        for at in range(offsets[query], offsets[query + 1]):
            root, count = order[at], _build_x(x, order, at, sources)
            for head in range(heads):
                weight, factor = weights[root, head], factors[root, head]
                d_weight = d_score = x[-1]  # the second takes the first's place
                _dots(d_weight, d_out[head, root], x, count)
                mean = np.float32(0)
                for j in range(count):
                    dropout = dropout_scale * (dropout_mask[root, head] >> j & 1)
                    factor[j, 0] = weight[j] * dropout
                    d_weight[j] *= dropout
                    mean += weight[j] * d_weight[j]
                for j in range(count):
                    factor[j, 1] = d_score[j] = scale * weight[j] * (d_weight[j] - mean)
                _mix(d_queries[head, query], d_score, x, count, at > offsets[query])


@parallel
def backward_nodes(
    share: int,
    shares: int,
    d_nodes: Array,
    order: Array,
    offsets: Array,
    factors: Array,
    d_out: Array,
    queries: Array,
    asks: Array,
) -> None:
    _, heads, neighbours, _ = factors.shape
    for first in range(share * cpu.GRAIN, len(d_nodes), shares * cpu.GRAIN):
        for row in range(first, min(first + cpu.GRAIN, len(d_nodes))):
            total = d_nodes[row]
            total[:] = 0
            for slot in order[offsets[row] : offsets[row + 1]]:
                root, j = divmod(slot, neighbours)
                for head in range(heads):
                    cpu.add_scaled(total, factors[root, head, j, 0], d_out[head, root])
                    cpu.add_scaled(total, factors[root, head, j, 1], queries[head, asks[root]])
