"""The kernels as torch operators, so that autograd and `torch.compile` treat each direction as one step."""

import functools
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels.cuda import dense
from engine.kernels.derivatives import differentiate_reference, needs_reference
from engine.kernels.graph_attention import cpu_kernels, launch, reference
from engine.kernels.graph_attention.cache import prepare
from engine.kernels.graph_attention.operands import Operands, spaced
from engine.kernels.graph_attention.prepared import PreparedGraph
from engine.kernels.graph_attention.watch import CAUSE

_INPUTS = "Tensor q, Tensor k, Tensor v, Tensor? shifts, Tensor? att, Tensor? seed, Tensor edge_index"
_SETTINGS = "bool additive, float coefficient, float dropout, bool self_loops, str schedule, bool training"
_library = torch.library.Library("dgnn", "FRAGMENT")
_library.define(f"graph_attention({_INPUTS}, {_SETTINGS}) -> (Tensor, Tensor, Tensor)")
_library.define(
    f"graph_attention_backward(Tensor d_out, Tensor[] outputs, {_INPUTS}, {_SETTINGS}) -> Tensor[]"
)

# An operator can hand its backward pass only tensors. So the graph that it used, which `edge_index` may no
# longer hold by then, is found by the log-sum-exp's storage.
_graphs_used: weakref.WeakKeyDictionary[torch.UntypedStorage, PreparedGraph] = weakref.WeakKeyDictionary()


class _Inputs(NamedTuple):
    """The operator's arguments."""

    q: Tensor
    k: Tensor
    v: Tensor
    shifts: Tensor | None
    att: Tensor | None
    seed: Tensor | None
    edges: Tensor | PreparedGraph
    additive: bool
    coefficient: float
    dropout: float
    self_loops: bool
    schedule: str
    training: bool


_EDGES = _Inputs._fields.index("edges")


def _operands(inputs: _Inputs, outputs: Sequence[Tensor], graph: PreparedGraph) -> Operands:
    out, out_rest, log_sum_exp = outputs
    (q, k, v), spacings = zip(*map(spaced, (inputs.q, inputs.k, inputs.v)), strict=True)
    return Operands(
        q=q,
        k=k,
        v=v,
        spacings=spacings,
        shifts=None if inputs.shifts is None else dense(inputs.shifts),
        order=graph.by_target.order,
        att=None if inputs.att is None else inputs.att.contiguous(),
        seed=inputs.seed,
        additive=inputs.additive,
        coefficient=inputs.coefficient,
        dropout=inputs.dropout,
        out=dense(out),
        out_rest=dense(out_rest) if out_rest.numel() else None,
        log_sum_exp=log_sum_exp.contiguous(),
    )


