"""The kernels as torch operators, so that autograd and `torch.compile` treat each direction as one step."""

import weakref
from typing import Any

import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels.derivatives import differentiate_reference, needs_reference
from engine.kernels.graph_attention import cpu_kernels, launch, reference
from engine.kernels.graph_attention.cache import prepare
from engine.kernels.graph_attention.operands import Operands
from engine.kernels.graph_attention.prepared import PreparedGraph
from engine.kernels.graph_attention.watch import CAUSE

_INPUTS = "Tensor q, Tensor k, Tensor v, Tensor? att, Tensor? seed, Tensor edge_index"
_SETTINGS = "bool additive, float coefficient, float dropout, bool self_loops, str schedule"
_THREE = "(Tensor, Tensor, Tensor)"
_library = torch.library.Library("dgnn", "FRAGMENT")
_library.define(f"graph_attention({_INPUTS}, {_SETTINGS}, bool training) -> {_THREE}")
_library.define(
    f"graph_attention_backward(Tensor d_out, Tensor[] outputs, {_INPUTS}, {_SETTINGS}) -> {_THREE}"
)

# An operator can hand its backward pass only tensors. So the graph that it used, which `edge_index` may no
# longer hold by then, is found by the log-sum-exp's storage.
_graphs_used: weakref.WeakKeyDictionary[torch.UntypedStorage, PreparedGraph] = weakref.WeakKeyDictionary()


def _dense(tensor: Tensor) -> Tensor:
    """Contiguous, and aligned for 16-byte loads."""
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % 16 else tensor


def _operands(inputs: tuple[Any, ...], outputs: Any) -> Operands:
    q, k, v, att, seed, _, additive, coefficient, dropout, *_ = inputs
    out, out_rest, log_sum_exp = outputs
    return Operands(
        q=_dense(q),
        k=_dense(k),
        v=_dense(v),
        att=None if att is None else att.contiguous(),
        seed=seed,
        additive=additive,
        coefficient=coefficient,
        dropout=dropout,
        out=_dense(out),
        out_rest=_dense(out_rest) if out_rest.numel() else None,
        log_sum_exp=log_sum_exp.contiguous(),
    )


