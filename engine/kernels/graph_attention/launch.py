"""Launches each schedule's CUDA kernels."""

import ctypes
import functools
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels import cuda
from engine.kernels.graph_attention import tuning
from engine.kernels.graph_attention.operands import Operands
from engine.kernels.graph_attention.prepared import Adjacency
from engine.kernels.graph_attention.tuning import BY_SOURCE, BY_TARGET, FORWARD, Mapping, Shape

_PMF_BLOCK_EDGES = 256
_PASS_NAMES = ("forward", "backward_by_source", "backward_by_target")
_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_TENSORS = (
    *("q", "k", "v", "d_out", "shifts", "out", "out_rest", "d_q", "d_k", "d_v", "d_shifts"),
    *("att", "log_sum_exp", "row_stats", "d_scores", "seed", "stale", "twin", "order"),
)
_get_tensors = attrgetter(*_TENSORS)


class _Operands(ctypes.Structure):
    """Mirrors csrc/attention_passes.cuh."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in (*_TENSORS, "offsets", "other")),
        *((name, ctypes.c_int) for name in ("rows", "edges")),
        *((name, ctypes.c_float) for name in ("coefficient", "dropout")),
    ]


def shape_of(q: Tensor, v: Tensor) -> Shape:
    _, heads, width = q.shape
    return Shape(heads, width, v.shape[2], v.dtype)


class Variant(NamedTuple):
    shape: Shape
    score: int
    dropout: bool
    shifts: bool
    spacings: tuple[int, ...]


def constants(variant: Variant, threads: Mapping, stage: int) -> dict[str, int]:
    """The macros with which csrc/attention_*.cu are built."""
    shape = variant.shape
    return {
        "HEADS": shape.heads,
        "KEY_WIDTH": shape.key_width,
        "VALUE_WIDTH": shape.value_width,
        "DTYPE": _DTYPES.index(shape.dtype),
        "LANES": threads.lanes,
        "UNROLL": threads.unroll,
        "THREADS": threads.threads,
        "PASS": stage,
        "SCORE": variant.score,
        "DROPOUT": int(variant.dropout),
        "SHIFTS": int(variant.shifts),
        **dict(zip(("QUERY_SPACING", "KEY_SPACING", "VALUE_SPACING"), variant.spacings, strict=True)),
    }


class _Launch(NamedTuple):
    module: cuda.Module
    kernel: str
    blocks: int
    arguments: tuple[Tensor | int, ...]
    shared_bytes: int


class _Recipe:
    """The launches of one pass over one direction's edges, with a method for each schedule.

    It is worked out once, since on a small graph Python takes longer than the kernels.
    """

    def __init__(self, edges: Adjacency, stage: int, schedule: str, variant: Variant) -> None:
        shape = variant.shape
        self._stage, self._variant, self._shape, self._device = stage, variant, shape, edges.offsets.device
        self._edges = (edges.offsets.data_ptr(), edges.other.data_ptr(), edges.rows, edges.edges)
        self._threads = tuning.mapping(shape, stage, edges)
        self._launches: list[_Launch] = []
        self._scratch_floats: int | None = None  # scratch memory is every kernel's last argument
        if schedule == "auto":
            schedule = tuning.auto_schedule(shape, edges)
        elif stage == BY_TARGET and schedule in ("smmf", "pmf"):
            schedule = "node"  # this pass scores nothing, so it has no first phase
        getattr(self, f"_{schedule}")(edges)

    def run(self, operands: _Operands) -> None:
        operands.offsets, operands.other, operands.rows, operands.edges = self._edges
        scratch = []
        if self._scratch_floats is not None:
            scratch.append(torch.empty(self._scratch_floats, dtype=torch.float32, device=self._device))
        threads = self._threads.threads
        for module, kernel, blocks, arguments, shared in self._launches:
            module.launch(kernel, blocks, threads, operands, *arguments, *scratch, shared_bytes=shared)

    def _row_stats(self, edges: Adjacency) -> None:
        self._add("row_stats", "row_stats", self._blocks(edges.rows))

    def _node(self, edges: Adjacency) -> None:
        self._add("node", "node", self._blocks(edges.rows))

    def _split(self, edges: Adjacency) -> None:
        pieces, cut_rows, slots = edges.pieces(tuning.piece_length(self._shape, edges))
        # Each lane holds its share of both vectors, rounded up to whole loads, and the softmax's two numbers.
        state = self._shape.key_width + self._shape.value_width + (2 * 8 + 2) * self._threads.lanes
        self._scratch_floats = slots * self._shape.heads * state
        for kernel, table in (("split", pieces), ("split_merge", cut_rows)):
            self._add("split", kernel, self._blocks(table.shape[0]), table, table.shape[0])

    def _smmf(self, edges: Adjacency) -> None:
        if reason := tuning.smmf_refusal(edges):
            raise InputError(f"smmf cannot run this graph: {reason}. Use schedule='auto'.")
        tiles = edges.tiles(tuning.TILE_EDGES)
        blocks = (len(tiles) - 1) * self._shape.heads
        self._add("smmf", "smmf", blocks, edges.edge_row, tiles, shared_bytes=tuning.tile_bytes(edges))

    def _pmf(self, edges: Adjacency) -> None:
        self._scratch_floats = 2 * self._shape.heads * edges.edges
        blocks = cuda.blocks_for(edges.edges, _PMF_BLOCK_EDGES) * self._shape.heads
        self._add("pmf", "pmf_score", blocks, edges.edge_row, _PMF_BLOCK_EDGES)
        self._add("pmf", "pmf_sum", self._blocks(edges.rows))

    def _blocks(self, items: int) -> int:
        return cuda.blocks_for(items * self._shape.heads, self._threads.teams)

    def _add(
        self, source: str, kernel: str, blocks: int, *arguments: Tensor | int, shared_bytes: int = 0
    ) -> None:
        module = _module(source, self._device, self._variant, self._threads, self._stage)
        name = f"{kernel}_{_PASS_NAMES[self._stage]}"
        self._launches.append(_Launch(module, name, blocks, arguments, shared_bytes))


@functools.cache
def _module(source: str, device: torch.device, variant: Variant, threads: Mapping, stage: int) -> cuda.Module:
    return cuda.module(f"attention_{source}", device, **constants(variant, threads, stage))


def _run(operands: Operands, *passes: tuple[Adjacency, int, str]) -> None:
    score = operands.additive + (operands.att is not None)
    shape = shape_of(operands.q, operands.v)
    variant = Variant(shape, score, operands.dropout > 0, operands.shifts is not None, operands.spacings)
    pointers = [None if tensor is None else tensor.data_ptr() for tensor in _get_tensors(operands)]
    given = _Operands(*pointers, coefficient=operands.coefficient, dropout=operands.dropout)
    for edges, stage, schedule in passes:
        if (recipe := edges.recipes.get(key := (stage, schedule, variant))) is None:
            recipe = edges.recipes[key] = _Recipe(edges, *key)
        recipe.run(given)  # a launch copies its arguments


def forward(operands: Operands, by_target: Adjacency, schedule: str) -> None:
    _run(operands, (by_target, FORWARD, schedule))


def backward(operands: Operands, by_target: Adjacency, by_source: Adjacency, schedule: str) -> None:
    stats = (by_target, BY_SOURCE, "row_stats")
    _run(operands, stats, (by_source, BY_SOURCE, schedule), (by_target, BY_TARGET, schedule))
