"""How threads are mapped to a shape, and which schedule suits a graph."""

import functools
import os
from typing import NamedTuple

import torch

from engine.kernels.graph_attention.prepared import Adjacency

FORWARD, BY_SOURCE, BY_TARGET = range(3)
SHARED_MEMORY_VARIABLE = "DGNN_SHARED_MEMORY_BYTES"
"""Caps a block's shared memory, to try a smaller GPU's limit on a larger one."""

TILE_EDGES = 1024
TERM_BYTES = 8
_MIN_PIECE, _MAX_PIECE = 16, 256
OVERRIDE: dict[str, int] = {}


class Shape(NamedTuple):
    heads: int
    key_width: int
    value_width: int
    dtype: torch.dtype

    def loads(self, width: int) -> int:
        """How many loads, of up to 16 bytes, fetch a vector."""
        size = width * self.dtype.itemsize
        return size // min(16, size & -size)


class Mapping(NamedTuple):
    lanes: int  # in a team, which shares one head's vector
    unroll: int
    threads: int

    @property
    def teams(self) -> int:
        return self.threads // self.lanes


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()


def mapping(shape: Shape, stage: int, adjacency: Adjacency) -> Mapping:
    widths = [shape.key_width] if stage == BY_TARGET else [shape.key_width, shape.value_width]
    loads = max(map(shape.loads, widths))
    lanes = min(32, _power_of_two(loads))
    each = -(-loads // lanes)
    return Mapping(lanes, unroll=max(1, 4 // each), threads=128)._replace(
        **{k: v for k, v in OVERRIDE.items() if k != "piece"}
    )


@functools.cache
def _resident_threads(device: torch.device) -> int:
    gpu = torch.cuda.get_device_properties(device)
    return gpu.multi_processor_count * gpu.max_threads_per_multi_processor


def piece_length(shape: Shape, adjacency: Adjacency) -> int:
    """The longest run of edges that one team can take without outlasting the rest of the grid."""
    if "piece" in OVERRIDE:
        return OVERRIDE["piece"]
    lanes = mapping(shape, FORWARD, adjacency).lanes
    share = adjacency.edges * shape.heads * lanes // _resident_threads(adjacency.offsets.device)
    return min(_MAX_PIECE, max(_MIN_PIECE, _power_of_two(share // 2)))


def auto_schedule(shape: Shape, adjacency: Adjacency) -> str:
    """Chosen for each direction, since a graph's hubs may be only targets or only sources."""
    return "split" if adjacency.max_degree > piece_length(shape, adjacency) else "node"


def tile_bytes(adjacency: Adjacency) -> int:
    return (TILE_EDGES + adjacency.max_degree) * TERM_BYTES


def smmf_refusal(adjacency: Adjacency) -> str | None:
    limit = torch.cuda.get_device_properties(adjacency.offsets.device).shared_memory_per_block_optin
    if (cap := os.environ.get(SHARED_MEMORY_VARIABLE, "")).isdecimal():
        limit = min(limit, int(cap))
    if tile_bytes(adjacency) <= limit:
        return None
    return (
        f"a node has {adjacency.max_degree:,} edges, whose scores need {tile_bytes(adjacency):,} bytes of "
        f"shared memory, and a block may have {limit:,}"
    )
