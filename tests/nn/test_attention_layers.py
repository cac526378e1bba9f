"""The attention layers against PyG's, which run in float64 on the CPU."""

import copy
import subprocess
import sys
from contextlib import nullcontext

import pytest
import torch
import torch_geometric.nn

import engine.nn
from engine.errors import InputError
from tests.support import DEVICES

NODES, EDGES = 30, 150
SIZES = {"in_channels": 6, "out_channels": 5, "heads": 3}
PAIR = {"in_channels": (6, 4)}
WITH_HEADS = ["TransformerConv", "GATConv", "GATv2Conv"]
ADDITIVE = ["GATConv", "GATv2Conv"]
LAYERS = [*WITH_HEADS, "AGNNConv"]

# Each case is a layer, its options, and what `inputs` should make.
FUSED = [
    *((name, {}, {}) for name in LAYERS),
    *((name, {"concat": False, "bias": False, "aggr": "add"}, {}) for name in WITH_HEADS),
    *((name, {"dropout": 0.5}, {}) for name in WITH_HEADS),
    *((name, PAIR, {"targets": (count, 4)}) for name in WITH_HEADS for count in (20, 45)),
    *((name, {"add_self_loops": False, "negative_slope": 0.05}, {}) for name in ADDITIVE),
    *((name, {**PAIR, "residual": True, "concat": False}, {"targets": (20, 4)}) for name in ADDITIVE),
    *((name, {"edge_dim": 2}, {}) for name in ADDITIVE),
    ("TransformerConv", {"beta": True}, {}),
    ("TransformerConv", {"beta": True, "concat": False}, {}),
    ("TransformerConv", {"beta": True, "root_weight": False}, {}),
    ("GATConv", {"residual": True}, {"targets": (20, 6)}),
    ("GATConv", {"in_channels": (6, 6)}, {}),
    ("GATConv", PAIR, {"targets": (20, None)}),
    ("GATv2Conv", {"share_weights": True}, {}),
    ("GATv2Conv", {"share_weights": True}, {"targets": (20, 6)}),
    ("AGNNConv", {"requires_grad": False, "add_self_loops": False}, {}),
    *((name, {"edge_dim": 2}, {"edge_shape": (2,)}) for name in WITH_HEADS),
    *(
        (name, {**PAIR, "edge_dim": 2, "fill_value": 2}, {"edge_shape": (2,), "targets": (45, 4)})
        for name in ADDITIVE
    ),
    *((name, {**PAIR, "edge_dim": 2}, {"edge_shape": (2,), "targets": (20, 4)}) for name in WITH_HEADS),
    *((name, {"edge_dim": 1, "add_self_loops": False}, {"edge_shape": ()}) for name in ADDITIVE),
    *(
        ("GATConv", {"edge_dim": 2, "fill_value": fill}, {"edge_shape": (2,)})
        for fill in ("add", "min", "max", "mul", 0.5, torch.tensor([1.0, -2.0]))
    ),
    ("GATv2Conv", {"edge_dim": 1, "fill_value": "max"}, {"edge_shape": ()}),
]
UNFUSED = [
    *((name, {}, {"weights": True}) for name in WITH_HEADS),
    *((name, {"edge_dim": 2}, {"edge_shape": (2,), "weights": True}) for name in WITH_HEADS),
    ("TransformerConv", {}, {"weights": False}),
]
WITH_AND_WITHOUT_EDGE_FEATURES = [
    *((name, {}, {}) for name in LAYERS),
    *((name, {"edge_dim": 2}, {"edge_shape": (2,)}) for name in WITH_HEADS),
]


def build(module, name, **options):
    return getattr(module, name)(**{**({} if name == "AGNNConv" else SIZES), **options})


def layers(name, device="cpu", **options):
    """Ours and PyG's, with the same weights, none of which is left at 0 or 1."""
    torch.manual_seed(0)
    ours, peer = build(engine.nn, name, **options), build(torch_geometric.nn, name, **options)
    with torch.no_grad():
        for parameter in peer.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    ours.load_state_dict(peer.state_dict())
    return ours.to(device).eval(), peer.double().eval()


