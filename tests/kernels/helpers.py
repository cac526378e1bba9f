"""Checks for the tests of kernels."""

import torch


def assert_near(got, expected, tolerance=1e-5):
    assert got.shape == expected.shape
    assert (got - expected).norm() <= tolerance * expected.norm() + 1e-12  # false for NaN


def poison(device):
    """Leave NaN in the allocator's free blocks, so that an element which no kernel writes shows."""
    blocks = [torch.full((size,), torch.nan, device=device) for size in [2**12, 2**17, 2**21] * 4]
    blocks.clear()
