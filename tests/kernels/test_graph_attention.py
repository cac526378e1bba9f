import gc
import math
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch_geometric.utils import scatter, softmax

from engine import InputError, graph_attention
from engine.kernels.graph_attention import cache, prepared, tuning
from engine.kernels.graph_attention.operands import spaced
from engine.kernels.graph_attention.survey import survey
from tests.kernels.helpers import assert_near, poison
from tests.support import DEVICES

FUSED = [
    ("cpu", "node"),
    *(pytest.param("cuda", s, marks=pytest.mark.gpu) for s in ("node", "smmf", "pmf", "split")),
]
ALL = [*FUSED, ("cpu", "unfused"), pytest.param("cuda", "unfused", marks=pytest.mark.gpu)]
TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 2e-2, torch.float16: 2e-2}
T4_SHARED_BYTES = 64 * 1024


@pytest.fixture(autouse=True)
def small_gpu(monkeypatch):
    monkeypatch.setenv(tuning.SHARED_MEMORY_VARIABLE, str(T4_SHARED_BYTES))
    torch.manual_seed(0)


def skewed_edges(sources=90, targets=70, edges=1500):
    """With hubs at both ends, repeats, self-loops, and isolated nodes."""
    return (torch.rand(2, edges) ** 3 * torch.tensor([[sources - 5], [targets - 5]])).long()


def vectors(sources=90, targets=70, heads=2, width=16, score="gt"):
    key_width = 1 if score == "gat" else width
    shapes = [(targets, heads, key_width), (sources, heads, key_width), (sources, heads, width)]
    shapes += {"gatv2": [(heads, width)], "agnn": [(1,)]}.get(score, [])
    return [torch.randn(shape) / (width**0.5 if len(shape) == 2 else 1) for shape in shapes]


def with_pyg(q, k, v, extra=None, *, edge_index, score, shifts=0):
    source, target = edge_index
    keys, values = k[source] + shifts, v[source] + shifts * (score == "gt")
    if score == "gt":
        scores = (q[target] * keys).sum(2) / math.sqrt(q.shape[2])
    elif score == "agnn":
        scores = extra * F.cosine_similarity(q[target], keys, dim=2)
    else:
        scores = (F.leaky_relu(q[target] + keys, 0.2) * (1 if extra is None else extra)).sum(2)
    return scatter(softmax(scores, target, num_nodes=len(q))[..., None] * values, target, 0, len(q))


def ours(q, k, v, extra=None, *, edge_index, score="gt", **options):
    named = {} if extra is None else {"att" if score == "gatv2" else "scale": extra}
    return graph_attention(q, k, v, edge_index, score=score, **named, **options)


def with_gradients(function, inputs, d_out, **options):
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    out = function(*inputs, **options)
    return [out.detach(), *torch.autograd.grad(out, inputs, d_out.to(out))]


def with_shifts_last(function):
    return lambda *inputs, **options: function(*inputs[:-1], shifts=inputs[-1], **options)


def check(
    device, schedule, inputs, edge_index, score="gt", dtype=torch.float32, tolerance=None, shifts=False
):
    peer, own = map(with_shifts_last, (with_pyg, ours)) if shifts else (with_pyg, ours)
    inputs = inputs + [torch.randn(edge_index.shape[1], *inputs[1].shape[1:])] * shifts
    inputs = [tensor.to(dtype) for tensor in inputs]
    d_out = torch.randn(*inputs[0].shape[:2], inputs[2].shape[2]).to(dtype)
    expected = with_gradients(peer, [x.double() for x in inputs], d_out, edge_index=edge_index, score=score)
    options = {"edge_index": edge_index.to(device), "score": score, "schedule": schedule}
    poison(device)
    got, again = (with_gradients(own, [x.to(device) for x in inputs], d_out, **options) for _ in range(2))
    for first, second, wanted in zip(got, again, expected, strict=True):
        assert first.dtype == dtype
        assert torch.equal(first, second) or (device, schedule) == ("cuda", "unfused")  # which uses atomics
        assert_near(first.cpu().double(), wanted, tolerance or TOLERANCES[dtype])


@pytest.mark.parametrize(("device", "schedule"), ALL)
@pytest.mark.parametrize("score", ["gt", "agnn", "gat", "gatv2"])
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_outputs_and_gradients_match_pyg_and_repeat(device, schedule, score, dtype):
    check(device, schedule, vectors(score=score), skewed_edges(), score, dtype)


