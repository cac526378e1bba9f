"""Checks for the tests of kernels."""

import torch

from engine.nn.dropout import Dropout, draw_masks


def dropout_of(rate, roots):
    keys = torch.randint(2**30, (roots,), generator=torch.Generator().manual_seed(0), dtype=torch.int32)
    return Dropout(draw_masks(rate, "cuda") if rate else None, keys.cuda())


def assert_near(got, expected, tolerance=1e-5):
    assert got.shape == expected.shape
    assert (got - expected).norm() <= tolerance * expected.norm() + 1e-12  # false for NaN


def poison(device):
    """Leave NaN in the allocator's free blocks, so that an element which no kernel writes shows."""
    blocks = [torch.full((size,), torch.nan, device=device) for size in [2**12, 2**17, 2**21] * 4]
    blocks.clear()


def assert_matches_reference(operator, *tensors):
    """`operator(*tensors, fused)` gives one tensor or more. They and their gradients must repeat."""

    def results(fused):
        leaves = [(tensor if fused else tensor.double()).detach().requires_grad_() for tensor in tensors]
        poison(tensors[0].device)
        outs = operator(*leaves, fused)
        outs = [outs] if isinstance(outs, torch.Tensor) else outs
        random = torch.Generator().manual_seed(1)
        d_outs = [torch.randn(out.shape, generator=random).to(out) for out in outs]
        return *outs, *torch.autograd.grad(outs, leaves, d_outs)

    for got, expected, again in zip(results(True), results(False), results(True), strict=True):
        assert_near(got, expected)
        assert torch.equal(got, again)
