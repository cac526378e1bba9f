"""Second derivatives and torch's transforms of the attention layers, against PyG's in float64."""

from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.func import functional_call, grad, jacrev, jvp, vmap

from engine import prepare_graph
from tests.kernels.helpers import assert_near
from tests.nn.test_attention_layers import LAYERS, WITH_HEADS, inputs, layers
from tests.support import DEVICES


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def gradient_penalty(layer, x, edges):
    (d_x,) = torch.autograd.grad(layer(x, edges).sin().sum(), x, create_graph=True)
    return flat(torch.autograd.grad(d_x.square().sum(), [x, *layer.parameters()]))


def penalty_under_a_constant_gradient(layer, x, edges):
    (d_x,) = torch.autograd.grad(layer(x, edges).sum(), x, create_graph=True)
    d_x.square().sum().backward()
    return x.grad


def meta_learning(layer, x, edges):
    weights, x = dict(layer.named_parameters()), x.detach()
    slopes = torch.autograd.grad(layer(x, edges).square().mean(), list(weights.values()), create_graph=True)
    adapted = {name: weights[name] - 0.5 * slope for name, slope in zip(weights, slopes, strict=True)}
    loss = functional_call(layer, adapted, (x.flip(0), edges)).sin().sum()
    return flat(torch.autograd.grad(loss, list(weights.values())))


def gradients_by_sample(layer, x, edges):
    def loss(weights, x, edges):
        return functional_call(layer, weights, (x, edges)).sin().sum()

    samples = torch.stack([x, x.flip(0)])
    return flat(vmap(grad(loss), (None, 0, None))(dict(layer.named_parameters()), samples, edges).values())


def mapped(layer, x, edges):
    return vmap(lambda x: layer(x, edges))(torch.stack([x, -x]))


def jacobian(layer, x, edges):
    return jacrev(lambda x: layer(x, edges)[:2])(x)


def vectorised_jacobian(layer, x, edges):
    return torch.autograd.functional.jacobian(lambda x: layer(x, edges)[:2], x, vectorize=True)


def tangent(layer, x, edges):
    return jvp(lambda x: layer(x, edges), (x,), (x.cos(),))[1]


def dual_number(layer, x, edges):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(layer(forward_ad.make_dual(x, x.cos()), edges)).tangent


SECOND = [gradient_penalty, penalty_under_a_constant_gradient, meta_learning]
TRANSFORMS = [gradients_by_sample, mapped, jacobian, vectorised_jacobian, tangent, dual_number]


def check(use, name, device, wrap_layer=lambda layer: layer, wrap_edges=lambda edges: edges):
    ours, peer = layers(name, device)
    x, edges = inputs(device)[0].values()
    found = use(wrap_layer(ours), x, wrap_edges(edges))
    assert_near(found.cpu().double(), use(peer, *inputs(dtype=torch.float64)[0].values()), 1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("use", SECOND + TRANSFORMS)
def test_derivatives_are_pygs(use, name, device):
    check(use, name, device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", WITH_HEADS)
@pytest.mark.parametrize("use", [gradient_penalty, jacobian])
def test_with_edge_features(use, name, device):
    def run(layer, *where):
        x, edges, features = inputs(*where, edge_shape=(2,))[0].values()
        layer.forward = partial(layer.forward, edge_attr=features)
        return use(layer, x, edges).cpu().double()

    ours, peer = layers(name, device, edge_dim=2)
    assert_near(run(ours, device), run(peer, "cpu", torch.float64), 1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("use", [gradient_penalty, gradients_by_sample])
def test_on_a_prepared_graph(use, device):
    check(use, "GATConv", device, wrap_edges=prepare_graph)


@pytest.mark.parametrize("device", DEVICES)
def test_through_the_registered_operator(device):
    def traced(layer):
        return torch.compile(layer, backend="eager", fullgraph=True)

    check(gradient_penalty, "GATv2Conv", device, traced)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dropout", [0.4, 1.0])
@pytest.mark.parametrize("name", ["TransformerConv", "GATConv"])
def test_a_graph_of_the_backward_pass_drops_what_forward_dropped(name, dropout, device):
    layer = layers(name, device, dropout=dropout)[0].train()
    x, edges = inputs(device)[0].values()
    loss, leaves = layer(x, edges).sin().sum(), [x, *layer.parameters()]
    by_kernels = torch.autograd.grad(loss, leaves, retain_graph=True)
    assert_near(flat(torch.autograd.grad(loss, leaves, create_graph=True)), flat(by_kernels), 1e-4)