@pytest.mark.parametrize(("device", "schedule"), ALL)
@pytest.mark.parametrize(("score", "width"), [("gt", 16), ("gt", 33), ("gat", 16), ("gatv2", 7)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_each_edges_shift_reaches_its_key_and_under_gt_its_value(device, schedule, score, width, dtype):
    check(device, schedule, vectors(width=width, score=score), skewed_edges(), score, dtype, shifts=True)


@pytest.mark.parametrize(("device", "schedule"), FUSED)
@pytest.mark.parametrize(
    ("heads", "width", "score", "dtype"),
    [
        (1, 1, "gt", torch.float32),
        (3, 7, "gatv2", torch.float32),
        (12, 33, "gt", torch.bfloat16),
        (3, 96, "gat", torch.float32),
        (1, 128, "gt", torch.float32),
        (3, 256, "gt", torch.float32),
        (12, 6, "gatv2", torch.float16),
    ],
    ids=str,
)
def test_any_heads_and_width(device, schedule, heads, width, score, dtype):
    check(device, schedule, vectors(heads=heads, width=width, score=score), skewed_edges(), score, dtype)


@pytest.mark.parametrize(("device", "schedule"), ALL)
@pytest.mark.parametrize(("sources", "targets"), [(4, 3), (0, 3), (4, 0), (0, 0)])
def test_nothing_to_attend_to_gives_zeros(device, schedule, sources, targets):
    inputs = [tensor.to(device) for tensor in vectors(sources, targets)]
    edge_index = torch.zeros(2, 0, dtype=torch.long, device=device)
    poison(device)
    results = with_gradients(
        ours, inputs, torch.ones(targets, 2, 16), edge_index=edge_index, schedule=schedule
    )
    assert results[0].shape == (targets, 2, 16) and not any(result.any() for result in results)


@pytest.mark.parametrize(("device", "schedule"), FUSED)
def test_scores_of_ten_thousand_do_not_overflow(device, schedule):
    q, k, v = (tensor.round() for tensor in vectors())  # whole numbers, so that the scores are exact
    q[..., 0], k[..., 0] = 200, 200 * torch.randn(90, 2).sign()
    check(device, schedule, [q, k, v], skewed_edges(), tolerance=5e-3)


@pytest.mark.parametrize(("device", "schedule"), FUSED)
@pytest.mark.parametrize("spread", [0, 2**-7])
def test_sharp_scores_over_like_values_give_no_false_gradient_in_bfloat16(device, schedule, spread):
    q, k, v = vectors()
    inputs = [3 * q, 3 * k, 1 + spread * (v > 0)]
    if spread:  # the output is then between two bfloat16 numbers
        check(device, schedule, inputs, skewed_edges(), dtype=torch.bfloat16)
        return
    options = {"edge_index": skewed_edges().to(device), "schedule": schedule}
    inputs = [tensor.to(device, torch.bfloat16) for tensor in inputs]
    _, d_q, d_k, _ = with_gradients(ours, inputs, torch.randn(70, 2, 16), **options)
    assert max(d_q.abs().max(), d_k.abs().max()) < 1e-4


@pytest.mark.parametrize(("device", "schedule"), FUSED)
def test_slices_of_one_projection_and_an_expanded_gradient(device, schedule):
    packed = torch.randn(1 + 70 * 3 * 2 * 16, device=device)[1:].view(70, 3, 2, 16)  # misaligned too
    edge_index = skewed_edges(70, 70).T.contiguous().T
    d_out = torch.ones(1, device=device).expand(70, 2, 16)
    got = with_gradients(
        ours, packed.unbind(1), d_out, edge_index=edge_index.to(device).int(), schedule=schedule
    )
    expected = with_gradients(
        with_pyg, packed.cpu().double().unbind(1), d_out, edge_index=edge_index, score="gt"
    )
    for result, wanted in zip(got, expected, strict=True):
        assert_near(result.cpu(), wanted)


@pytest.mark.parametrize(("device", "schedule"), FUSED)
def test_each_of_q_k_and_v_may_lie_among_other_vectors(device, schedule):
    inputs, d_out = [tensor.to(device) for tensor in vectors()], torch.randn(70, 2, 16)
    slices = [
        torch.stack([x * torch.nan] * others + [x], dim=1)[:, -1]
        for x, others in zip(inputs, (3, 1, 2), strict=True)
    ]
    assert [spaced(x)[1] for x in slices] == ([4, 2, 3] if device == "cuda" else [1, 1, 1])
    options = {"edge_index": skewed_edges().to(device), "schedule": schedule}
    got, expected = (with_gradients(ours, given, d_out, **options) for given in (slices, inputs))
    assert all(map(torch.equal, got, expected))


def two_hubs(degree):
    """Nodes 0 and 1 each exchange edges with every other."""
    spokes = torch.stack([torch.arange(2, degree + 2).repeat(2), torch.arange(2).repeat_interleave(degree)])
    return torch.cat([spokes, spokes.flip(0)], dim=1)


@pytest.mark.parametrize(
    ("device", "schedule"), [*FUSED, pytest.param("cuda", "auto", marks=pytest.mark.gpu)]
)
@pytest.mark.parametrize("degree", [7000, 100_000])
def test_adjacent_hubs(device, schedule, degree):
    inputs, edge_index = vectors(degree + 2, degree + 2), two_hubs(degree)
    if schedule == "smmf" and degree == 100_000:
        with pytest.raises(InputError, match=r"100,000 edges.*65,536"):
            check(device, schedule, inputs, edge_index)
        found = survey(inputs[0].cuda(), inputs[2].cuda(), edge_index.cuda())
        assert (found.chosen, list(found.refusals)) == ("split", ["smmf"])
    else:
        check(device, schedule, inputs, edge_index)


@pytest.mark.parametrize(("device", "schedule"), FUSED)
def test_dropout_drops_the_same_weights_in_both_directions(device, schedule):
    """With one-hot values the output is the weights, which shows the mask."""
    edge_index = torch.cartesian_prod(torch.arange(40), torch.arange(60)).T
    q, k, _ = vectors(40, 60, width=40)
    inputs, d_out = [q, k, torch.eye(40)[:, None].repeat(1, 2, 1)], torch.randn(60, 2, 40)
    options = {"edge_index": edge_index.to(device), "schedule": schedule, "dropout": 0.3}
    got, other = (with_gradients(ours, [x.to(device) for x in inputs], d_out, **options) for _ in range(2))
    kept = got[0].cpu() != 0
    assert kept.float().mean() == pytest.approx(0.7, abs=0.03)
    assert not torch.equal(kept[:, 0], kept[:, 1]) and not torch.equal(kept, other[0].cpu() != 0)

    def dense(q, k, v):
        weights = (torch.einsum("thw,shw->ths", q, k) / 40**0.5).softmax(2)
        return torch.einsum("ths,shw->thw", weights * kept / 0.7, v)

    for result, wanted in zip(got, with_gradients(dense, [x.double() for x in inputs], d_out), strict=True):
        assert_near(result.cpu(), wanted)
    dropped = with_gradients(ours, [x.to(device) for x in inputs], d_out, **{**options, "dropout": 1.0})
    assert not any(result.any() for result in dropped)


@pytest.mark.parametrize("device", DEVICES)
def test_self_loops_are_replaced(device):
    q, k, v = (tensor.to(device) for tensor in vectors(3, 3))
    edge_index = torch.tensor([[0, 0, 0], [0, 0, 1]], device=device)
    expected = graph_attention(q, k, v, torch.tensor([[0, 0, 1, 2], [1, 0, 1, 2]], device=device))
    for schedule in ("auto", "unfused"):
        torch.testing.assert_close(
            graph_attention(q, k, v, edge_index, self_loops=True, schedule=schedule), expected
        )


@pytest.mark.parametrize("device", DEVICES)
def test_edges_are_sorted_once_until_they_change_or_go(monkeypatch, device):
    made, real = [], prepared.PreparedGraph
    monkeypatch.setattr(
        cache, "PreparedGraph", lambda *a: made.append(weakref.ref(graph := real(*a))) or graph
    )
    inputs, edge_index = [tensor.to(device) for tensor in vectors()], skewed_edges().to(device)
    first = with_gradients(ours, inputs, torch.ones(70, 2, 16), edge_index=edge_index)[0]
    assert torch.equal(graph_attention(*inputs, edge_index.detach()), first) and len(made) == 1
    edge_index[1, 0] = 69
    assert graph_attention(*inputs, edge_index)[69].any() and len(made) == 2
    del edge_index
    gc.collect()
    assert [graph() for graph in made] == [None, None]


@pytest.mark.parametrize("device", DEVICES)
def test_autocast_and_inference_mode(device):
    inputs, edge_index = [tensor.to(device) for tensor in vectors()], skewed_edges().to(device)
    expected = graph_attention(*inputs, edge_index)
    with torch.autocast(device, torch.bfloat16):
        out = graph_attention(*inputs, edge_index)
    assert out.dtype == torch.bfloat16
    assert_near(out.float(), expected, 2e-2)
    with torch.inference_mode():
        assert torch.equal(graph_attention(*inputs, edge_index.clone()), expected)


@pytest.mark.parametrize("device", DEVICES)
def test_it_compiles_as_one_graph(device):
    inputs = [tensor.to(device) for tensor in vectors(score="gatv2")]
    options = {"edge_index": skewed_edges().to(device), "score": "gatv2", "self_loops": True}
    compiled = torch.compile(ours, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager")
    d_out = torch.randn(70, 2, 16)
    got, expected = (with_gradients(function, inputs, d_out, **options) for function in (compiled, ours))
    for result, wanted in zip(got, expected, strict=True):
        assert_near(result, wanted)


@pytest.mark.gpu
@pytest.mark.parametrize("schedule", ["node", "smmf", "pmf", "split"])
def test_a_cuda_graph_replays_it_with_new_inputs(schedule):
    inputs, d_out = [tensor.cuda() for tensor in vectors()], torch.randn(70, 2, 16, device="cuda")
    options = {"edge_index": skewed_edges().cuda(), "schedule": schedule}
    with_gradients(ours, inputs, d_out, **options)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # on a side stream
        results = with_gradients(ours, inputs, d_out, **options)
    for tensor in inputs:
        tensor.normal_()
    graph.replay()
    assert all(map(torch.equal, results, with_gradients(ours, inputs, d_out, **options)))


@pytest.mark.gpu
def test_more_than_two_billion_feature_elements():
    if torch.cuda.mem_get_info()[0] < 30 * 2**30:
        pytest.skip("needs 30 GiB of GPU memory")
    nodes = 2**23 + 100
    x = torch.empty(nodes, 1, 256, dtype=torch.bfloat16, device="cuda").normal_()
    edge_index = skewed_edges(90, 90).cuda()
    expected = with_gradients(ours, [x[-90:]] * 3, x[-90:], edge_index=edge_index, schedule="node")
    got = with_gradients(ours, [x] * 3, x, edge_index=edge_index + nodes - 90, schedule="node")
    for result, wanted in zip(got, expected, strict=True):
        assert_near(result[-90:].float(), wanted.float(), 1e-2)


@pytest.mark.parametrize("device", DEVICES)
def test_a_graph_sorted_for_inference_trains_alike(device):
    inputs, edge_index = [tensor.to(device) for tensor in vectors()], skewed_edges().to(device)
    with torch.inference_mode():
        ours(*inputs, edge_index=edge_index, self_loops=True)
    late, early = (
        with_gradients(ours, inputs, torch.ones(70, 2, 16), edge_index=edges, self_loops=True)
        for edges in (edge_index, edge_index.clone())
    )
    assert all(map(torch.equal, late, early))


@pytest.mark.parametrize("length", [1, 5, 64])
def test_tiles_cover_each_row_once(length):
    adjacency = prepared.PreparedGraph(skewed_edges(), 90, 70, False, False).by_target
    tiles = adjacency.tiles(length)
    assert (tiles[0], tiles[-1]) == (0, 70) and tiles.diff().min() > 0
    assert adjacency.offsets[tiles].diff().max() <= length + adjacency.max_degree


@pytest.mark.parametrize("schedule", ["auto", "unfused"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edge_index": torch.tensor([[90], [0]])}, "Row 0 of edge_index holds node 90, but k has 90"),
        ({"edge_index": torch.tensor([[0], [-1]])}, "Row 1 of edge_index holds node -1"),
        ({"edge_index": torch.tensor([[0], [2**32]])}, "holds node 4294967296"),
        ({"edge_index": torch.zeros(5, 2).long()}, r"must be \[2, edges\]"),
        ({"k": torch.zeros(90, 2, 8)}, r"not \[70, 2, 16\], \[90, 2, 8\]"),
        ({"v": torch.zeros(90, 2, 16).half()}, "share a floating dtype"),
        ({"score": "gat"}, "of width 1"),
        ({"score": "gatv2"}, "Pass att"),
        ({"shifts": torch.zeros(1500, 2, 8)}, r"\[1500, 2, 16\], not \[1500, 2, 8\]"),
        ({"shifts": torch.zeros(1500, 2, 16), "self_loops": True}, r"\[1570, 2, 16\], not"),
        ({"shifts": torch.zeros(1500, 2, 16).half()}, "shifts is torch.float16"),
        ({"shifts": torch.zeros(1500, 2, 16), "v": torch.zeros(90, 2, 8)}, "widths differ"),
        ({"shifts": torch.zeros(1500, 2, 16), "score": "agnn"}, "takes no shifts"),
        ({"dropout": 1.5}, "from 0 to 1"),
        ({"schedule": "pmf"}, "a CUDA schedule"),
        ({"schedule": "splt"}, "Did you mean 'split'"),
    ],
)
def test_a_mistake_is_named(schedule, change, message):
    arguments = dict(zip("qkv", vectors(), strict=True), edge_index=skewed_edges(), schedule=schedule)
    with pytest.raises(InputError, match=message):
        graph_attention(**{**arguments, **change})
