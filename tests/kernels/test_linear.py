import pytest
import torch

from engine.kernels import weight_gradients
from engine.kernels.linear import _Linears, linears, product_by_head
from engine.kernels.weight_gradients import gradients_of
from tests.kernels.helpers import assert_matches_reference, assert_near, poison
from tests.support import DEVICES


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [1, 700])
def test_layers_that_share_a_launch_and_their_input(rows):
    def two(x, first, bias, second, fused):
        return linears((x, first, bias), (x[:, :9], second, None), fused=fused)

    torch.manual_seed(0)
    shapes = [(rows, 47), (30, 47), (30,), (5, 9)]
    assert_matches_reference(two, *(torch.randn(shape, device="cuda") for shape in shapes))


@pytest.mark.parametrize("device", DEVICES)
def test_a_wrong_width_is_refused_and_not_read_out_of_bounds(device):
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        linears((torch.randn(4, 5, device=device), torch.randn(3, 6, device=device), None), fused=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("heads", "dim"), [(1, 7), (2, 100), (8, 24)])
def test_products_into_the_heads_and_out_of_them(device, heads, dim):
    def there_and_back(queries, keys, values, fused):
        by_head = (heads, -1)
        queries = queries.unflatten(1, by_head).transpose(0, 1)
        wide = product_by_head(queries, keys.unflatten(0, by_head), fused=fused)
        return product_by_head(wide, values.unflatten(0, by_head).mT, fused=fused)

    torch.manual_seed(0)
    shapes = [(450, dim), (dim, 61), (dim, 61)]
    assert_matches_reference(there_and_back, *(torch.randn(shape, device=device) for shape in shapes))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layers", [2, 19])
def test_postponed_gradients_are_autograds_however_a_weight_is_used(device, layers):
    torch.manual_seed(0)
    weights = [(0.3 * torch.randn(12, 12, device=device)).requires_grad_() for _ in range(layers + 4)]
    (*chain, shared, hooked, viewed, _unused), bias = (
        weights,
        torch.randn(12, device=device, requires_grad=True),
    )
    hooked.register_hook(lambda gradient: 3 * gradient)
    rows = torch.randn(300, 12, device=device)

    def loss(fused):
        x = rows
        for weight in (shared, *chain, hooked, viewed.T, shared):
            x = x + linears((x, weight, bias), fused=fused)[0].tanh()
        return (x @ shared).square().mean()

    expected = torch.autograd.grad(loss(False), [*weights, bias], materialize_grads=True)
    poison(device)
    with torch.autograd.set_multithreading_enabled(False):  # as in a lane
        for got, right in zip(gradients_of(loss(True), [*weights, bias]), expected, strict=True):
            assert_near(got, right, 1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_a_backward_pass_inside_another_adds_nothing_to_the_weights_gradients(device, monkeypatch):
    launched, multiply = [], weight_gradients.multiply
    monkeypatch.setattr(
        weight_gradients, "multiply", lambda each: (launched.append(len(each)), multiply(each))
    )
    torch.manual_seed(0)
    weight, rows = torch.randn(6, 6, device=device, requires_grad=True), torch.randn(9, 6, device=device)

    def loss(layer):
        point = rows.clone().requires_grad_()
        inner, outer = layer(point, weight, None), layer(rows, weight, None)
        outer.register_hook(lambda gradient: gradient + torch.autograd.grad(inner, point, gradient)[0])
        return outer.square().mean()

    (expected,) = torch.autograd.grad(loss(torch.nn.functional.linear), weight)
    with torch.autograd.set_multithreading_enabled(False):
        (got,) = gradients_of(loss(lambda *parts: _Linears.apply(*parts)[0]), [weight])
    assert_near(got, expected, 1e-4)
    assert launched == [2, 0, 1], "the inner pass's products at once, and only the outer one's postponed"
