"""PyG's tools on a model with our layers: they give PyG's result, or say why they cannot."""

import pytest
import torch
import torch_geometric.nn
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer, GraphMaskExplainer
from torch_geometric.nn import GCNConv, HeteroConv, to_hetero, to_hetero_with_bases
from torch_geometric.utils import get_embeddings, get_num_hops

import engine.nn
from engine.errors import InputError
from tests.nn.test_attention_layers import LAYERS, WITH_HEADS, inputs, layers
from tests.support import DEVICES

EDGE_TYPES = [("a", "to", "b"), ("b", "to", "a")]


class Mixed(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.rest = GCNConv(6, 6), torch.nn.ModuleList([layer])

    def forward(self, x, edge_index):
        return self.rest[0](self.first(x, edge_index).tanh(), edge_index)


def explain(model, algorithm, **masks):
    x, edges = inputs()[0].values()
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    torch.manual_seed(0)
    return Explainer(model, algorithm, "model", config, **masks)(x.detach(), edges, index=4)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("convert", [to_hetero, lambda *given: to_hetero_with_bases(*given, num_bases=2)])
def test_to_hetero_is_refused(convert, name):
    with pytest.raises(InputError, match=f"to_hetero.*MessagePassing.*{name}.*HeteroConv"):
        convert(Mixed(layers(name)[0]), (["a", "b"], EDGE_TYPES))


def test_hetero_conv_gives_pygs_output():
    x, edges = inputs()[0].values()
    outs = []
    for module in (engine.nn, torch_geometric.nn):
        torch.manual_seed(0)
        model = HeteroConv({kind: module.GATConv(6, 4, add_self_loops=False) for kind in EDGE_TYPES})
        outs.append(model({"a": x, "b": -x}, dict(zip(EDGE_TYPES, (edges, edges.flip(0)), strict=True))))
    torch.testing.assert_close(*outs)


@pytest.mark.parametrize(
    "algorithm",
    [GNNExplainer(epochs=2), AttentionExplainer(), GraphMaskExplainer(2, epochs=1, log=False)],
    ids=str,
)
def test_an_explainer_of_edges_is_refused(algorithm):
    with pytest.raises(InputError, match=r"explainer of edges.*GATConv.*state_dict"):
        explain(Mixed(layers("GATConv")[0]), algorithm, edge_mask_type="object")


def test_an_explainer_of_features_gives_pygs_mask():
    ours, peer = (
        explain(Mixed(layer.float()), GNNExplainer(epochs=3), node_mask_type="attributes").node_mask
        for layer in layers("GATConv")
    )
    torch.testing.assert_close(ours, peer, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("tool", [get_num_hops, lambda model: get_embeddings(model, **inputs()[0])])
def test_tools_that_would_skip_a_layer_are_refused(tool):
    with pytest.raises(InputError, match=r"PyG's get_\w+ works on MessagePassing"):
        tool(Mixed(layers("GATConv")[0]))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("given", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("name", "options"), [*((n, {}) for n in LAYERS), *((n, {"bias": False}) for n in WITH_HEADS)], ids=str
)
def test_autocast_gives_pygs_dtype(name, options, given, device):
    ours, peer = layers(name, device, **options)
    arguments, peer = inputs(device, given)[0], peer.to(device, torch.float32)
    with torch.autocast(device, torch.bfloat16):
        found, expected = ours(**arguments), peer(**arguments)
    assert found.dtype == expected.dtype
    tolerance = 1e-5 if (name, given) == ("AGNNConv", torch.float32) else 3e-2
    assert (found - expected).norm() <= tolerance * expected.norm()
