"""No call gives the answer of edges that `edge_index` no longer holds."""

import copy
import gc
import warnings
import weakref
from contextlib import contextmanager

import pytest
import torch
from torch_geometric import EdgeIndex

import engine
from engine.errors import InputError
from engine.kernels.graph_attention import cache
from tests.kernels.helpers import assert_near
from tests.nn.test_attention_layers import LAYERS, NODES, inputs, layers
from tests.support import DEVICES

REFILLS = {
    "torch": lambda edges, new: edges.copy_(new),
    "data": lambda edges, new: edges.data.copy_(new),
    "numpy": lambda edges, new: edges.numpy().__setitem__(..., new.numpy()),
}


def model(name="GATConv", device="cpu", schedule="auto", **options):
    """A layer, its features and edges, and other edges of the same shape."""
    x, edges = inputs(device)[0].values()
    layer = layers(name, device, **options)[0]
    layer.schedule = schedule
    return layer, x, edges, (edges * 7 + 3) % NODES


def step(layer, x, edges):
    out = layer(x, edges)
    return torch.cat([out.detach().flatten(), torch.autograd.grad(out.sin().sum(), x)[0].flatten()])


def compiled(layer, device):
    torch.compiler.reset()
    return torch.compile(layer, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")


@pytest.fixture
def sorts(monkeypatch):
    """A weak reference to each graph that is sorted."""
    made, real = [], cache.PreparedGraph
    monkeypatch.setattr(cache, "PreparedGraph", lambda *a: made.append(weakref.ref(g := real(*a))) or g)
    return made


@pytest.mark.parametrize("refill", REFILLS)
@pytest.mark.parametrize("name", LAYERS)
def test_refilled_edges_give_the_new_answer(name, refill):
    layer, x, edges, new = model(name)
    old = step(layer, x, edges)
    REFILLS[refill](edges, new)
    assert torch.equal(step(layer, x, edges), step(layer, x, new))
    assert not torch.allclose(step(layer, x, new), old)


def test_a_compiled_layer_sees_a_refill():
    layer, x, edges, new = model()
    fast = compiled(layer, "cpu")
    step(fast, x, edges)
    edges.data.copy_(new)
    assert_near(step(fast, x, edges), step(layer, x, new))


def test_a_refill_out_of_range_is_refused():
    layer, x, edges, _ = model()
    layer(x, edges)
    edges.numpy()[0, -1] += 2**32  # the same in 32 bits
    with pytest.raises(InputError, match="Row 0 of edge_index holds node 42949"):
        layer(x, edges)


@pytest.mark.parametrize("device", DEVICES)
def test_inference_tensors_are_sorted_once_and_seen_to_change(device, sorts):
    layer, x, edges, new = model(device=device)
    with torch.inference_mode():
        edges = edges.clone()
        assert torch.equal(layer(x, edges), layer(x, edges)) and len(sorts) == 1
        edges.copy_(new)
        assert torch.equal(layer(x, edges), layer(x, new))


@pytest.mark.filterwarnings("ignore:.*cannot fuse")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("path", ["fused", "second", "compiled", "unfused", "weights"])
def test_backward_uses_the_graph_of_its_forward(path, device):
    layer, x, edges, new = model("TransformerConv", device, schedule=path if path == "unfused" else "auto")
    (expected,) = torch.autograd.grad(layer(x, edges.clone()).sin().sum(), x)
    run = compiled(layer, device) if path == "compiled" else layer
    out = run(x, edges, return_attention_weights=True)[0] if path == "weights" else run(x, edges)
    edges.data.copy_(new)
    if device == "cpu":  # a GPU's call would give NaN
        layer(x, edges)
    assert_near(torch.autograd.grad(out.sin().sum(), x, create_graph=path == "second")[0], expected, 1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_pygs_edge_index_class_is_taken(device):
    layer, x, edges, _ = model(device=device)
    for given in (EdgeIndex(edges), engine.prepare_graph(EdgeIndex(edges))):
        for _ in range(2):
            assert torch.equal(step(layer, x, given), step(layer, x, edges))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", LAYERS)
def test_a_prepared_graph_is_a_private_copy_that_is_sorted_once(name, device, sorts):
    layer, x, edges, new = model(name, device)
    expected = step(layer, x, edges.clone())
    graph = engine.prepare_graph(edges)
    edges.copy_(new)
    for _ in range(2):
        assert torch.equal(step(layer, x, graph), expected)
    assert len(sorts) == 2 and sorts[1]().watch is None
    assert torch.equal(step(layer, x, copy.deepcopy(graph)), expected)
    del graph
    gc.collect()
    assert not any(made() for made in sorts)


@pytest.mark.parametrize("device", DEVICES)
def test_a_prepared_graph_compiles_as_one_graph(device):
    layer, x, edges, new = model(device=device)
    fast = compiled(layer, device)
    for given in (edges, new):
        with torch.inference_mode():
            graph = engine.prepare_graph(given)
        assert_near(step(fast, x, graph), step(layer, x, given), 1e-4)


@pytest.mark.filterwarnings("ignore:.*cannot fuse")
@pytest.mark.parametrize(
    ("name", "options"), [("TransformerConv", {}), ("GATConv", {"add_self_loops": False})]
)
def test_returned_edges_are_not_a_prepared_graphs_own(name, options):
    layer, x, edges, _ = model(name, **options)
    graph = engine.prepare_graph(edges)
    _, (returned, _) = layer(x, graph, return_attention_weights=True)
    assert torch.equal(returned, edges)
    returned.zero_()
    assert torch.equal(layer(x, graph), layer(x, edges))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((torch.tensor([[0], [5]]), 5), "holds node 5"),
        ((torch.tensor([[3], [3]]), (3, 9)), "Row 0 of edge_index holds node 3"),
        ((torch.zeros(2, 3),), "int32 or int64"),
        (([[0], [1]],), "dense"),
    ],
)
def test_prepare_graph_names_a_mistake(arguments, message):
    with pytest.raises(InputError, match=message):
        engine.prepare_graph(*arguments)