def inputs(device="cpu", dtype=torch.float32, targets=None, edge_shape=None, weights=None):
    """Forward's arguments, and the leaves among them. There are loops, duplicates and isolated nodes."""
    random = torch.Generator().manual_seed(1)
    leaves = []

    def leaf(*shape):
        leaves.append(torch.randn(shape, generator=random).to(device, dtype).requires_grad_())
        return leaves[-1]

    count, width = targets or (NODES, None)
    ends = torch.stack([torch.randint(high, (EDGES,), generator=random) for high in (NODES, count - 2)])
    ends[:, :3] = torch.tensor([[4, 4, 9], [4, 4, 9]])
    arguments = {"x": leaf(NODES, 6), "edge_index": ends.to(device)}
    if targets:
        arguments["x"] = (arguments["x"], leaf(count, width) if width else None)
        if not width:
            arguments["size"] = (NODES, count)
    if edge_shape is not None:
        arguments["edge_attr"] = leaf(EDGES, *edge_shape)
    if weights is not None:
        arguments["return_attention_weights"] = weights
    return arguments, leaves


def results(layer, arguments, leaves):
    """Every output and gradient, by name."""
    found = {"output": layer(**arguments)}
    if isinstance(found["output"], tuple):
        found["output"], (found["edges"], found["weights"]) = found["output"]
    floats = [value for value in found.values() if value.is_floating_point()]
    loss = sum(
        (value * torch.arange(value.numel()).cos().view(value.shape).to(value)).sum() for value in floats
    )
    wanted = {name.removeprefix("_orig_mod."): value for name, value in layer.named_parameters()}
    wanted.update({f"input {index}": leaf for index, leaf in enumerate(leaves)})
    gradients = torch.autograd.grad(loss, list(wanted.values()), allow_unused=True)
    found.update(zip(wanted, gradients, strict=True))
    return {name: value.detach().cpu().double() for name, value in found.items() if value is not None}


def assert_agree(found, expected, tolerance=1e-5):
    assert found.keys() == expected.keys()
    for name, reference in expected.items():
        # Softmax ignores a shift of all keys, so this gradient is 0, and has no norm of its own.
        scale = expected["lin_key.weight" if name == "lin_key.bias" else name].norm()
        assert found[name].shape == reference.shape, name
        assert (found[name] - reference).norm() <= tolerance * scale, name


@pytest.mark.filterwarnings("error:.*cannot fuse")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "options", "given"), FUSED, ids=str)
def test_fused_options_agree_with_pyg(name, options, given, device):
    ours, peer = layers(name, device, **options)
    expected = results(peer, *inputs(dtype=torch.float64, **given))
    assert_agree(results(ours, *inputs(device, **given)), expected)


@pytest.mark.parametrize("device", DEVICES)
def test_a_hook_on_a_projection_still_takes_effect(device):
    ours, peer = layers("TransformerConv", device)
    for layer in (ours, peer):
        layer.lin_value.register_forward_hook(lambda _module, _inputs, output: 2 * output)
    assert_agree(results(ours, *inputs(device)), results(peer, *inputs(dtype=torch.float64)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "options", "given"), UNFUSED, ids=str)
