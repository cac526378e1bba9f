import pytest
import torch

from engine.kernels.link_scores import link_logits, link_loss
from tests.kernels.helpers import assert_matches_reference

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("events", "dim"), [(1, 2), (200, 100), (5000, 32), (40, 1024)])
def test_logits_and_their_gradients_match_the_reference_in_float64(events, dim):
    def logits(sources, candidates, weight, bias, fused):
        score = torch.nn.Linear(dim, 1)
        del score.weight, score.bias
        score.weight, score.bias = weight, bias
        return link_logits(sources, candidates, score, fused=fused)

    torch.manual_seed(0)
    shapes = [(events, dim), (2 * events, dim), (1, dim), (1,)]
    assert_matches_reference(logits, *(torch.randn(shape, device="cuda") for shape in shapes))


@pytest.mark.parametrize("events", [1, 200, 50_000])
@pytest.mark.parametrize("confidence", [1, 200])
def test_the_loss_and_its_gradient_match_the_reference_in_float64(events, confidence):
    torch.manual_seed(0)
    weights = torch.rand(events, device="cuda")
    logits = confidence * torch.randn(2, events, device="cuda")
    logits[0, 0] = -1
    assert_matches_reference(lambda given, fused: link_loss(given, weights, fused=fused), logits)
