import pytest
import torch

from engine.kernels.rows import copy_record, describe_events, gather_rows, scatter_rows
from engine.state.placement import Placement
from tests.support import DEVICES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize(("width", "extra"), [(200, 272), (200, 1), (1, 0), (7, 5), (1000, 0)])
def test_rows_go_where_the_index_says_and_nowhere_else(device, fused, on_host, width, extra):
    torch.manual_seed(0)
    values = torch.randn(1501, width)
    table = Placement(torch.device(device), on_host).place(values.clone())
    index = torch.randperm(1500)[:700].int()
    index[::3] = -1
    live = index >= 0

    out = torch.full((710, width + extra), 9.0, device=device)
    gather_rows(out, table, index.to(device), fused=fused, on_host=on_host)
    expected = torch.full(out.shape, 9.0)
    expected[:700, :width][live] = values[index[live]]
    assert torch.equal(out.cpu(), expected)

    new = torch.randn(700, width)
    scatter_rows(table, new.to(device), index.to(device), fused=fused, on_host=on_host)
    values[index[live]] = new[live]
    assert torch.equal(table.cpu()[:-1], values[:-1])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize("width", [1, 259, 1024, 70_000])  # the last takes the host's grid two turns
def test_a_record_is_copied_bit_for_bit_as_it_is_now(device, fused, on_host, width):
    torch.manual_seed(0)
    host = torch.zeros(3, width, pin_memory=device != "cpu")
    table = Placement(torch.device(device), on_host).place(host).view(torch.int32)
    for row, words in enumerate([0, width - width // 3, width]):
        values = torch.randint(-(2**31), 2**31, (width,)).int()  # as floats, some are NaN
        # The planner writes pinned records from the host, after they were placed.
        (host.view(torch.int32) if on_host else table)[row] = values
        out = torch.full((width + 4,), 9, dtype=torch.int32, device=device)
        where = torch.tensor([row, words], dtype=torch.int32, device=device)
        copy_record(out[:width], table, where, fused=fused, on_host=on_host)
        assert torch.equal(out[:words].cpu(), values[:words])
        assert (out[words if fused else width :] == 9).all()  # the reference may copy the whole row


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("width", "scale"), [(0, 1), (5, 1e-6), (172, 1e9)])
def test_the_time_code_is_right_at_any_age_and_scale(device, fused, width, scale):
    torch.manual_seed(0)
    gap, frequencies = scale * 10 ** (18 * torch.rand(2000)), torch.logspace(0, -9, 100) / scale
    features, index = torch.randn(30, width), torch.randint(-1, 30, (2000,), dtype=torch.int32)
    out = torch.full((2000, 8 + width + 100), 9.0, device=device)
    describe_events(out, *(part.to(device) for part in (features, index, gap, frequencies)), fused=fused)

    code = (gap[:, None] * frequencies).double().cos().float()
    described = torch.cat([features[index], code], dim=1).where(index[:, None] >= 0, 0.0)
    expected = torch.cat([torch.full((2000, 8), 9.0), described], dim=1)
    torch.testing.assert_close(out.cpu(), expected, rtol=0, atol=2e-6)


@pytest.mark.gpu
def test_a_table_of_more_than_two_billion_elements():
    if torch.cuda.mem_get_info()[0] < 10 * 2**30:
        pytest.skip("needs 10 GiB of GPU memory")
    table = torch.empty(2**21 + 10, 1024, device="cuda")
    index = torch.tensor([2**21 + 5, 3], dtype=torch.int32, device="cuda")
    values, out = torch.randn(2, 2, 1024, device="cuda")
    scatter_rows(table, values, index, fused=True)
    gather_rows(out, table, index, fused=True)
    assert torch.equal(out, values) and torch.equal(table[index], values)


@pytest.mark.gpu
def test_host_placement_takes_no_device_memory():
    before = torch.cuda.memory_allocated()
    table = Placement(torch.device("cuda", 0), on_host=True).place(torch.ones(2**20, 16))
    assert torch.cuda.memory_allocated() <= before
    assert table.is_cuda and table[5].sum() == 16