def _new_outputs(q: Tensor, _k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The output; what rounding took from it, if backward will need that; and each row's log-sum-exp."""
    training, out = rest[-1], v.new_empty(*q.shape[:2], v.shape[2])
    out_rest = torch.empty_like(out) if training and v.dtype != torch.float32 else v.new_empty(0)
    return out, out_rest, q.new_empty(q.shape[:2], dtype=torch.float32)


def _graph(inputs: tuple[Any, ...]) -> PreparedGraph:
    q, k, _, _, _, edges, _, _, _, self_loops, *_ = inputs
    return edges if isinstance(edges, PreparedGraph) else prepare(edges, k.shape[0], q.shape[0], self_loops)


def _graph_used(outputs: list[Tensor], inputs: tuple[Any, ...]) -> PreparedGraph:
    graph = inputs[5]
    if not isinstance(graph, PreparedGraph):
        # It is not found if a hook saved copies of the tensors, but then `edge_index` is a copy too.
        graph = _graphs_used.get(outputs[2].untyped_storage()) or _graph(inputs)
    if graph.gave_nan():  # stop before the optimiser spreads it
        raise InputError(f"{CAUSE} Run the step again, and refill with edge_index.copy_() from now on.")
    return graph


def _forward(graph: PreparedGraph, *inputs: Any) -> tuple[Tensor, Tensor, Tensor]:
    q, *_, schedule, _ = inputs
    outputs = _new_outputs(*inputs)
    if graph.by_target.edges:
        operands = _operands(inputs, outputs)
        operands.stale = None if graph.watch is None else graph.watch.stale
        (launch if q.is_cuda else cpu_kernels).forward(operands, graph.by_target, schedule)
    else:
        for output in outputs:
            output.zero_()
    return outputs


def _forward_operator(*inputs: Any) -> tuple[Tensor, Tensor, Tensor]:
    graph = _graph(inputs)
    outputs = _forward(graph, *inputs)
    _graphs_used[outputs[2].untyped_storage()] = graph
    return outputs


def _new_gradients(_d_out: Tensor, _outputs: list[Tensor], *inputs: Any) -> tuple[Tensor, ...]:
    return tuple(torch.empty_like(tensor, memory_format=torch.contiguous_format) for tensor in inputs[:3])


def _backward(d_out: Tensor, outputs: list[Tensor], *inputs: Any) -> tuple[Tensor, ...]:
    q, *_, schedule = inputs
    graph = _graph_used(outputs, inputs)
    gradients = _new_gradients(d_out, outputs, *inputs)
    if not graph.by_target.edges:
        return tuple(gradient.zero_() for gradient in gradients)
    operands = _operands(inputs, outputs)
    by_source, operands.twin = graph.by_source
    operands.d_out, (operands.d_q, operands.d_k, operands.d_v) = _dense(d_out), gradients
    operands.row_stats = operands.log_sum_exp.new_empty(*q.shape[:2], 2)
    operands.d_scores = operands.log_sum_exp.new_empty(by_source.edges, q.shape[1])
    (launch if q.is_cuda else cpu_kernels).backward(operands, graph.by_target, by_source, schedule)
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    tensors = 5 if isinstance(inputs[5], PreparedGraph) else 6
    ctx.save_for_backward(*output, *inputs[:tensors])
    ctx.settings = inputs[tensors:-1]
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, d_out: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
    if d_out is None:
        return (None,) * 12
    saved = ctx.saved_tensors
    outputs, inputs = list(saved[:3]), saved[3:] + ctx.settings
    q, k, v, att, seed, edges, additive, coefficient, dropout, *_ = inputs
    if needs_reference(d_out):
        edge_index = _graph_used(outputs, inputs).sorted_edges()

        def unfused(q: Tensor, k: Tensor, v: Tensor, att: Tensor | None) -> Tensor:
            return reference.attend(q, k, v, att, edge_index, additive, coefficient, dropout, seed)

        gradients = differentiate_reference(unfused, (q, k, v, att), d_out)
        return *gradients, *[None] * 8
    backward = _backward if isinstance(edges, PreparedGraph) else torch.ops.dgnn.graph_attention_backward
    d_q, d_k, d_v = backward(d_out, outputs, *inputs)
    d_att = None
    if att is not None:
        # The kernels leave out the factor att. Since LeakyReLU(x) = x × LeakyReLU'(x), the same sums then
        # give att's own gradient, with no further pass over the edges.
        d_att = (q.float() * d_q).sum(dim=0) + (k.float() * d_k).sum(dim=0)
        d_q, d_k = (d_q * att).to(q.dtype), (d_k * att).to(k.dtype)
    return d_q, d_k, d_v, d_att, *[None] * 8


class _Eager(torch.autograd.Function):
    """The same without torch's dispatcher, which takes longer than a small graph's kernels."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
        graph = _graph(inputs)
        outputs = _forward(graph, *inputs)
        _save(ctx, (*inputs[:5], graph, *inputs[6:]), outputs)
        return outputs

    backward = staticmethod(_differentiate)


_library.impl("graph_attention", _forward_operator, "CompositeExplicitAutograd")
_library.impl("graph_attention_backward", _backward, "CompositeExplicitAutograd")
torch.library.register_fake("dgnn::graph_attention", _new_outputs, lib=_library)
torch.library.register_fake("dgnn::graph_attention_backward", _new_gradients, lib=_library)
torch.library.register_autograd("dgnn::graph_attention", _differentiate, setup_context=_save, lib=_library)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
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
    att = None if att is None else att.float()
    # Drawn on the device, so that each replay of a CUDA graph drops other edges.
    seed = torch.randint(2**62, (1,), device=q.device) if dropout else None
    training = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in (q, k, v, att))
    settings = (additive, coefficient, dropout, self_loops, schedule, training)
    # A subclass, such as a fake tensor or PyG's EdgeIndex, may have no memory of its own.
    plain = type(q) is Tensor and (type(edge_index) is Tensor or isinstance(edge_index, PreparedGraph))
    run = _Eager.apply if plain and not torch.compiler.is_compiling() else torch.ops.dgnn.graph_attention
    return run(q, k, v, att, seed, edge_index, *settings)[0].to(dtype)
