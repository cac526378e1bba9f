import pytest
import torch

from engine.kernels.precision import rounding_to
from engine.kernels.self_attention import self_attention
from tests.kernels.helpers import assert_matches_reference, assert_near, dropout_of

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("rate", [0, 0.1])
@pytest.mark.parametrize(
    ("tokens", "heads", "width"), [(64, 2, 100), (6, 2, 100), (36, 4, 50), (63, 8, 25), (64, 1, 200)]
)
def test_outputs_and_gradients_match_the_reference_in_float64(tokens, heads, width, rate):
    window = dropout_of(rate, 9).next_window(9, heads, tokens, tokens)
    projected = torch.randn(9, tokens, 3, heads, width, device="cuda")
    assert_matches_reference(
        lambda projected, fused: self_attention(projected, window, fused=fused), projected
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("tf32", 2e-3), ("bf16", 2e-2)])
def test_lower_precisions_are_near(precision, tolerance):
    projected, window = torch.randn(9, 38, 3, 2, 100, device="cuda"), dropout_of(0, 9).next_window(9)
    with rounding_to(precision):
        got = self_attention(projected, window, fused=True)
    assert_near(got, self_attention(projected.double(), window, fused=False), tolerance)
