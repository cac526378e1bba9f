"""The two terms of GAT's score, from the values that both ends of an edge share."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from engine.kernels import cuda
from engine.kernels.derivatives import differentiate_reference, is_transformed, needs_reference

_THREADS, _WARP, _NODES_A_BLOCK = 128, 32, 32


def dot_by_head(x: Tensor, vectors: Any) -> Tensor:
    """[rows, heads, width] and [count, heads, width] give [rows, count · heads, 1].

    One product with a block-diagonal matrix reads x once; a multiply and a sum would copy it for each vector.
    """
    blocks = torch.diag_embed(vectors.transpose(1, 2), dim1=1, dim2=2)  # [count, heads, heads, width]
    return functional.linear(x.flatten(1), blocks.flatten(2).flatten(0, 1)).unsqueeze(2)


def gat_terms(values: Tensor, for_target: Tensor, for_source: Tensor, *, fused: bool) -> tuple[Tensor, ...]:
    """Each node's term as a target and as a source, [nodes, heads, 1]. The vectors are [1, heads, width]."""
    tensors = (values, for_target, for_source)
    # The kernels spare an eager step a dozen launches. The compiler fuses the reference by itself.
    eager = not torch.compiler.is_compiling() and type(values) is Tensor and not is_transformed()
    if fused and eager and all(x.is_cuda and x.dtype == torch.float32 and x.is_contiguous() for x in tensors):
        return _Terms.apply(*tensors)
    return _reference(*tensors)


def _reference(values: Tensor, *vectors: Tensor) -> tuple[Tensor, ...]:
    return dot_by_head(values, torch.cat(vectors)).chunk(2, dim=1)


class _Terms(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, *vectors: Tensor) -> tuple[Tensor, ...]:
        nodes, heads, _ = shape = values.shape
        terms = (values.new_empty(nodes, heads, 1), values.new_empty(nodes, heads, 1))
        blocks = cuda.blocks_for(nodes * heads, _THREADS // _WARP)
        kernels = cuda.module("gat_terms", values.device)
        kernels.launch("gat_terms_forward", blocks, _THREADS, *terms, values, *vectors, *shape)
        ctx.save_for_backward(values, *vectors)
        return terms

    @staticmethod
    def backward(ctx: Any, *d_terms: Tensor) -> tuple[Tensor | None, ...]:
        values, *vectors = ctx.saved_tensors
        if any(map(needs_reference, d_terms)):
            return differentiate_reference(_reference, (values, *vectors), d_terms)
        nodes, heads, width = values.shape
        blocks = cuda.blocks_for(nodes, _NODES_A_BLOCK)
        d_values, d_vectors = torch.empty_like(values), values.new_empty(2, blocks, heads, width)
        inputs = (*(d.contiguous() for d in d_terms), values, *vectors, nodes, heads, width, _NODES_A_BLOCK)
        kernels = cuda.module("gat_terms", values.device)
        kernels.launch("gat_terms_backward", blocks, _THREADS, d_values, d_vectors, *inputs)
        return d_values, *d_vectors.sum(1, keepdim=True)
