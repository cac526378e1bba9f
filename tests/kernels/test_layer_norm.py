import pytest
import torch

from engine.kernels.layer_norm import layer_norm, relu_norm
from tests.kernels.helpers import assert_matches_reference

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("operator", [layer_norm, relu_norm])
@pytest.mark.parametrize(("rows", "dim"), [(1, 5), (600, 100), (5000, 33), (40, 1024)])
def test_outputs_and_gradients_match_the_reference_in_float64(operator, rows, dim):
    def normed(inputs, weight, bias, fused):
        norm = torch.nn.LayerNorm(dim, elementwise_affine=False)
        del norm.weight, norm.bias
        norm.weight, norm.bias = weight, bias
        return operator(inputs[None], norm, fused=fused)

    torch.manual_seed(0)
    inputs, (weight, bias) = torch.randn(rows, dim, device="cuda"), torch.randn(2, dim, device="cuda")
    inputs[0, :3] = torch.tensor([1.0, 2.0, 4.0])
    assert_matches_reference(normed, inputs, weight, bias)


def test_nan_is_not_hidden():
    inputs = torch.full((2, 8), torch.nan, device="cuda")
    assert relu_norm(inputs, torch.nn.LayerNorm(8, device="cuda"), fused=True).isnan().all()
