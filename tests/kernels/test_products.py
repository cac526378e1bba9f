import numpy as np
import pytest
import torch

from engine.kernels import cuda, tilings
from engine.kernels.last_block import TICKETS
from engine.kernels.precision import rounding_to
from engine.kernels.products import Product, multiply
from tests.kernels.helpers import assert_near, poison
from tests.support import DEVICES

# Rows, depth and columns: small tiles and large, whole and ragged, with the depth split and not.
SIZES = [
    (1, 1, 1),
    (33, 7, 5),
    (600, 50, 372),
    (100, 3001, 200),
    (3000, 472, 300),
    (300, 3000, 472),
    (5, 0, 3),
    (1800, 104, 100),
    (6000, 372, 50),
    # Too slow for a CPU's tests.
    (12004, 172, 688),
    (200, 12004, 800),
    (32000, 260, 60),
]
LAYOUTS = {
    "by rows": lambda matrix: matrix,
    "by columns": lambda matrix: matrix.T.contiguous().T,
    "unaligned": lambda matrix: torch.cat([matrix[:, :1], matrix, matrix], dim=1)[:, 1 : 1 + matrix.shape[1]],
    "gapped": lambda matrix: torch.stack([matrix, matrix], dim=2)[..., 0],
}


def product(device, size, left="by rows", right="by rows", out="by rows"):
    rows, depth, columns = size
    return Product(
        LAYOUTS[out](torch.full((rows, columns), torch.nan, device=device)),
        LAYOUTS[left](torch.randn(rows, depth, device=device)),
        LAYOUTS[right](torch.randn(depth, columns, device=device)),
        torch.randn(columns, device=device),
        torch.full((rows,), torch.nan, device=device),
    )


def as_layers_ask(one):
    """Only a weight's gradient has its rows summed, and any other left would be copied for that."""
    return one if one.left.stride(0) == 1 else one._replace(row_sums=None)


def assert_right(one, rounded=lambda matrix: matrix):
    assert_near(one.out, rounded(one.left).double() @ rounded(one.right).double() + one.bias)
    if one.row_sums is not None:
        assert_near(one.row_sums, one.left.double().sum(1))


@pytest.mark.parametrize(
    ("device", "size"),
    [("cpu", size) for size in SIZES[:-3]]
    + [pytest.param("cuda", size, marks=pytest.mark.gpu) for size in SIZES],
    ids=str,
)
@pytest.mark.parametrize(
    "layouts",
    [
        ("by rows", "by rows", "by rows"),
        ("by rows", "by columns", "unaligned"),
        ("by columns", "unaligned", "by columns"),
        ("by columns", "by rows", "by columns"),
        ("by columns", "by columns", "by rows"),
        ("unaligned", "gapped", "gapped"),
        ("gapped", "by rows", "by rows"),
    ],
    ids=", ".join,
)
def test_a_product_of_any_layout_is_right_and_repeats(device, size, layouts):
    torch.manual_seed(0)
    one = as_layers_ask(product(device, size, *layouts))
    poison(device)
    multiply([one])
    assert_right(one)
    first = one.out.clone()
    multiply([one._replace(out=one.out.fill_(torch.nan))])
    assert torch.equal(one.out, first)


@pytest.mark.gpu
@pytest.mark.parametrize("size", SIZES[:-2], ids=str)
def test_other_gpus_than_hopper_multiply_in_plain_float32(monkeypatch, size):
    monkeypatch.setattr(cuda, "is_hopper", lambda _: False)
    torch.manual_seed(0)
    sides = [("by rows", "by rows"), ("unaligned", "by columns"), ("by columns", "by rows")]
    products = [as_layers_ask(product("cuda", size, *layouts)) for layouts in sides]
    products[0] = products[0]._replace(bias=torch.randn_like(products[0].out))
    multiply(products)
    for one in products:
        assert_right(one)


@pytest.mark.gpu
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_the_bias_may_be_a_matrix_and_any_left_have_its_rows_summed(size):
    torch.manual_seed(0)
    one = product("cuda", size, right="by columns")
    for each in (one, one._replace(bias=torch.randn_like(one.out), row_sums=None)):
        multiply([each])
        assert_right(each)


@pytest.mark.parametrize("tiling", [tilings.TENSOR, tilings.SMALL, tilings.LARGE], ids=lambda one: one.name)
def test_a_cut_covers_the_depth_and_needs_no_more_tickets_than_there_are(tiling):
    random = np.random.default_rng(0)
    for count in random.integers(1, 1 + tilings.MOST_PRODUCTS, 200):
        sizes = tuple(map(tuple, (2 ** random.uniform(0, 15, (count, 3))).astype(int).tolist()))
        cuts = tiling.cut(sizes, multiprocessors=132)
        assert sum(cut.tiles for cut in cuts if cut.splits > 1) <= TICKETS
        for (*_, depth), cut in zip(sizes, cuts, strict=True):
            groups = 4 >> cut.log_down + cut.log_across if tiling is tilings.TENSOR else 1
            assert (
                (cut.splits - 1) * groups * cut.split_depth < depth <= cut.splits * groups * cut.split_depth
            )
            assert tiling is not tilings.TENSOR or cut.splits == 1 or groups == 4


@pytest.mark.parametrize("device", DEVICES)
def test_more_products_than_one_launch_holds(device):
    torch.manual_seed(0)
    products = [product(device, (1 + 5 * i, 2000 - 100 * i, 70 - 3 * i), "by columns") for i in range(19)]
    multiply(products)
    for one in products:
        assert_right(one)


@pytest.mark.gpu
@pytest.mark.parametrize("depth", [172, 800, 12000])
@pytest.mark.parametrize("floats", [100_000, 2_400_000])
def test_products_keep_float32s_accuracy_even_where_errors_cannot_cancel(depth, floats):
    rows = 4 * (floats // 4 // depth)
    left, right = torch.rand(rows, depth, device="cuda"), torch.rand(depth, 688, device="cuda")
    multiply([Product(out := left.new_empty(rows, 688), left, right)])
    assert_near(out, left.double() @ right.double(), 1e-6)


def to_tf32(matrix):
    return ((matrix.contiguous().view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "rounded"), [("tf32", to_tf32), ("bf16", torch.Tensor.bfloat16)])
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_a_precision_rounds_the_operands_and_nothing_else(precision, rounded, size):
    torch.manual_seed(0)
    odd = "by rows" if size in SIZES[-3:] else "unaligned"
    sides = [("by rows", "by rows"), ("by rows", "by columns"), ("by columns", odd)]
    products = [as_layers_ask(product("cuda", size, *layouts)) for layouts in sides]
    with rounding_to(precision):
        multiply(products)
    for one in products:
        assert_right(one, rounded)


@pytest.mark.parametrize("users", ["highest", "high", "medium"])
@pytest.mark.parametrize("precision", ["float32", "tf32", "bf16"])
def test_torchs_products_follow_and_the_users_setting_comes_back(request, users, precision):
    torch.set_float32_matmul_precision(users)
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    with rounding_to(precision):
        assert torch.backends.cuda.matmul.allow_tf32 == (precision != "float32")
    assert torch.get_float32_matmul_precision() == users
