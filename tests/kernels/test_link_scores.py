import pytest
import torch

from engine.kernels.link_scores import link_logits, link_loss, ranking_loss, relu_logits
from tests.kernels.helpers import assert_matches_reference

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("sides", [0, 1, 2])
@pytest.mark.parametrize(("events", "dim"), [(1, 2), (200, 100), (5000, 32), (40, 1024)])
def test_logits_and_their_gradients_match_the_reference_in_float64(events, dim, sides):
    def logits(sources, candidates, weight, bias, fused):
        score = torch.nn.Linear(dim, 1)
        del score.weight, score.bias
        score.weight, score.bias = weight, bias
        if not sides:
            return relu_logits(sources + candidates, score, fused=fused)
        return link_logits(sources, candidates, score, fused=fused)

    torch.manual_seed(0)
    shapes = [(events, dim), (max(1, sides) * events, dim), (1, dim), (1,)]
    assert_matches_reference(logits, *(torch.randn(shape, device="cuda") for shape in shapes))


@pytest.mark.parametrize("events", [1, 200, 50_000])
@pytest.mark.parametrize("confidence", [1, 200])
def test_the_loss_and_its_gradient_match_the_reference_in_float64(events, confidence):
    torch.manual_seed(0)
    weights = torch.rand(events, device="cuda")
    logits = confidence * torch.randn(2, events, device="cuda")
    logits[0, 0] = -1
    assert_matches_reference(lambda given, fused: link_loss(given, weights, fused=fused), logits)


@pytest.mark.parametrize(("events", "candidates"), [(3, 31), (200, 32), (5000, 70)])
def test_the_ranking_loss_and_its_gradient_match_the_reference_in_float64(events, candidates):
    torch.manual_seed(0)
    logits, chance = (
        5 * torch.randn(candidates, events, device="cuda"),
        torch.rand(candidates, events, device="cuda"),
    )
    given = ((chance < 0.7).float(), torch.rand(30, 1, device="cuda"), torch.rand(events, device="cuda"))
    assert_matches_reference(lambda logits, fused: ranking_loss(logits, *given, fused=fused), logits)
