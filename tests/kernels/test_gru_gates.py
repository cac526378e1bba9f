import pytest
import torch

from engine.nn.memory_cell import MemoryGRU
from tests.kernels.helpers import assert_near, poison
from tests.support import DEVICES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("dim", "spread"), [(100, 1), (7, 1), (33, 300)])
def test_the_cell_is_torchs_gru_for_rows_with_an_event(device, fused, dim, spread):
    torch.manual_seed(0)
    cell = MemoryGRU(3 * dim, dim, fused=fused).to(device)
    inputs, d_out = spread * torch.randn(75, 3 * dim, device=device), torch.randn(75, dim, device=device)
    event = torch.randint(-1, 3, (75,), device=device, dtype=torch.int32)
    poison(device)
    out = cell.update(inputs, event)
    gradients = torch.autograd.grad(out, list(cell.parameters()), d_out)

    cell, inputs = cell.double(), inputs.double()
    expected = torch.where(event[:, None] >= 0, cell(inputs, inputs[:, :dim]), inputs[:, :dim])
    assert_near(out, expected)
    for got, wanted in zip(
        gradients, torch.autograd.grad(expected, list(cell.parameters()), d_out), strict=True
    ):
        assert_near(got, wanted, 1e-5 * spread)
