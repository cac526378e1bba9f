"""Graph attention in Numba, in float32: the passes of csrc/attention_passes.cuh, a row at a time.

A thread takes consecutive rows that hold its share of the edges. Dot products have an empty `att`.
"""

import numpy as np
import torch

from engine.kernels import cpu
from engine.kernels.cpu_launch import launch_parallel
from engine.kernels.cpu_threads import parallel
from engine.kernels.graph_attention.operands import Operands
from engine.kernels.graph_attention.prepared import Adjacency
from engine.plan.jit import inner
from engine.plan.random import mix

Array = np.ndarray
Inputs = tuple[Array, ...]  # q, k, v, att, the keys' and the values' shifts, and room to add one
Edges = tuple[Array, ...]  # offsets, other end, place among those sorted by target, the caller's order
Settings = tuple[np.float32, np.float32, int]  # coefficient, dropout, seed
_F = np.float32
_FORWARD, _BY_SOURCE, _BY_TARGET = range(3)


def forward(operands: Operands, by_target: Adjacency, _schedule: str) -> None:
    _run(_FORWARD, operands, by_target)


def backward(operands: Operands, by_target: Adjacency, by_source: Adjacency, _schedule: str) -> None:
    assert operands.row_stats is not None and operands.d_out is not None
    means = torch.linalg.vecdot(operands.d_out, operands.out)
    torch.stack([operands.log_sum_exp, means], dim=2, out=operands.row_stats)
    _run(_BY_SOURCE, operands, by_source)
    _run(_BY_TARGET, operands, by_target)


def thread_rows(adjacency: Adjacency) -> Array:
    """Each thread's first row, then the end."""
    work = adjacency.offsets.numpy() + np.arange(adjacency.rows + 1)
    return np.searchsorted(work, np.linspace(0, work[-1], torch.get_num_threads() + 1).round())


def _run(stage: int, operands: Operands, adjacency: Adjacency) -> None:
    def given(name: str, otherwise: torch.Tensor) -> torch.Tensor:
        return otherwise if getattr(operands, name) is None else getattr(operands, name)

    # One compiled kernel serves every pass, so an operand that a pass lacks has a stand-in of its type.
    q, out, log_sum_exp = operands.q, operands.out, operands.log_sum_exp
    att = given("att", q.new_ones(q.shape[1], int(operands.additive)))
    shifts = operands.shifts
    value_shifts = shifts[:0] if shifts is not None and operands.additive else shifts
    inputs = (q, operands.k, operands.v, att, shifts, value_shifts)
    edges = (
        adjacency.offsets,
        adjacency.other,
        *(given(name, adjacency.other) for name in ("twin", "order")),
    )
    gradients = [given(name, out) for name in ("d_out", "row_stats", "d_q", "d_k", "d_v", "d_shifts")]
    seed = 0 if operands.seed is None else int(operands.seed)
    settings = (_F(operands.coefficient), _F(operands.dropout), seed)
    outputs = (out, log_sum_exp, (*gradients, given("d_scores", log_sum_exp)))
    launch_parallel(_passes, stage, thread_rows(adjacency), inputs, edges, settings, *outputs)


@inner(forceinline=True)
def _shift(vector: Array, shifts: Array | None, order: Array, edge: int, head: int, room: Array) -> Array:
    """A source's vector with its edge's shift, if edges have any. `edge` is as sorted by target."""
    if shifts is None:  # Numba settles this as it compiles, so graphs without shifts pay nothing
        return vector
    if len(shifts) == 0:
        return vector
    shift = shifts[order[edge], head]
    for i in range(len(room)):
        room[i] = vector[i] + shift[i]
    return room


@inner(fastmath=cpu.REASSOCIATE, forceinline=True)
def _score(q: Array, k: Array, att: Array, coefficient: np.float32) -> np.float32:
    if len(att) == 0:
        return coefficient * cpu.dot(q, k)
    total = _F(0)
    for i in range(len(att)):
        both = q[i] + k[i]
        total += att[i] * (both if both > 0 else coefficient * both)
    return total


@inner(fastmath={"contract"}, forceinline=True)
def _add_gradient(
    total: Array, d_score: np.float32, own: Array, other: Array, att: Array, slope: np.float32
) -> None:
    """The gradient of one end's vector, less GATv2's factor att."""
    if len(att) == 0:
        cpu.add_scaled(total, d_score * slope, other)
        return
    for i in range(len(total)):
        total[i] += d_score if own[i] + other[i] > 0 else d_score * slope