@contextmanager
def on_waiting(action):
    torch.cuda.set_sync_debug_mode(action)
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.gpu
@pytest.mark.parametrize("name", LAYERS)
def test_a_gpu_never_waits_on_a_fixed_graph_and_sees_torchs_refills(name):
    layer, x, edges, new = model(name, "cuda")
    expected = step(layer, x, edges)
    with on_waiting("error"):
        again = step(layer, x, edges)
    assert torch.equal(again, expected)
    edges.copy_(new)
    assert torch.equal(step(layer, x, edges), step(layer, x, new))


@pytest.mark.gpu
@pytest.mark.parametrize("name", LAYERS)
def test_a_gpu_waits_once_for_a_new_graph(name, recwarn):
    layer, x, edges, new = model(name, "cuda", schedule="split")
    step(layer, x, edges)
    warnings.simplefilter("always")
    with on_waiting("warn"):
        step(layer, x, new)
    assert sum("called a synchronizing" in str(warning.message) for warning in recwarn) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("path", ["node", "smmf", "pmf", "split", "compiled"])
def test_an_unseen_refill_on_a_gpu_gives_nan_once_and_says_why(path):
    layer, x, edges, new = model(device="cuda", schedule="auto" if path == "compiled" else path)
    run, first = compiled(layer, "cuda") if path == "compiled" else layer, edges.clone()
    step(run, x, edges)
    edges.data.copy_(new)
    out = run(x, edges)
    assert out.isnan().all()
    with pytest.raises(InputError, match="refilled"):
        out.sum().backward()
    with pytest.warns(UserWarning, match="refilled"):
        assert_near(step(run, x, edges), step(layer, x, new), 1e-4)
    edges.data.copy_(first)
    assert_near(step(run, x, edges), step(layer, x, first), 1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("place", [(0, 0), (1, 1023), (0, 1024), (1, 2500)], ids=str)
def test_a_gpu_sees_one_changed_index(place, transposed, dtype):
    x = torch.randn(50, 2, 8, device="cuda", dtype=torch.bfloat16)
    edges = torch.randint(49, (2, 2501), device="cuda", dtype=dtype)
    edges = edges.T.contiguous().T if transposed else edges
    for _ in range(2):
        assert engine.graph_attention(x, x, x, edges).isfinite().all()
    edges.data[place] += 1
    assert engine.graph_attention(x, x, x, edges).isnan().all()


@pytest.mark.gpu
@pytest.mark.parametrize("prepared", [False, True])
def test_a_replay_after_a_refill_gives_nan_unless_the_graph_was_prepared(prepared, sorts):
    layer, x, edges, new = model(device="cuda")
    given = engine.prepare_graph(edges) if prepared else edges
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        expected = step(layer, x, given)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        replayed = step(layer, x, given)
    graph.replay()
    assert_near(replayed, expected, 1e-4)
    edges.copy_(new)
    layer(x, edges)  # this sorts anew, and the CUDA graph still reads what was sorted before
    gc.collect()
    assert sorts[0]() is not None
    graph.replay()
    if prepared:
        assert_near(replayed, expected, 1e-4)
    else:
        assert replayed.isnan().all()
