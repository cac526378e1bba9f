import pytest
import torch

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
    # On Hopper these take each of its tilings.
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


def assert_right(one, rounded=lambda matrix: matrix):
    assert_near(one.out, rounded(one.left).double() @ rounded(one.right).double() + one.bias)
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
    one = product(device, size, *layouts)
    poison(device)
    multiply([one])
    assert_right(one)
    first = one.out.clone()
    multiply([one._replace(out=one.out.fill_(torch.nan))])
    assert torch.equal(one.out, first)


@pytest.mark.parametrize("device", DEVICES)
def test_more_products_than_one_launch_holds(device):
    torch.manual_seed(0)
    products = [product(device, (1 + 5 * i, 2000 - 100 * i, 70 - 3 * i), "by columns") for i in range(19)]
    multiply(products)
    for one in products:
        assert_right(one)


@pytest.mark.gpu
@pytest.mark.parametrize("depth", [172, 800, 12000])
def test_large_products_keep_float32s_accuracy_even_where_errors_cannot_cancel(depth):
    rows = 4 * (600_000 // depth)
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
    products = [product("cuda", size, *layouts) for layouts in sides]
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
