"""`graph_attention`: checks its arguments, and turns four scores into the two that kernels know."""

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.errors import InputError
from engine.kernels.derivatives import is_transformed
from engine.kernels.graph_attention import fused, reference
from engine.kernels.graph_attention.fixed import Edges, edge_tensor
from engine.kernels.graph_attention.prepared import check_edges, check_layout
from engine.strategies.schedules import SCHEDULES, SCORES
from engine.util.options import unknown

CPU_SCHEDULES = ("unfused", "node")
_DEVICES = ("cpu", "cuda")
_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def graph_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    edge_index: Edges,
    *,
    score: str = "gt",
    scale: float | Tensor | None = None,
    att: Tensor | None = None,
    shifts: Tensor | None = None,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    self_loops: bool = False,
    schedule: str = "auto",
) -> Tensor:
    """For each target, the sum of its sources' values, weighted by a softmax of the edges' scores.

    `q` is [targets, heads, width]; `k` is [sources, heads, width]; `v` is [sources, heads, any width];
    `edge_index` is [2, edges], with sources in row 0, or what `prepare_graph` made of that. A target with
    no edges gets 0.

    | `score` | An edge's score |
    |---|---|
    | "gt" | scale × q·k; `scale` defaults to width ** -0.5 |
    | "agnn" | scale × cos(q, k); `scale` defaults to 1 |
    | "gat" | LeakyReLU(q + k), with width 1 |
    | "gatv2" | att·LeakyReLU(q + k), with `att` [heads, width] |

    `shifts`, [edges, heads, width], is added to each edge's key, and under "gt" to its value too. With
    `self_loops` it ends with a row for each new loop.

    `scale` may be a learned tensor of one element. `dropout` drops attention weights, so pass 0 to
    evaluate. `self_loops` replaces any self-loops by one for each node. float64 runs unfused.
    """
    _check_options(score, scale, att, dropout, schedule)
    device = q.device.type
    if torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        q, k, v = (_cast(x, dtype) for x in (q, k, v))
        shifts = None if shifts is None else _cast(shifts, dtype)
    edges = edge_tensor(edge_index)
    _check_tensors(q, k, v, att, edges, score)
    loops = min(q.shape[0], k.shape[0]) if self_loops else 0
    if shifts is not None:
        _check_shifts(shifts, k, v, edges.shape[1] + loops, score)
    if not q.is_cuda and schedule not in ("auto", *CPU_SCHEDULES):
        raise InputError(f"{schedule} is a CUDA schedule. On the CPU, use schedule='auto'.")

    if score == "agnn":
        q, k = (F.normalize(x.to(torch.promote_types(x.dtype, torch.float32)), dim=2) for x in (q, k))
    if isinstance(scale, Tensor):
        q, scale = q * scale.reshape(()), 1.0
    elif scale is None:
        scale = q.shape[2] ** -0.5 if score == "gt" else 1.0
    if q.dtype != v.dtype:
        q, k = q.to(v.dtype), k.to(v.dtype)

    additive = score in ("gat", "gatv2")
    coefficient = float(negative_slope if additive else scale)
    transformed = is_transformed()
    if schedule != "unfused" and v.dtype != torch.float64 and device in _DEVICES and not transformed:
        settings = (additive, coefficient, float(dropout), self_loops, schedule)
        return fused.attend(q, k, v, shifts, att, edges, *settings)
    traced = transformed or torch.compiler.is_compiling()
    if not (traced or (q.is_cuda and torch.cuda.is_current_stream_capturing())):
        check_edges(edges, k.shape[0], q.shape[0])
    if self_loops:
        shifts = None if shifts is None else reference.drop_old_loops(shifts, edges)
        edges = reference.with_self_loops(edges, loops)
    elif edges is edge_index:
        edges = edges.clone()  # it may be refilled before backward
    return reference.attend(q, k, v, shifts, att, edges, additive, coefficient, dropout)


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x if x.dtype == torch.float64 else x.to(dtype)


def _check_options(score: str, scale: object, att: Tensor | None, dropout: float, schedule: str) -> None:
    if score not in SCORES:
        raise unknown("score", score, SCORES)
    if schedule != "auto" and schedule not in SCHEDULES:
        raise unknown("schedule", schedule, ["auto", *SCHEDULES])
    if not 0 <= dropout <= 1:
        raise InputError(f"dropout must be from 0 to 1, not {dropout}.")
    if (att is None) == (score == "gatv2"):
        raise InputError("Pass att with score='gatv2', and with no other score.")
    if scale is not None and score in ("gat", "gatv2"):
        raise InputError(f"score={score!r} takes no scale.")
    if isinstance(scale, Tensor) and scale.numel() != 1:
        raise InputError(f"scale must have one element, not shape {list(scale.shape)}.")


def _check_tensors(
    q: Tensor, k: Tensor, v: Tensor, att: Tensor | None, edge_index: Tensor, score: str
) -> None:
    queries, keys, values = map(tuple, (q.shape, k.shape, v.shape))  # a tuple is sliced far sooner
    if (
        not len(queries) == len(keys) == len(values) == 3
        or queries[1:] != keys[1:]
        or keys[:2] != values[:2]
        or 0 in (*queries[1:], values[2])
    ):
        raise InputError(
            "Expected q as [targets, heads, width], k as [sources, heads, width] and v as "
            f"[sources, heads, any width], not {list(queries)}, {list(keys)} and {list(values)}."
        )
    if score == "gat" and queries[2] != 1:
        raise InputError(f"score='gat' takes q and k of width 1, not {queries[2]}.")
    if att is not None and att.shape != queries[1:]:
        raise InputError(f"att must be [heads, width], {list(queries[1:])}, not {list(att.shape)}.")
    if not q.dtype == k.dtype == v.dtype or v.dtype not in _DTYPES:
        raise InputError(f"q, k and v must share a floating dtype, not {q.dtype}, {k.dtype} and {v.dtype}.")
    check_layout(edge_index)
    device = q.device
    for name, tensor in (("k", k), ("v", v), ("att", att), ("edge_index", edge_index)):
        if tensor is not None and tensor.device != device:
            raise InputError(f"q is on {device}, but {name} is on {tensor.device}. Move it there.")


def _check_shifts(shifts: Tensor, k: Tensor, v: Tensor, edges: int, score: str) -> None:
    if score == "agnn":
        raise InputError("score='agnn' takes no shifts.")
    if score == "gt" and k.shape[2] != v.shape[2]:
        raise InputError(f"shifts are added to k and v, whose widths differ: {k.shape[2]} and {v.shape[2]}.")
    if shifts.shape != (edges, *k.shape[1:]):
        raise InputError(
            f"shifts must be [edges, heads, width], {[edges, *k.shape[1:]]}, not {list(shifts.shape)}."
        )
    if (shifts.dtype, shifts.device) != (k.dtype, k.device):
        raise InputError(f"k is {k.dtype} on {k.device}, but shifts is {shifts.dtype} on {shifts.device}.")
