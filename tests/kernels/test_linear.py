import pytest
import torch

from engine.kernels.linear import linears, product_by_head
from tests.kernels.helpers import assert_matches_reference
from tests.support import DEVICES


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [1, 700])
def test_layers_that_share_a_launch_and_their_input(rows):
    def two(x, first, bias, second, fused):
        return linears((x, first, bias), (x[:, :9], second, None), fused=fused)

    torch.manual_seed(0)
    shapes = [(rows, 47), (30, 47), (30,), (5, 9)]
    assert_matches_reference(two, *(torch.randn(shape, device="cuda") for shape in shapes))


@pytest.mark.parametrize("device", DEVICES)
def test_a_wrong_width_is_refused_and_not_read_out_of_bounds(device):
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        linears((torch.randn(4, 5, device=device), torch.randn(3, 6, device=device), None), fused=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("heads", "dim"), [(1, 7), (2, 100), (8, 24)])
def test_products_into_the_heads_and_out_of_them(device, heads, dim):
    def there_and_back(queries, keys, values, fused):
        by_head = (heads, -1)
        queries = queries.unflatten(1, by_head).transpose(0, 1)
        wide = product_by_head(queries, keys.unflatten(0, by_head), fused=fused)
        return product_by_head(wide, values.unflatten(0, by_head).mT, fused=fused)

    torch.manual_seed(0)
    shapes = [(450, dim), (dim, 61), (dim, 61)]
    assert_matches_reference(there_and_back, *(torch.randn(shape, device=device) for shape in shapes))