def _new_outputs(q: Tensor, _k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The output; what rounding took from it, if backward will need that; and each row's log-sum-exp."""
    training, (targets, heads, _) = rest[-1], q.shape
    out = v.new_empty(targets, heads, v.shape[2])
    out_rest = torch.empty_like(out) if training and v.dtype != torch.float32 else v.new_empty(0)
    return out, out_rest, q.new_empty(targets, heads, dtype=torch.float32)


def _graph(inputs: _Inputs) -> PreparedGraph:
    if isinstance(inputs.edges, PreparedGraph):
        return inputs.edges
    return prepare(inputs.edges, inputs.k.shape[0], inputs.q.shape[0], inputs.self_loops, inputs.training)


def _graph_used(outputs: Sequence[Tensor], inputs: _Inputs) -> PreparedGraph:
    graph = inputs.edges
    if not isinstance(graph, PreparedGraph):
        # It is not found if a hook saved copies of the tensors, but then `edge_index` is a copy too.
        graph = _graphs_used.get(outputs[2].untyped_storage()) or _graph(inputs)
    if graph.gave_nan():  # stop before the optimiser spreads it
        raise InputError(f"{CAUSE} Run the step again, and refill with edge_index.copy_() from now on.")
    return graph


def _forward(graph: PreparedGraph, inputs: _Inputs) -> tuple[Tensor, Tensor, Tensor]:
    outputs = _new_outputs(*inputs)
    if graph.by_target.edges:
        operands = _operands(inputs, outputs, graph)
        operands.stale = None if graph.watch is None else graph.watch.stale
        (launch if inputs.q.is_cuda else cpu_kernels).forward(operands, graph.by_target, inputs.schedule)
    else:
        for output in outputs:
            output.zero_()
    return outputs


def _forward_operator(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    inputs = _Inputs(*arguments)
    graph = _graph(inputs)
    outputs = _forward(graph, inputs)
    _graphs_used[outputs[2].untyped_storage()] = graph
    return outputs


def _new_gradients(_d_out: Tensor, _outputs: Sequence[Tensor], *arguments: Any) -> list[Tensor]:
    """Of q, k and v, and of any shifts."""
    return [
        torch.empty_like(x, memory_format=torch.contiguous_format) for x in arguments[:4] if x is not None
    ]


def _backward_operator(d_out: Tensor, outputs: Sequence[Tensor], *arguments: Any) -> list[Tensor]:
    return _backward(d_out, outputs, _Inputs(*arguments))


def _backward(d_out: Tensor, outputs: Sequence[Tensor], inputs: _Inputs) -> list[Tensor]:
    graph = _graph_used(outputs, inputs)
    gradients = _new_gradients(d_out, outputs, *inputs)
    by_target, (targets, heads, _) = graph.by_target, inputs.q.shape
    if not by_target.edges:
        return [gradient.zero_() for gradient in gradients]
    operands = _operands(inputs, outputs, graph)
    operands.d_out, operands.twin = dense(d_out), graph.by_source.order
    operands.d_q, operands.d_k, operands.d_v = gradients[:3]
    if inputs.shifts is not None:  # no kernel visits the self-loops that were replaced
        operands.d_shifts = gradients[3].zero_() if len(inputs.shifts) > by_target.edges else gradients[3]
    operands.row_stats = operands.log_sum_exp.new_empty(targets, heads, 2)
    operands.d_scores = operands.log_sum_exp.new_empty(by_target.edges, heads)
    (launch if d_out.is_cuda else cpu_kernels).backward(operands, by_target, graph.by_source, inputs.schedule)
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*output, *inputs[: _EDGES + 1])
    ctx.settings = inputs[_EDGES + 1 :]
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, d_out: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
    gradients: Sequence[Tensor | None] = ()
    if d_out is not None:
        saved = ctx.saved_tensors
        differentiate = _by_reference if needs_reference(d_out) else _by_kernels
        gradients = differentiate(d_out, list(saved[:3]), _Inputs(*saved[3:], *ctx.settings))
    return *gradients, *[None] * (len(ctx.needs_input_grad) - len(gradients))


def _by_reference(d_out: Tensor, outputs: list[Tensor], inputs: _Inputs) -> Sequence[Tensor | None]:
    graph = _graph_used(outputs, inputs)
    edge_index = graph.sorted_edges()
    settings = (inputs.additive, inputs.coefficient, inputs.dropout, inputs.seed)

    def unfused(q: Tensor, k: Tensor, v: Tensor, shifts: Tensor | None, att: Tensor | None) -> Tensor:
        if shifts is not None:
            shifts = reference.by_edge(shifts, graph.by_target.order[: graph.by_target.edges].long())
        return reference.attend(q, k, v, shifts, att, edge_index, *settings)

    return differentiate_reference(unfused, inputs[:5], d_out)


def _by_kernels(d_out: Tensor, outputs: list[Tensor], inputs: _Inputs) -> Sequence[Tensor | None]:
    if isinstance(inputs.edges, PreparedGraph):
        d_q, d_k, d_v, *d_shifts = _backward(d_out, outputs, inputs)
    else:
        d_q, d_k, d_v, *d_shifts = torch.ops.dgnn.graph_attention_backward(d_out, outputs, *inputs)
    if inputs.att is None:
        return d_q, d_k, d_v, *d_shifts
    # The kernels leave out the factor att. Since LeakyReLU(x) = x × LeakyReLU'(x), the same sums then
    # give att's own gradient, with no further pass over the edges.
    summands = [x for x in (inputs.q, inputs.k, inputs.shifts) if x is not None]
    partials = [d_q, d_k, *d_shifts]
    d_att = functools.reduce(
        torch.add, ((x.float() * d).sum(dim=0) for x, d in zip(summands, partials, strict=True))
    )
    d_q, d_k, *d_shifts = ((d * inputs.att).to(d.dtype) for d in partials)
    return d_q, d_k, d_v, d_shifts[0] if d_shifts else None, d_att


class _Eager(torch.autograd.Function):
    """The same without torch's dispatcher, which takes longer than a small graph's kernels."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        """The inputs that have gradients, and then all of them as one."""
        given: _Inputs = arguments[-1]
        graph = _graph(given)
        outputs = _forward(graph, given)
        ctx.save_for_backward(*outputs, *given[:_EDGES])
        ctx.settings = (graph, *given[_EDGES + 1 :])
        return outputs[0]

    backward = staticmethod(_differentiate)


_library.impl("graph_attention", _forward_operator, "CompositeExplicitAutograd")
_library.impl("graph_attention_backward", _backward_operator, "CompositeExplicitAutograd")
torch.library.register_fake("dgnn::graph_attention", _new_outputs, lib=_library)
torch.library.register_fake("dgnn::graph_attention_backward", _new_gradients, lib=_library)
torch.library.register_autograd("dgnn::graph_attention", _differentiate, setup_context=_save, lib=_library)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    shifts: Tensor | None,
    att: Tensor | None,
    edge_index: Tensor | PreparedGraph,
    additive: bool,
    coefficient: float,
    dropout: float,
    self_loops: bool,
    schedule: str,
) -> Tensor:
    dtype = v.dtype
    if not q.is_cuda:
        q, k, v = q.float(), k.float(), v.float()
        shifts = None if shifts is None else shifts.float()
    att = None if att is None else att.float()
    # Drawn on the device, so that each replay of a CUDA graph drops other edges.
    seed = torch.randint(2**62, (1,), device=q.device) if dropout else None
    tensors = (q, k, v, shifts, att)
    training = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)
    arguments = (*tensors, seed, edge_index, additive, coefficient, dropout, self_loops, schedule, training)
    # A subclass, such as a fake tensor or PyG's EdgeIndex, may have no memory of its own.
    plain = type(q) is Tensor and (type(edge_index) is Tensor or isinstance(edge_index, PreparedGraph))
    if plain and not torch.compiler.is_compiling():
        out = _Eager.apply(*tensors, _Inputs._make(arguments))
    else:
        out = torch.ops.dgnn.graph_attention(*arguments)[0]
    return out if out.dtype == dtype else out.to(dtype)