@inner(forceinline=True)
def _dropout_factor(dropout: np.float32, seed: int, index: int) -> np.float32:
    if dropout > 0 and mix(np.uint64(seed), index) >> np.uint64(40) < dropout * 2**24:
        return _F(0)
    return _F(1) / (_F(1) - dropout)


@inner()
def _forward_row(row: int, inputs: Inputs, edges: Edges, settings: Settings, out: Array, lse: Array) -> None:
    q, k, v, att, shifts, value_shifts, room = inputs
    (offsets, other, _, order), (coefficient, dropout, seed) = edges, settings
    for head in range(q.shape[1]):
        sums, top, total = out[row, head], _F(-3.4e38), 0.0
        sums[:] = 0
        for edge in range(offsets[row], offsets[row + 1]):
            key = _shift(k[other[edge], head], shifts, order, edge, head, room)
            score = _score(q[row, head], key, att[head], coefficient)
            if score > top:
                factor, top = np.exp(top - score), score
                total *= factor
                cpu.scale(sums, factor)
            power = np.exp(score - top)
            total += power
            factor = _dropout_factor(dropout, seed, edge * q.shape[1] + head)
            cpu.add_scaled(
                sums, power * factor, _shift(v[other[edge], head], value_shifts, order, edge, head, room)
            )
        cpu.scale(sums, _F(0 if total == 0 else 1 / total))
        lse[row, head] = top + np.log(total)


@inner()
def _source_row(
    row: int, inputs: Inputs, edges: Edges, settings: Settings, gradients: tuple[Array, ...]
) -> None:
    q, k, v, att, shifts, value_shifts, room = inputs
    (offsets, other, twin, order), (coefficient, dropout, seed) = edges, settings
    d_out, stats, _, d_k, d_v, d_shifts, d_scores = gradients
    for head in range(q.shape[1]):
        d_k[row, head][:] = 0
        d_v[row, head][:] = 0
        for edge in range(offsets[row], offsets[row + 1]):
            target = other[edge]
            query, incoming = q[target, head], d_out[target, head]
            d_weight = cpu.dot(incoming, _shift(v[row, head], value_shifts, order, twin[edge], head, room))
            key = _shift(k[row, head], shifts, order, twin[edge], head, room)
            weight = np.exp(_score(query, key, att[head], coefficient) - stats[target, head, 0])
            factor = _dropout_factor(dropout, seed, twin[edge] * q.shape[1] + head)
            d_score = weight * (factor * d_weight - stats[target, head, 1])
            d_scores[twin[edge], head] = d_score
            cpu.add_scaled(d_v[row, head], weight * factor, incoming)
            _add_gradient(d_k[row, head], d_score, key, query, att[head], coefficient)
            if shifts is not None:
                d_shift = d_shifts[order[twin[edge]], head]
                d_shift[:] = 0
                _add_gradient(d_shift, d_score, key, query, att[head], coefficient)
                if att.shape[1] == 0:
                    cpu.add_scaled(d_shift, weight * factor, incoming)


@inner()
def _target_row(
    row: int, inputs: Inputs, edges: Edges, slope: np.float32, d_q: Array, d_scores: Array
) -> None:
    (q, k, _, att, shifts, _, room), (offsets, other, _, order) = inputs, edges
    for head in range(q.shape[1]):
        d_q[row, head][:] = 0
        for edge in range(offsets[row], offsets[row + 1]):
            key = _shift(k[other[edge], head], shifts, order, edge, head, room)
            _add_gradient(d_q[row, head], d_scores[edge, head], q[row, head], key, att[head], slope)


@parallel
def _passes(
    share: int,
    shares: int,
    stage: int,
    bounds: Array,
    given: Inputs,
    edges: Edges,
    settings: Settings,
    out: Array,
    lse: Array,
    gradients: tuple[Array, ...],
) -> None:
    inputs = given + (np.empty(given[0].shape[2], _F),)  # noqa: RUF005 (Numba has no such unpacking)
    for part in range(share, len(bounds) - 1, shares):
        for row in range(bounds[part], bounds[part + 1]):
            if stage == _FORWARD:
                _forward_row(row, inputs, edges, settings, out, lse)
            elif stage == _BY_SOURCE:
                _source_row(row, inputs, edges, settings, gradients)
            else:
                _target_row(row, inputs, edges, settings[0], gradients[2], gradients[6])
