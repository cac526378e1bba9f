import pytest
import torch

from engine.kernels.adam import MOST_WEIGHTS
from engine.training.adam import Adam
from tests.kernels.helpers import assert_near
from tests.support import DEVICES


@pytest.mark.parametrize("device", DEVICES)
def test_steps_match_torchs_adam_in_float64(device):
    torch.manual_seed(0)
    sizes = [1, 1024, 1025, 5000, *range(2, MOST_WEIGHTS + 2)]
    weights = [torch.zeros(size, device=device) for size in sizes]
    exact = [weight.double() for weight in weights]
    ours, torchs = Adam(weights, [0.01] * len(weights), fused=True), torch.optim.Adam(exact, 0.01)
    for _ in range(5):
        gradients = [torch.randn_like(weight) + 1 for weight in weights]
        for weight, gradient in zip(exact, gradients, strict=True):
            weight.grad = gradient.double()
        ours.step(gradients)
        torchs.step()
    assert_near(torch.cat(weights), torch.cat(exact))
    assert {float(steps) for steps in ours.state()["steps"]} == {5}
