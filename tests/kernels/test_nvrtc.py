import re

import pytest
import torch

from engine.errors import SetupError
from engine.files import shipped
from engine.kernels import nvrtc, products
from engine.kernels.adam import MOST_WEIGHTS
from engine.kernels.graph_attention import launch
from engine.kernels.graph_attention.tuning import Mapping, Shape
from engine.kernels.last_block import ROW_THREADS
from engine.kernels.temporal_attention import constants

pytestmark = pytest.mark.nvrtc
SOURCES = sorted(shipped("csrc").glob("*.cu"))


@pytest.fixture(autouse=True)
def needs_nvrtc():
    try:
        nvrtc.nvrtc_version()
    except SetupError as error:
        pytest.skip(str(error))


def builds(source, architecture):
    """A file's macros, and its kernels' suffix. Attention's cover each pass, score and dtype."""
    if (
        source.stem == "products"
    ):  # each takes a second or two, so the tensor cores' go only to their first GPUs
        for precision in ("float32", "tf32", "bf16") if architecture == 80 else ("float32",):
            yield products.constants(precision), ""
        return
    if not source.stem.startswith("attention_"):
        yield constants(100, 172, 100, 2, 10) | {"ROW_THREADS": ROW_THREADS, "MOST_WEIGHTS": MOST_WEIGHTS}, ""
        return
    dtypes = (torch.float32, torch.bfloat16, torch.float16)
    for stage, suffix in enumerate(["_forward", "_backward_by_source", "_backward_by_target"]):
        shape = Shape(3, (128, 1, 33)[stage], (128, 12, 33)[stage], dtypes[stage])
        yield launch.constants(shape, Mapping(16, 2, 128), stage, score=stage, dropout=True), suffix


@pytest.mark.parametrize("architecture", [75, 80, 90, 120])
@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_every_kernel_compiles(source, architecture):
    kernels = re.findall(
        r"__global__ void\s+(?:__launch_bounds__\([^)]+\)\s+)?(NAMED\()?(\w+)", source.read_text()
    )
    assert kernels
    for macros, suffix in builds(source, architecture):
        cubin = nvrtc.compile_cubin(source.stem, architecture, macros)
        assert all(f".text.{name}{suffix * bool(named)}\0".encode() in cubin for named, name in kernels)


def test_a_cubin_is_compiled_once_for_each_shape(monkeypatch, tmp_path):
    monkeypatch.setenv("DGNN_HOME", str(tmp_path))
    compiled, real = [], nvrtc._compile
    monkeypatch.setattr(nvrtc, "_compile", lambda *arguments: compiled.append(1) or real(*arguments))
    first, again, other = (nvrtc.compile_cubin("sum_by_row", 90, {"TILE": tile}) for tile in (16, 16, 8))
    assert first == again != other
    assert len(compiled) == 2


def test_a_failure_to_compile_gives_the_compilers_reason():
    with pytest.raises(SetupError, match=r"(?s)cannot be built.*sm_11.*--kernels reference"):
        nvrtc.compile_cubin("rows", 11, {})
