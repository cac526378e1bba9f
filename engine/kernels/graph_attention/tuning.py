"""How threads are mapped to a shape, and which schedule suits a graph."""

import functools
import math
import os
from typing import Any, NamedTuple

import torch

from engine.kernels.graph_attention.prepared import Adjacency

FORWARD, BY_SOURCE, BY_TARGET = range(3)
SHARED_MEMORY_VARIABLE = "DGNN_SHARED_MEMORY_BYTES"
"""Caps a block's shared memory, to try a smaller GPU's limit on a larger one."""

TILE_EDGES = 1024
TERM_BYTES = 8
_MIN_PIECE, _MAX_PIECE = 16, 512
_HIGH_DEGREE = 32


class Shape(NamedTuple):
    heads: int
    key_width: int
    value_width: int
    dtype: torch.dtype


@functools.cache
def _loads(shape: Shape, of_values: bool) -> int:
    """How many loads, of up to 16 bytes, fetch a key; or with `of_values`, the longer of it and a value."""
    sizes = [width * shape.dtype.itemsize for width in (shape.key_width, shape.value_width)[: 1 + of_values]]
    return max(size // min(16, size & -size) for size in sizes)


class Mapping(NamedTuple):
    lanes: int  # in a team, which shares one head's vector
    unroll: int
    threads: int

    @property
    def teams(self) -> int:
        return self.threads // self.lanes


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()


@functools.cache
def _resident_threads(device: torch.device) -> int:
    gpu = torch.cuda.get_device_properties(device)
    return gpu.multi_processor_count * gpu.max_threads_per_multi_processor


def _full_team(loads: int) -> int:
    return min(32, _power_of_two(loads))


def _evenly_spread(adjacency: Adjacency) -> bool:
    return adjacency.max_degree <= 3 * adjacency.edges / adjacency.rows + 8


def mapping(shape: Shape, stage: int, adjacency: Adjacency) -> Mapping:
    """A lane for each 16 bytes of a vector, with as many edges in flight as registers allow."""
    loads = _loads(shape, stage != BY_TARGET)
    lanes = _full_team(loads)
    fills_gpu = adjacency.rows * shape.heads * lanes >= 4 * _resident_threads(adjacency.offsets.device)
    high_degree = adjacency.edges >= _HIGH_DEGREE * adjacency.rows and _evenly_spread(adjacency)
    if fills_gpu and high_degree and 8 <= loads <= 32:
        # Such rows tend to share neighbours, as in a batch of small graphs. Then instructions are the limit:
        # half a team shuffles less, and a large block keeps what its rows share in one L1 cache.
        return Mapping(lanes // 2, unroll=2, threads=128 if stage == BY_SOURCE else 512)
    in_flight = 2 if stage == BY_SOURCE else 4  # that pass holds twice the sums
    return Mapping(lanes, unroll=max(1, in_flight // math.ceil(loads / lanes)), threads=128)


def piece_length(shape: Shape, adjacency: Adjacency) -> int:
    """The most edges that a team takes under `split`.

    That is its fair share when the GPU is full, or else the length at which walking the longest row's
    pieces and merging them take equally long.
    """
    lanes = _full_team(_loads(shape, True))
    share = adjacency.edges * shape.heads * lanes // _resident_threads(adjacency.offsets.device)
    return _power_of_two(max(_MIN_PIECE, min(share, _MAX_PIECE), math.isqrt(adjacency.max_degree)))


def auto_schedule(shape: Shape, adjacency: Adjacency) -> str:
    """Chosen for each direction, since a graph's hubs may be only targets or only sources."""
    nothing_to_cut = adjacency.max_degree <= piece_length(shape, adjacency)
    return "node" if nothing_to_cut and _evenly_spread(adjacency) else "split"


def tile_bytes(adjacency: Adjacency) -> int:
    return (TILE_EDGES + adjacency.max_degree) * TERM_BYTES


def smmf_refusal(adjacency: Adjacency) -> str | None:
    gpu: Any = torch.cuda.get_device_properties(adjacency.offsets.device)
    limit = gpu.shared_memory_per_block_optin
    if (cap := os.environ.get(SHARED_MEMORY_VARIABLE, "")).isdecimal():
        limit = min(limit, int(cap))
    if tile_bytes(adjacency) <= limit:
        return None
    return (
        f"a node has {adjacency.max_degree:,} edges, whose scores need {tile_bytes(adjacency):,} bytes of "
        f"shared memory, and a block may have {limit:,}"
    )
