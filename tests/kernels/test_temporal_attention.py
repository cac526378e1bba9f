import numpy as np
import pytest
import torch
import torch.nn.functional as F

from engine.kernels.attention_layer import Weights, attend_and_mix
from engine.kernels.take_rows import Slots, take_rows
from engine.kernels.temporal_attention import Neighbourhood, temporal_attention
from engine.nn.temporal_attention import NeighbourAttention
from tests.kernels.helpers import assert_matches_reference, assert_near, poison
from tests.support import DEVICES

on_each_device = pytest.mark.parametrize("device", DEVICES)


def slots_of(row, rows, device):
    flat = row.flatten().numpy()
    order = np.argsort(np.where(flat < 0, rows, flat), kind="stable")
    offsets = np.append(0, np.bincount(flat[flat >= 0], minlength=rows).cumsum())
    return Slots(*(torch.as_tensor(part).to(device, torch.int32) for part in (row, order, offsets)))


def case(
    device, roots=70, rows=40, dim=100, features=172, heads=2, neighbours=10, dropout=0.1, hub=0.0, code=None
):
    code = code or dim
    random = torch.Generator().manual_seed(roots + dim)
    shape = (roots, neighbours)
    present = torch.arange(neighbours) < torch.randint(2 * neighbours, (roots, 1), generator=random)
    present[0] = False
    row = torch.randint(rows - 1, shape, generator=random)  # nothing holds the last row
    row[torch.rand(shape, generator=random) < hub] = 3
    around = Neighbourhood(
        features=torch.randn(50, features, generator=random).to(device),
        frequencies=torch.logspace(0, -9, code).to(device),
        slots=slots_of(row.where(present, -1), rows, device),
        feature=torch.randint(50, shape, generator=random).where(present, -1).to(device, torch.int32),
        age=(10 ** (9 * torch.rand(shape, generator=random))).to(device),
        dropout_mask=torch.randint(-(2**31), 2**31, (roots, heads), generator=random).to(device, torch.int32),
        dropout=dropout,
    )
    queries, d_out = torch.randn(2, heads, roots, dim + features + code, generator=random).to(device)
    return queries, torch.randn(rows, dim, generator=random).to(device), around, d_out


def outputs(queries, nodes, around, d_out, scale=0.1, *, fused):
    if not fused:
        queries, nodes, d_out = queries.double(), nodes.double(), d_out.double()
        around = around._replace(features=around.features.double())
    queries, nodes = queries.detach().requires_grad_(), nodes.detach().requires_grad_()
    poison(queries.device)
    out = temporal_attention(queries, nodes, around, scale, fused=fused)
    return out, *torch.autograd.grad(out, (queries, nodes), d_out)


@on_each_device
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"features": 0, "dropout": 0.0},
        {"dim": 7, "features": 1, "heads": 1, "neighbours": 1},
        {"dim": 2, "features": 0, "heads": 1, "neighbours": 31},
        {"dim": 33, "features": 700, "heads": 3, "neighbours": 32},
        {"dim": 256, "features": 3, "heads": 8, "neighbours": 5},
        {"dim": 172, "code": 100, "neighbours": 20},
        {"dim": 1, "code": 100, "features": 0, "neighbours": 20},
        {"roots": 900, "hub": 0.8},
    ],
    ids=str,
)
def test_outputs_and_gradients_match_the_reference_in_float64(device, shape):
    inputs = case(device, **shape)
    fused = outputs(*inputs, fused=True)
    for got, expected, again in zip(
        fused, outputs(*inputs, fused=False), outputs(*inputs, fused=True), strict=True
    ):
        assert_near(got, expected)
        assert torch.equal(got, again)
    out, _, d_nodes = fused
    assert not out[:, 0].any() and not d_nodes[-1].any()


@on_each_device
def test_huge_scores_do_not_overflow(device):
    inputs = case(device)
    out, *gradients = outputs(*inputs, scale=1e3, fused=True)
    assert_near(out, outputs(*inputs, scale=1e3, fused=False)[0], 1e-3)
    assert all(gradient.isfinite().all() for gradient in gradients)


@on_each_device
def test_strided_queries_and_expanded_gradients(device):
    queries, nodes, around, d_out = case(device)
    inputs = (
        queries.transpose(0, 1).contiguous().transpose(0, 1),
        nodes,
        around,
        d_out[:1, :1].expand_as(d_out),
    )
    for got, expected in zip(outputs(*inputs, fused=True), outputs(*inputs, fused=False), strict=True):
        assert_near(got, expected)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "shape",
    [{}, {"dim": 7, "features": 1, "heads": 1}, {"dim": 72, "features": 0, "heads": 18}, {"roots": 6000}],
    ids=str,
)
def test_the_whole_layer_in_one_step_matches_its_parts_in_float64(shape):
    _, nodes, around, _ = case("cuda", **shape)
    (roots, heads), dim = around.dropout_mask.shape, nodes.shape[1]
    torch.manual_seed(0)
    layer = NeighbourAttention(dim, 2 * dim + around.features.shape[1], heads, fused=False).cuda()

    def mix(roots, nodes, *weights_and_fused):
        *given, fused = weights_and_fused
        weights = Weights(*given)
        if fused:
            return attend_and_mix(roots, nodes, around, weights)
        queries = F.linear(roots, weights.query, weights.query_bias).unflatten(1, (heads, -1))
        key, value = (weight.unflatten(0, (heads, -1)) for weight in (weights.key, weights.value))
        exact = around._replace(features=around.features.double())
        asked = torch.einsum("rhd,hdw->hrw", queries, key)
        summed = temporal_attention(asked, nodes, exact, (dim // heads) ** -0.5, fused=False)
        attended = torch.einsum("hrw,hdw->rhd", summed, value).flatten(1)
        return F.linear(torch.cat([attended, roots], dim=1), weights.output, weights.output_bias)

    weights = (*layer.parameters(), *torch.nn.Linear(2 * dim, dim).cuda().parameters())
    assert_matches_reference(mix, torch.randn(roots, dim, device="cuda"), nodes, *weights)


def test_roots_may_share_queries_on_the_cpu():
    queries, nodes, around, _ = case("cpu")
    asked = torch.randint(8, (70,), generator=torch.Generator().manual_seed(0))  # nobody asks the ninth

    def attend(queries, nodes, fused):
        if fused:
            return temporal_attention(queries, nodes, around, 0.1, slots_of(asked, 9, "cpu"), fused=True)
        exact = around._replace(features=around.features.double())
        return temporal_attention(queries[:, asked], nodes, exact, 0.1, fused=False)

    assert_matches_reference(attend, queries[:, :9], nodes)


@on_each_device
@pytest.mark.parametrize("width", [1, 100, 257])
def test_taken_rows_sum_their_gradients(device, width):
    torch.manual_seed(0)
    row = (torch.rand(1000) ** 4 * 60).int()
    table = torch.randn(64, width, device=device, requires_grad=True)
    d_out = torch.randn(1000, width, device=device)
    poison(device)
    out = take_rows(table, slots_of(row, 64, device), fused=True)
    assert torch.equal(out, table[row])
    expected = torch.zeros_like(table).double().index_add(0, row.to(device), d_out.double())
    assert_near(torch.autograd.grad(out, table, d_out)[0], expected)
