"""What each schedule would do with a graph, and which one `auto` picks."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from engine.kernels.graph_attention import tuning
from engine.kernels.graph_attention.cache import prepare
from engine.kernels.graph_attention.cpu_kernels import thread_rows
from engine.kernels.graph_attention.launch import shape_of
from engine.kernels.graph_attention.operator import CPU_SCHEDULES
from engine.strategies.schedules import SCHEDULES


@dataclass(frozen=True)
class Survey:
    chosen: str
    reason: str
    refusals: dict[str, str]
    loads: dict[str, np.ndarray]
    """The edges that each unit of parallel work sums in the forward pass: a team, a block or a CPU thread."""


def survey(q: Tensor, v: Tensor, edge_index: Tensor) -> Survey:
    graph = prepare(edge_index, len(v), len(q), self_loops=False, training=q.is_cuda)
    by_target = graph.by_target
    offsets = by_target.offsets.cpu().numpy()
    if not q.is_cuda:
        refusals = {name: "It needs an NVIDIA GPU." for name in SCHEDULES if name not in CPU_SCHEDULES}
        reason = "It is the only fused schedule on a CPU."
        return Survey("node", reason, refusals, {"node": np.diff(offsets[thread_rows(by_target)])})

    shape, directions = shape_of(q, v), (by_target, graph.by_source)
    pieces = by_target.pieces(tuning.piece_length(shape, by_target)).pieces.cpu().numpy()
    loads = {"node": np.diff(offsets), "pmf": np.diff(offsets), "split": pieces[:, 2] - pieces[:, 1]}
    refusals = {}
    if refusal := tuning.smmf_refusal(max(directions, key=lambda edges: edges.max_degree)):
        refusals["smmf"] = f"{refusal[0].upper()}{refusal[1:]}."
    else:
        loads["smmf"] = np.diff(offsets[by_target.tiles(tuning.TILE_EDGES).cpu().numpy()])

    chosen, by_source = (tuning.auto_schedule(shape, edges) for edges in directions)
    length = tuning.piece_length(shape, by_target)
    reason = f"The busiest node has {by_target.max_degree:,} incoming edges"
    if chosen == "node":
        reason += ", and degrees are even, so one group of threads can take each node."
    elif by_target.max_degree > length:
        reason += f", too many for one group of threads, so split cuts them into pieces of {length:,}."
    else:
        reason += ". Degrees are uneven, and split puts nodes of like degree together."
    if by_source != chosen:
        most = directions[1].max_degree
        reason += f" Part of backward follows outgoing edges, up to {most:,} a node, and uses {by_source}."
    return Survey(chosen, reason, refusals, loads)
