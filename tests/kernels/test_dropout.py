import pytest
import torch

from engine.kernels.dropout import dropout_add, gelu_dropout
from tests.kernels.helpers import assert_matches_reference, dropout_of

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize("rate", [0, 0.4]),
    pytest.mark.parametrize("shape", [(1, 9), (7, 2, 5, 33), (60, 20, 688)], ids=str),
]


def test_after_gelu_it_matches_the_reference_in_float64(shape, rate):
    window = dropout_of(rate, shape[0]).next_window(*shape)
    torch.manual_seed(0)
    values = 3 * torch.randn(shape, device="cuda")
    assert_matches_reference(lambda values, fused: gelu_dropout(values, window, fused=fused), values)


def test_before_a_residual_it_matches_the_reference_in_float64(shape, rate):
    window = dropout_of(rate, shape[0]).next_window(*shape)
    both = torch.randn(*shape, 2, device="cuda").unbind(-1)
    assert_matches_reference(lambda a, b, fused: dropout_add(a, b, window, fused=fused), *both)
