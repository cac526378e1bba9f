import pytest
import torch

from engine.kernels.walk_products import walk_products
from engine.plan.walks import LENGTHS, WIDTH
from tests.kernels.helpers import assert_near, poison
from tests.support import DEVICES

pytestmark = pytest.mark.parametrize("device", DEVICES)


def test_they_are_the_logarithms_of_both_nodes_gram_matrix(device):
    torch.manual_seed(0)
    walks = torch.randn(11, LENGTHS, WIDTH, device=device)
    left, right = (
        torch.randint(low, 11, (5, count), device=device).int() for low, count in [(-1, 7), (0, 2)]
    )
    left[0, 0], padded = -1, torch.cat([walks, 0 * walks[:1]]).double()
    both = torch.cat(torch.broadcast_tensors(padded[left][:, :, None], padded[right][:, None]), dim=3)
    poison(device)
    assert_near(walk_products(walks, left, right, fused=True), (both @ both.mT).flatten(3).relu().log1p())


def test_two_hubs_give_finite_numbers(device):
    walks, row = 1e25 * torch.randn(2, LENGTHS, WIDTH, device=device), torch.zeros(1, 1, device=device).int()
    assert walk_products(walks, row, row + 1, fused=True).isfinite().all()
