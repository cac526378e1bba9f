import pytest
import torch
from torch.func import functional_call

from engine.nn.mixer import MixerBlock
from tests.kernels.helpers import assert_matches_reference, dropout_of

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("shape", "rate"),
    [((3, 3, 7), 0), ((5, 2, 7, 33), 0.4), ((600, 20, 172), 0.4), ((4, 32, 9), 0.1)],
    ids=str,
)
def test_a_mixer_block_matches_the_reference_in_float64(shape, rate):
    torch.manual_seed(0)
    blocks = {fused: MixerBlock(*shape[-2:], fused=fused).cuda() for fused in (True, False)}
    named = {
        name: weight + 0.1 * torch.randn_like(weight) for name, weight in blocks[True].named_parameters()
    }

    def mixed(tokens, *rest):
        *weights, fused = rest
        own = dict(zip(named, weights, strict=True))
        return functional_call(blocks[fused], own, (tokens, dropout_of(rate, shape[0])))

    assert_matches_reference(mixed, torch.randn(shape, device="cuda"), *named.values())
