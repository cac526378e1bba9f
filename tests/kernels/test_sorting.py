import numpy as np
import pytest
import torch

from engine import InputError
from engine.kernels.graph_attention.prepared import PreparedGraph
from tests.kernels.helpers import poison
from tests.support import DEVICES

pytestmark = pytest.mark.parametrize("device", DEVICES)


@pytest.mark.parametrize(
    ("sources", "targets", "edges"), [(1, 1, 3), (256, 255, 0), (900, 512, 40), (90, 70, 9000)]
)
@pytest.mark.parametrize("self_loops", [False, True])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_both_ways_are_stable_sorts(device, sources, targets, edges, self_loops, dtype):
    given = (np.random.default_rng(0).random((edges, 2)) ** 3 * [sources, targets]).astype(int).T
    poison(device)
    graph = PreparedGraph(torch.from_numpy(given).to(device, dtype), sources, targets, self_loops, True)

    loops = np.arange(min(sources, targets) * self_loops)
    source, target = np.hstack([given, [loops, loops]])
    kept = np.flatnonzero((source != target) | (np.arange(len(source)) >= edges * self_loops))
    order = kept[np.argsort(target[kept], kind="stable")]
    twin = np.argsort(source[order], kind="stable")
    for found, rows, count, other, places in (
        (graph.by_target, target[kept], targets, source[order], order),
        (graph.by_source, source[kept], sources, target[order][twin], twin),
    ):
        degrees = np.bincount(rows, minlength=count)
        assert (found.edges, found.max_degree) == (len(kept), degrees.max())
        assert found.offsets.tolist() == [0, *degrees.cumsum()]
        assert found.other[: found.edges].tolist() == other.tolist()
        assert found.order[: found.edges].tolist() == places.tolist()


@pytest.mark.parametrize(
    ("edge", "message"),
    [
        ((90, 0), "Row 0 of edge_index holds node 90"),
        ((0, 70), "Row 1 of edge_index holds node 70"),
        ((-1, 0), "Row 0 of edge_index holds node -1"),
        ((0, -1), "Row 1 of edge_index holds node -1"),
        ((2**32, 1), "holds node 4294967296"),
        ((80, 80), "Row 1 of edge_index holds node 80"),
    ],
)
@pytest.mark.parametrize("self_loops", [False, True])
def test_one_index_out_of_range_is_refused(device, edge, message, self_loops):
    edge_index = torch.tensor([(89, 69)] * 1000 + [edge], device=device).T
    with pytest.raises(InputError, match=message):
        PreparedGraph(edge_index, 90, 70, self_loops, True)
