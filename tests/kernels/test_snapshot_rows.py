from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.graphs.snapshots import SnapshotSequence
from engine.kernels.snapshot_rows import Rows, rebuild, transpose
from engine.kernels.sum_sources import sum_sources
from engine.plan.snapshots.builder import SnapshotBuilder
from tests.support import DEVICES


@st.composite
def sequences(draw):
    """Few nodes and weights, so that edges repeat. Snapshots slide, follow on, repeat or are empty."""
    nodes = draw(st.integers(1, 7))
    node = st.integers(0, nodes - 1)
    lists = st.lists(st.tuples(node, node, st.sampled_from([0, 0.5, 1, 3])), max_size=30)
    if draw(st.booleans()):
        edges = draw(lists)
        cuts = st.lists(st.integers(0, len(edges)), min_size=5, max_size=5).map(sorted)
        bounds = np.sort(np.array([draw(cuts), draw(cuts)]).T, axis=1)
    else:  # each is the last, less all the edges of one node, and with a few more
        parts = [draw(lists)]
        for _ in range(4):
            gone = draw(st.integers(0, nodes))
            parts.append([edge for edge in parts[-1] if gone not in edge[:2]][::-1] + draw(lists)[:3])
        edges, ends = sum(parts, []), np.cumsum([0, *map(len, parts)])  # noqa: RUF017
        bounds = np.array([ends[:-1], ends[1:]]).T
    src, dst, weights = np.array(edges).reshape(-1, 3).T
    return SnapshotSequence(
        name="drawn",
        src=src.astype(np.int32),
        dst=dst.astype(np.int32),
        weights=weights.astype(np.float32) if draw(st.booleans()) else None,
        bounds=bounds,
        nodes=nodes,
        symmetric=draw(st.booleans()),
        node_features=np.zeros((nodes, 0), np.float32),
    )


def listed_entries(sequence, snapshot):
    """(target, source, weight) → count, straight from the definition."""
    part = sequence.edges_of(snapshot)
    weights = np.ones(sequence.edges) if sequence.weights is None else sequence.weights
    edges = list(
        zip(*(column[part].tolist() for column in (sequence.dst, sequence.src, weights)), strict=True)
    )
    loops = dict.fromkeys(range(sequence.nodes), 1.0) | {a: weight for a, b, weight in edges if a == b}
    others = [edge for edge in edges if edge[0] != edge[1]]
    others += [(b, a, weight) for a, b, weight in others] * sequence.symmetric
    return Counter([*others, *((node, node, weight) for node, weight in loops.items())])


def entries(rows):
    count = int(rows.offsets[-1])
    weights = rows.weight[:count].tolist() or [1.0] * count
    assert (rows.row[count:] == rows.nodes).all() and (rows.other[count:] == rows.nodes).all()
    assert torch.equal(torch.repeat_interleave(rows.offsets.diff()), rows.row[:count])
    return list(zip(rows.row[:count].tolist(), rows.other[:count].tolist(), weights, strict=True))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fused", [True, False])
def test_rebuilding_from_differences_equals_building_directly(device, fused):
    kinds = Counter()

    @given(sequences())
    @settings(max_examples=300, deadline=None, derandomize=True)
    def check(sequence):
        builder = SnapshotBuilder(sequence)
        places = torch.arange(builder.max_entries, dtype=torch.int32, device=device)
        direct, turned, *ring = (Rows.empty(sequence.nodes, builder.weighted, places) for _ in range(4))

        def build(out, how, snapshot, old):
            record = np.full(builder.max_words, -7, np.int32)
            built = how(snapshot, record)
            assert built.words <= builder.whole_words(snapshot)
            record[built.words :] = -7  # only this much is sent
            rebuild(out, torch.from_numpy(record).to(device), old, fused=fused)
            return built

        largest = 0
        for snapshot in range(sequence.snapshots):
            build(direct, builder.whole, snapshot, turned)
            expected = entries(direct)
            assert Counter(expected) == listed_entries(sequence, snapshot)
            how, (new, old) = builder.smaller if snapshot else builder.whole, ring[:: (-1) ** snapshot]
            built = build(new, how, snapshot, old)
            assert entries(new) == expected
            kinds[built.is_difference and built.words > 4, builder.weighted] += 1

            twin = torch.zeros_like(places)
            transpose(turned, twin, new, fused=fused)
            assert [(b, a, weight) for a, b, weight in entries(turned)] == [
                expected[place] for place in twin[: len(expected)]
            ]
            assert sorted(twin[: len(expected)].tolist()) == list(range(len(expected)))
            largest = max(largest, *(int(rows.offsets.diff().max()) for rows in (new, turned)))
        assert builder.largest_row == largest

    check()
    assert len(kinds) == 4 and min(kinds.values()) > 30


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("width", [1, 32, 150])
def test_sums_and_their_gradients_match_a_dense_product_on_a_hub(device, fused, width):
    random, nodes, edges = np.random.default_rng(0), 90, 3000
    src, dst = (random.random((2, edges)) ** np.array([[1], [6]]) * nodes).astype(np.int32)
    described = {"name": "hub", "nodes": nodes, "symmetric": False, "node_features": np.zeros((nodes, 0))}
    weights, bounds = random.random(edges, np.float32), np.array([[0, 1000], [1000, edges]])
    builder = SnapshotBuilder(SnapshotSequence(src=src, dst=dst, weights=weights, bounds=bounds, **described))
    places, record = (
        torch.arange(builder.max_entries, device=device).int(),
        np.zeros(builder.max_words, np.int32),
    )
    rows, turned = (Rows.empty(nodes, True, places) for _ in range(2))
    builder.whole(0, record)
    rebuild(rows, torch.from_numpy(record).to(device), turned, fused=fused)
    transpose(turned, places.clone(), rows, fused=fused)
    dense = torch.zeros(nodes, nodes, dtype=torch.float64)
    for target, source, weight in entries(rows):
        dense[target, source] += weight

    values, upstream = torch.randn(2, nodes, width, device=device)
    out = sum_sources(values.requires_grad_(), rows, turned, fused=fused)
    (gradient,) = torch.autograd.grad(out, values, upstream)
    torch.testing.assert_close(out.cpu(), (dense @ values.cpu().double()).float(), atol=1e-4, rtol=1e-5)
    torch.testing.assert_close(
        gradient.cpu(), (dense.T @ upstream.cpu().double()).float(), atol=1e-4, rtol=1e-5
    )
