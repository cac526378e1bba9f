"""What TPNet knows of two nodes: log(1 + ReLU(G)), where G is the Gram matrix of both nodes' walks."""

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.plan.walks import LENGTHS, WIDTH

PRODUCTS = (2 * LENGTHS) ** 2
CONSTANTS = {"LENGTHS": LENGTHS, "WALK_WIDTH": WIDTH}
_THREADS, _WARP = 128, 32


def walk_products(walks: Tensor, left: Tensor, right: Tensor, *, fused: bool) -> Tensor:
    """Of each of a pair's m left rows with each of its n right ones: [pairs, m, n, PRODUCTS].

    A negative left row stands for walks of 0.
    """
    if fused and walks.is_cuda:
        out = walks.new_empty(*left.shape, right.shape[1], PRODUCTS)
        count, rows = out.numel() // PRODUCTS, (left.contiguous(), right.contiguous())
        cuda.module("walk_products", walks.device, **CONSTANTS).launch(
            "walk_products",
            cuda.blocks_for(count, _THREADS // _WARP),
            _THREADS,
            out,
            walks,
            *rows,
            count,
            *out.shape[1:3],
        )
        return out
    # G is put together from blocks, so that no two nodes' walks are copied side by side.
    left, right = walks[left].masked_fill_(left[..., None, None] < 0, 0), walks[right]
    across = torch.einsum("pmaw,pnbw->pmnab", left, right)
    lefts, rights = (
        (left @ left.mT)[:, :, None].expand_as(across),
        (right @ right.mT)[:, None].expand_as(across),
    )
    gram = torch.cat([torch.cat([lefts, across], dim=4), torch.cat([across.mT, rights], dim=4)], dim=3)
    return gram.flatten(3).nan_to_num_().relu_().log1p_()  # two hubs' may overflow
