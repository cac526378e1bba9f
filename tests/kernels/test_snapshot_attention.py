from functools import partial

import pytest
import torch

from engine.kernels.graph_attention.tuning import Shape
from engine.kernels.snapshot_attention import SnapshotGraph, snapshot_attention
from engine.kernels.snapshot_rows import Rows, transpose
from tests.kernels.helpers import assert_matches_reference
from tests.support import DEVICES

NODES, ROOM = 300, 4000


def attend(graph, q, k, v, fused):
    return snapshot_attention(q, k, v, graph, fused=fused)


@pytest.mark.parametrize("device", DEVICES)
def test_one_graph_serves_snapshots_with_hubs_and_without(device):
    torch.manual_seed(0)
    places = torch.arange(ROOM, dtype=torch.int32, device=device)
    rows, by_source = (Rows.empty(NODES, False, places) for _ in range(2))
    twin = torch.zeros_like(places)
    graph = SnapshotGraph(rows, by_source, twin, ROOM, Shape(2, 1, 8, torch.float32))
    for edges, skew in ((ROOM - NODES, 6), (200, 1), (2000, 3)):
        ends = torch.cat(
            [(torch.rand(2, edges) ** skew * NODES).int(), places[:NODES].cpu().expand(2, -1)], 1
        )
        target, source = ends[:, (ends[0] * NODES + ends[1]).argsort()]
        rows.offsets.copy_(torch.searchsorted(target, torch.arange(NODES + 1)))
        for table, values in ((rows.row, target), (rows.other, source)):
            table.fill_(NODES)[: len(values)] = values
        transpose(by_source, twin, rows, fused=False)
        graph.refresh()
        tensors = [torch.randn(NODES, 2, width, device=device) for width in (1, 1, 8)]
        assert_matches_reference(partial(attend, graph), *tensors)