def test_other_options_warn_and_agree_with_pyg(name, options, given, device):
    ours, peer = layers(name, device, **options)
    with pytest.warns(UserWarning, match=f"{name} cannot fuse"):
        found = results(ours, *inputs(device, **given))
    assert_agree(found, results(peer, *inputs(dtype=torch.float64, **given)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ADDITIVE)
def test_the_features_of_replaced_self_loops_may_be_infinite(name, device):
    found = []
    for layer, where in zip(
        layers(name, device, edge_dim=2), ((device,), ("cpu", torch.float64)), strict=True
    ):
        arguments, leaves = inputs(*where, edge_shape=(2,))
        arguments["edge_attr"].data[:3] = torch.inf
        found.append(results(layer, arguments, leaves))
    assert_agree(*found)


@pytest.mark.parametrize(("name", "options", "given"), WITH_AND_WITHOUT_EDGE_FEATURES, ids=str)
def test_float64(name, options, given):
    ours, peer = layers(name, **options)
    found, expected = (
        results(layer, *inputs(dtype=torch.float64, **given)) for layer in (ours.double(), peer)
    )
    assert_agree(found, expected, 1e-10)


@pytest.mark.parametrize(
    ("name", "options"), [case[:2] for case in FUSED if "fill_value" not in case[1]], ids=str
)
def test_a_seed_gives_pygs_weights_in_pygs_order(name, options):
    states = []
    for module in (engine.nn, torch_geometric.nn):
        torch.manual_seed(3)
        layer = build(module, name, **options)
        built = copy.deepcopy(layer.state_dict())
        for parameter in layer.parameters():
            torch.nn.init.constant_(parameter, 7)
        layer.reset_parameters()
        states.append((built, layer.state_dict()))
    assert list(states[0][0]) == list(states[1][0])
    torch.testing.assert_close(*states)
    layer.load_state_dict(states[0][0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("TransformerConv", {"in_channels": -1, "root_weight": False}),
        ("GATConv", {"in_channels": (-1, -1), "residual": True}),
        ("GATv2Conv", {"in_channels": -1, "share_weights": True}),
    ],
    ids=str,
)
def test_lazy_widths_come_from_the_first_call_or_a_checkpoint(name, options):
    arguments, _ = inputs()
    called, loaded, peer = (build(m, name, **options) for m in (engine.nn, engine.nn, torch_geometric.nn))
    expected = called(**arguments)
    peer.load_state_dict(called.state_dict())
    loaded.load_state_dict(peer.state_dict())
    torch.testing.assert_close(peer(**arguments), expected)
    torch.testing.assert_close(loaded(**arguments), expected)
    assert expected.std() > 0.1


@pytest.mark.filterwarnings("ignore:.*cannot fuse")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("weights", [None, True])
@pytest.mark.parametrize("name", WITH_HEADS)
def test_dropout_in_training_varies_the_output_and_keeps_its_mean(name, weights, device):
    layer, _ = layers(name, device, dropout=0.3)
    arguments, _ = inputs(device, weights=weights)

    @torch.no_grad()
    def run():
        return layer(**arguments)[0] if weights else layer(**arguments)

    expected = run()
    layer.train()
    errors = torch.stack([run() - expected for _ in range(100)])
    assert errors[0].norm() > 0.05 * expected.norm()
    assert errors.mean(0).norm() < 0.25 * errors[0].norm()


@pytest.mark.filterwarnings("ignore:.*cannot fuse")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "weights"), [*((n, None) for n in LAYERS), *((n, True) for n in WITH_HEADS)]
)
def test_autocast(name, weights, device):
    # Rounding can carry a score over LeakyReLU's kink, which changes its gradient, so the kink is slight.
    options = {"negative_slope": 0.9} if name in ADDITIVE else {}
    ours, peer = layers(name, device, **options)
    ours.forward = torch.autocast(device, torch.bfloat16)(ours.forward)
    found = results(ours, *inputs(device, weights=weights))
    expected = results(peer, *inputs(dtype=torch.float64, weights=weights))
    assert found.keys() == expected.keys()
    assert all(value.isfinite().all() for value in found.values())
    assert_agree(*({key: side[key] for key in ("output", "input 0")} for side in (found, expected)), 2e-2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "options", "given"), WITH_AND_WITHOUT_EDGE_FEATURES, ids=str)
