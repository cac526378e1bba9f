import re

import pytest
import torch

from engine.errors import SetupError
from engine.kernels import cuda, dropout, nvrtc, snapshot_gru, tilings, walk_products
from engine.kernels.adam import MOST_WEIGHTS
from engine.kernels.graph_attention import launch
from engine.kernels.graph_attention.tuning import Mapping, Shape
from engine.kernels.last_block import ROW_THREADS
from engine.kernels.temporal_attention import constants
from engine.util.files import find_shipped

pytestmark = pytest.mark.nvrtc
SOURCES = sorted(find_shipped("csrc").glob("*.cu"))


@pytest.fixture(autouse=True)
def needs_nvrtc():
    try:
        nvrtc.nvrtc_version()
    except SetupError as error:
        pytest.skip(str(error))


def builds(source, architecture):
    """A file's macros, and its kernels' suffix. Attention's cover each pass, score and dtype."""
    if source.stem == "snapshot_gru":
        yield from (
            (snapshot_gru.constants(*sizes), "") for sizes in ((256, 128), (1, 4))
        )  # the fullest tiles
        return
    if source.stem == "products":
        yield tilings.SMALL.constants("float32"), ""
        return
    if source.stem == "tensor_products":
        yield tilings.TENSOR.constants({80: "bf16", 120: "tf32"}.get(architecture, "float32")), ""
        return
    if not source.stem.startswith("attention_"):
        macros = constants(100, 172, 100, 2, 10) | dropout.CONSTANTS | walk_products.CONSTANTS
        macros |= {"ROW_THREADS": ROW_THREADS, "MOST_WEIGHTS": MOST_WEIGHTS, "RELU": 1, "SIDES": 2}
        yield macros | ({"DIM": 6, "HIDDEN": 3} if source.stem == "token_mixing" else {}), ""
        return
    dtypes = (torch.float32, torch.bfloat16, torch.float16)
    for stage, suffix in enumerate(["_forward", "_backward_by_source", "_backward_by_target"]):
        shape = Shape(3, (128, 1, 33)[stage], (128, 12, 33)[stage], dtypes[stage])
        variant = launch.Variant(shape, score=stage, dropout=True, shifts=True, spacings=(1, 2, 4))
        yield launch.constants(variant, Mapping(16, 2, 128), stage), suffix


def architectures_of(source):
    """The oldest and the newest, and those between if the source or a header of its own tells them apart."""
    if source.stem == "tensor_products":
        return [80, 90, 120]
    text = source.read_text()
    headers = set(re.findall(r'#include "(.+)"', text)) - {"early_launch.cuh"}  # which has a test below
    text += "".join(source.with_name(name).read_text() for name in headers)
    return [75, 80, 90, 120] if "__CUDA_ARCH__" in text else [75, 120]


@pytest.mark.parametrize(
    ("source", "architecture"),
    [(source, architecture) for source in SOURCES for architecture in architectures_of(source)],
    ids=lambda value: getattr(value, "stem", None),
)
def test_every_kernel_compiles(monkeypatch, tmp_path, source, architecture):
    # Optimising takes most of the time, so it is done only for the GPU with the tightest limits.
    if architecture > 75 and float(nvrtc.nvrtc_version()) >= 13:
        real = nvrtc._compile
        monkeypatch.setattr(nvrtc, "_compile", lambda *given: real(*given[:3], [*given[3], "-Ofc=max"]))
        monkeypatch.setenv("DGNN_HOME", str(tmp_path))  # apart from the cubins that other tests run
    kernels = re.findall(
        r"__global__ void\s+(?:__launch_bounds__\([^)]+\)\s+)?(NAMED\()?(\w+)", source.read_text()
    )
    assert kernels
    for macros, suffix in builds(source, architecture):
        cubin = nvrtc.compile_cubin(source.stem, architecture, macros)
        assert all(f".text.{name}{suffix * bool(named)}\0".encode() in cubin for named, name in kernels)


@pytest.mark.parametrize(
    "source",
    [source for source in SOURCES if "early_launch.cuh" in source.read_text()],
    ids=lambda path: path.stem,
)
def test_a_kernel_that_is_launched_early_waits_before_it_touches_memory(monkeypatch, source):
    assert nvrtc.launches_early(source.stem, 90) and not nvrtc.launches_early(source.stem, 89)
    monkeypatch.setattr(nvrtc, "compile_target", lambda _: "compute_90")
    ((macros, _), *_) = builds(source, 90)
    kernels = nvrtc.compile_cubin(source.stem, 90, macros).decode().split(".entry ")[1:]
    assert kernels
    for ptx in kernels:
        before, wait, _ = ptx.partition("griddepcontrol.wait")
        assert wait and not re.search(r"\b(ld|st|atom|red)\.global", before)
        assert "ld.global.nc" not in ptx


def test_a_cubin_is_compiled_once_for_each_shape(monkeypatch, tmp_path):
    monkeypatch.setenv("DGNN_HOME", str(tmp_path))
    compiled, real = [], nvrtc._compile
    monkeypatch.setattr(nvrtc, "_compile", lambda *arguments: compiled.append(1) or real(*arguments))
    first, again, other = (nvrtc.compile_cubin("sum_by_row", 90, {"TILE": tile}) for tile in (16, 16, 8))
    assert first == again != other
    assert len(compiled) == 2


def test_a_failure_to_compile_gives_the_compilers_reason():
    with pytest.raises(SetupError, match=r"(?s)cannot be built.*sm_90.*TILE.*--kernels reference"):
        nvrtc.compile_cubin("sum_by_row", 90, {})


def knowing(monkeypatch, architectures):
    """Make NVRTC seem to be of another version."""
    monkeypatch.setattr(nvrtc._library(), "nvrtcGetSupportedArchs", lambda: (0, architectures))


@pytest.mark.parametrize(("gpu", "built"), [(103, 100), (121, 120), (109, 100), (129, 120)])
def test_a_gpu_newer_than_nvrtc_gets_its_major_versions_code(monkeypatch, gpu, built):
    knowing(monkeypatch, [75, 80, 90, 100, 101, 120])  # 12.8's latest
    assert nvrtc.compile_cubin("stamp", gpu, {}) == nvrtc.compile_cubin("stamp", built, {})


def test_a_gpu_of_an_unknown_major_version_gets_ptx(monkeypatch):
    knowing(monkeypatch, [75, 80, 90])
    ptx = nvrtc.compile_cubin("stamp", 990, {})
    assert b".target sm_90" in ptx and b".entry stamp" in ptx and ptx.endswith(b"\0")


@pytest.mark.gpu
@pytest.mark.parametrize("known", [[75], [75, 80]], ids=str)
def test_the_driver_runs_what_an_older_nvrtc_built(monkeypatch, known):
    knowing(monkeypatch, known)
    times = torch.zeros(1, dtype=torch.int64, device="cuda")
    cuda.Module("stamp", times.device, {}).launch("stamp", 1, 1, times, 0)
    assert times.item() > 0


@pytest.mark.parametrize(
    ("known", "gpu", "message"),
    [([50, 61, 70, 90], 61, "sm_61, and they need sm_70"), ([75, 90], 70, "starts at sm_75.*older CUDA")],
)
def test_an_old_gpu_is_named_as_the_cause(monkeypatch, known, gpu, message):
    knowing(monkeypatch, known)
    with pytest.raises(SetupError, match=message) as refusal:
        nvrtc.compile_cubin("stamp", gpu, {})
    assert "Install a CUDA build" not in str(refusal.value)
