"""The edge features of the self-loops that GAT and GATv2 add, by PyG's `fill_value`."""

import torch
from torch import Tensor

from engine.util.options import unknown

FillValue = float | Tensor | str | None

_REDUCTIONS = {"mean": "mean", "add": "sum", "sum": "sum", "min": "amin", "max": "amax", "mul": "prod"}


def check_fill_value(fill_value: FillValue) -> None:
    if isinstance(fill_value, str) and fill_value not in _REDUCTIONS:
        raise unknown("fill_value", fill_value, _REDUCTIONS)


def append_loop_features(features: Tensor, edge_index: Tensor, fill: FillValue, loops: int) -> Tensor:
    """The old self-loops keep their rows, so that the host need not count them."""
    source, target = edge_index
    is_loop, width = source == target, features.shape[1]
    features = features.masked_fill(is_loop[:, None], 0)  # theirs may be infinite, as 1 / distance is
    if not isinstance(fill, str):
        value = torch.as_tensor(1.0 if fill is None else fill, dtype=features.dtype, device=features.device)
        return torch.cat([features, value.expand(loops, width)])
    # A spare row takes the edges that feed no loop. Attention refuses an index that is out of range.
    index = target.long().clamp(0, loops).masked_fill(is_loop, loops)[:, None].expand_as(features)
    no_edges = features.new_full((loops + 1, width), 1 if fill == "mul" else 0)
    filled = no_edges.scatter_reduce(0, index, features, _REDUCTIONS[fill], include_self=False)
    return torch.cat([features, filled[:loops]])
