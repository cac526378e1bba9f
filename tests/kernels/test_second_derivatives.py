"""Second derivatives of the operators that a user's own model can call are right, or refused."""

import pytest
import torch

import engine
from engine.kernels.linear import product_by_head
from engine.models.tgn import TGN
from tests.support import DEVICES
from tests.training.helpers import SMALL, random_graph


def with_slope(out, given):
    """Adds a term that is made of a gradient, so that training needs a second derivative."""
    if not out.requires_grad:
        return out
    return out + torch.autograd.grad(out.sin().sum(), given, create_graph=True)[0].square().mean()


class SlopeOfUpdate(TGN):
    def update(self, rows):
        return with_slope(super().update(rows), next(self.cell.parameters()))


class SlopeOfEmbedding(TGN):
    def embed(self, roots):
        return with_slope(super().embed(roots), roots.nodes)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", [SlopeOfUpdate, SlopeOfEmbedding])
def test_the_kernels_refuse_and_the_reference_trains(model, device):
    options = {**SMALL, "model": model, "steps": 2, "device": device, "strategy": "serial", "replay": "off"}
    with pytest.raises(engine.DgnnError, match=r"no second derivatives.*--kernels reference"):
        engine.train(random_graph(200), **options)
    losses = engine.train(random_graph(200), kernels="reference", **options).losses
    assert len(losses) == 2 and torch.tensor(losses).isfinite().all()


def test_the_references_product_by_head_has_second_derivatives():
    operands = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((2, 3, 4), (2, 4, 2))
    ]
    assert torch.autograd.gradgradcheck(lambda *given: product_by_head(*given, fused=False), operands)