def test_compiles_as_one_graph(name, options, given, device):
    ours, peer = layers(name, device, **options)
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")
    assert_agree(
        results(compiled, *inputs(device, **given)), results(peer, *inputs(dtype=torch.float64, **given))
    )


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "options", "given"), WITH_AND_WITHOUT_EDGE_FEATURES, ids=str)
def test_a_cuda_graph_replays_forward_and_backward_with_new_features(name, options, given):
    layer, _ = layers(name, "cuda", **options)
    arguments, (x, *_) = inputs("cuda", **given)

    def step():
        out = layer(**arguments)
        gradients = torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])
        return out.detach(), *gradients

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()  # sorts the edges and compiles the kernels
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        replayed = step()
    with torch.no_grad():
        x.normal_()
    graph.replay()
    torch.testing.assert_close(replayed, step(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", LAYERS)
def test_the_operator_gets_the_callers_edges_and_the_schedule(name, monkeypatch):
    layer = build(engine.nn, name, schedule="unfused")
    module = sys.modules[type(layer).__module__]
    operator, calls = module.graph_attention, []

    def spy(q, k, v, edge_index, **options):
        calls.append((edge_index is arguments["edge_index"], options["schedule"]))
        return operator(q, k, v, edge_index, **options)

    monkeypatch.setattr(module, "graph_attention", spy)
    arguments, _ = inputs()
    layer(**arguments)
    assert calls == [(True, "unfused")]


@pytest.mark.parametrize("weights", [None, True])
@pytest.mark.parametrize("nodes", [0, 4])
@pytest.mark.parametrize("name", WITH_HEADS)
def test_no_edges(name, nodes, weights):
    layer, peer = layers(name)
    x, edge_index = torch.randn(nodes, 6), torch.zeros(2, 0, dtype=torch.long)
    with pytest.warns(UserWarning, match="cannot fuse") if weights else nullcontext():
        out = layer(x, edge_index, return_attention_weights=weights)
    torch.testing.assert_close(out[0] if weights else out, peer(x.double(), edge_index).float())


@pytest.mark.filterwarnings("ignore:.*cannot fuse")
@pytest.mark.parametrize(
    ("name", "options", "changes", "cause"),
    [
        ("GATConv", {"aggr": "mean"}, {}, "aggr='mean'"),
        ("AGNNConv", {"flow": "target_to_source"}, {}, "flip"),
        ("GATConv", {"schedule": "splits"}, {}, "Did you mean 'split'"),
        ("GATConv", {"heads": 0}, {}, "at least 1"),
        ("GATConv", {"dropout": 1.5}, {}, "dropout"),
        ("GATv2Conv", {"fill_value": "median"}, {}, "fill_value"),
        ("GATConv", {}, {"edge_index": torch.eye(NODES).to_sparse()}, "sparse adjacency"),
        ("AGNNConv", {}, {"x": torch.ones(2, NODES, 6)}, r"\[nodes, channels\]"),
        ("GATConv", {}, {"size": (NODES, 7)}, "size gives 7 targets"),
        ("GATv2Conv", {}, {"x": (torch.ones(NODES, 6), None)}, "targets' features"),
        *((name, {}, {"edge_attr": torch.ones(EDGES, 2)}, "without edge_dim") for name in WITH_HEADS),
        ("TransformerConv", {"edge_dim": 2}, {}, "needs edge_attr"),
        ("GATConv", {"edge_dim": 2}, {"edge_attr": torch.ones(3, 2)}, "3 rows, for 150 edges"),
        (
            "GATConv",
            {"edge_dim": 1},
            {"edge_index": torch.tensor([[0], [99]]), "edge_attr": torch.ones(1)},
            "node 99",
        ),
        ("GATConv", {}, {"edge_index": torch.tensor([[-1], [0]]), "return_attention_weights": True}, "-1"),
    ],
)
def test_what_cannot_be_honoured_is_refused(name, options, changes, cause):
    with pytest.raises(InputError, match=cause):
        build(engine.nn, name, **options)(**{**inputs()[0], **changes})


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="'head'"):
        engine.nn.GATConv(4, 4, head=2)


def test_the_layers_do_not_import_pyg():
    code = "import sys; from engine.nn import *; GATConv(2, 2); print('torch_geometric' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
