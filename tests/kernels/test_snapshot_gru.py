import copy
from types import SimpleNamespace

import pytest
import torch

from engine.config import RunConfig
from engine.kernels import snapshot_gru
from engine.models.tgcn import TGCN
from tests.kernels.helpers import assert_near, poison


def results(model, features, nodes):
    poison("cuda")
    out = model([SimpleNamespace(features=x) for x in features], nodes)
    d_out = torch.arange(out.numel()).cos().view(out.shape).to(out)
    return out.detach(), *torch.autograd.grad(out, list(model.parameters()), d_out, materialize_grads=True)


@pytest.mark.gpu
@pytest.mark.parametrize("asked", [None, 37])
@pytest.mark.parametrize(
    ("snapshots", "nodes", "width", "dim"),
    [(8, 300, 32, 32), (1, 5, 1, 4), (3, 41, 101, 100), (2, 60, 256, 128), (4, 700, 3, 12), (2, 1100, 2, 4)],
)
def test_it_matches_the_plain_loop_and_repeats(snapshots, nodes, width, dim, asked):
    torch.manual_seed(0)
    model = TGCN(RunConfig(model="tgcn", dim=dim), width).cuda()
    plain = copy.deepcopy(model).double()
    features = torch.randn(snapshots, nodes, width, device="cuda")
    rows = asked and torch.randint(nodes, (asked,), device="cuda", dtype=torch.int32)
    assert snapshot_gru.suits(features[0], dim) and not snapshot_gru.suits(features[0].double(), dim)
    got, again = (results(model, features, rows) for _ in range(2))
    for first, second, wanted in zip(got, again, results(plain, features.double(), rows), strict=True):
        assert_near(first, wanted)
        assert torch.equal(first, second)
    with torch.no_grad():
        assert torch.equal(model([SimpleNamespace(features=x) for x in features], rows), got[0])
