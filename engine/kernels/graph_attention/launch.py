"""Launches each schedule's CUDA kernels."""

import ctypes

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels import cuda
from engine.kernels.graph_attention import tuning
from engine.kernels.graph_attention.operands import Operands
from engine.kernels.graph_attention.prepared import Adjacency
from engine.kernels.graph_attention.tuning import BY_SOURCE, BY_TARGET, FORWARD, Mapping, Shape

PMF_BLOCK_EDGES = 256
_PASS_NAMES = ("forward", "backward_by_source", "backward_by_target")
_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_TENSORS = ("q", "k", "v", "d_out", "out", "out_rest", "d_q", "d_k", "d_v")
_TENSORS_AFTER = ("att", "log_sum_exp", "row_stats", "d_scores", "seed")


class _Operands(ctypes.Structure):
    """Mirrors csrc/attention_passes.cuh."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in (*_TENSORS, *_TENSORS_AFTER, "offsets", "other", "twin")),
        *((name, ctypes.c_int) for name in ("rows", "edges")),
        *((name, ctypes.c_float) for name in ("coefficient", "dropout")),
    ]


def shape_of(q: Tensor, v: Tensor) -> Shape:
    return Shape(q.shape[1], q.shape[2], v.shape[2], v.dtype)


def constants(shape: Shape, threads: Mapping, stage: int, score: int, dropout: bool) -> dict[str, int]:
    """The macros with which csrc/attention_*.cu are built."""
    return {
        "HEADS": shape.heads,
        "KEY_WIDTH": shape.key_width,
        "VALUE_WIDTH": shape.value_width,
        "DTYPE": _DTYPES.index(shape.dtype),
        "LANES": threads.lanes,
        "UNROLL": threads.unroll,
        "THREADS": threads.threads,
        "PASS": stage,
        "SCORE": score,
        "DROPOUT": int(dropout),
    }


class _Pass:
    """One pass over one direction's edges, with a method for each schedule."""

    def __init__(self, stage: int, operands: Operands, adjacency: Adjacency) -> None:
        self._stage, self._edges, self._device = stage, adjacency, operands.q.device
        self._shape = shape_of(operands.q, operands.v)
        self._threads = tuning.mapping(self._shape, stage, adjacency)
        score = operands.additive + (operands.att is not None)
        self._constants = constants(self._shape, self._threads, stage, score, operands.dropout > 0)
        tensors = [getattr(operands, name) for name in (*_TENSORS, *_TENSORS_AFTER)]
        tensors += [adjacency.offsets, adjacency.other, operands.twin]
        pointers = (None if tensor is None else tensor.data_ptr() for tensor in tensors)
        self._operands = _Operands(
            *pointers, adjacency.rows, adjacency.edges, operands.coefficient, operands.dropout
        )

    def run(self, schedule: str) -> None:
        if schedule == "auto":
            schedule = tuning.auto_schedule(self._shape, self._edges)
        elif self._stage == BY_TARGET and schedule in ("smmf", "pmf"):
            schedule = "node"  # this pass scores nothing, so it has no first phase
        getattr(self, schedule)()

    def row_stats(self) -> None:
        module = cuda.module("attention_row_stats", self._device, **self._constants)
        blocks = self._blocks(self._edges.rows)
        module.launch("attention_row_stats", blocks, self._threads.threads, self._operands)

    def node(self) -> None:
        self._launch("node", self._blocks(self._edges.rows))

    def split(self) -> None:
        pieces, cut_rows, slots = self._edges.pieces(tuning.piece_length(self._shape, self._edges))
        # Each lane holds its share of both vectors, rounded up to whole loads, and the softmax's two numbers.
        state = self._shape.key_width + self._shape.value_width + (2 * 8 + 2) * self._threads.lanes
        states = self._floats(slots * self._shape.heads * state)
        self._launch("split", self._blocks(len(pieces)), pieces, len(pieces), states)
        self._launch("split_merge", self._blocks(len(cut_rows)), cut_rows, len(cut_rows), states)

    def smmf(self) -> None:
        if reason := tuning.smmf_refusal(self._edges):
            raise InputError(f"smmf cannot run this graph: {reason}. Use schedule='auto'.")
        tiles = self._edges.tiles(tuning.TILE_EDGES)
        blocks = (len(tiles) - 1) * self._shape.heads
        self._launch("smmf", blocks, self._edges.edge_row, tiles, shared=tuning.tile_bytes(self._edges))

    def pmf(self) -> None:
        terms = self._floats(2 * self._shape.heads * self._edges.edges)
        blocks = cuda.blocks_for(self._edges.edges, PMF_BLOCK_EDGES) * self._shape.heads
        self._launch("pmf_score", blocks, self._edges.edge_row, PMF_BLOCK_EDGES, terms)
        self._launch("pmf_sum", self._blocks(self._edges.rows), terms)

    def _blocks(self, items: int) -> int:
        return cuda.blocks_for(items * self._shape.heads, self._threads.teams)

    def _floats(self, count: int) -> Tensor:
        return torch.empty(count, dtype=torch.float32, device=self._device)

    def _launch(self, kernel: str, blocks: int, *arguments: Tensor | int, shared: int = 0) -> None:
        module = cuda.module(f"attention_{kernel.partition('_')[0]}", self._device, **self._constants)
        name = f"{kernel}_{_PASS_NAMES[self._stage]}"
        module.launch(name, blocks, self._threads.threads, self._operands, *arguments, shared_bytes=shared)


def forward(operands: Operands, by_target: Adjacency, schedule: str) -> None:
    _Pass(FORWARD, operands, by_target).run(schedule)


def backward(operands: Operands, by_target: Adjacency, by_source: Adjacency, schedule: str) -> None:
    _Pass(FORWARD, operands, by_target).row_stats()
    _Pass(BY_SOURCE, operands, by_source).run(schedule)
    _Pass(BY_TARGET, operands, by_target).run(schedule)
