import re

import pytest

from engine.errors import SetupError
from engine.files import shipped
from engine.kernels import nvrtc
from engine.kernels.temporal_attention import constants

pytestmark = pytest.mark.nvrtc
SOURCES = sorted(shipped("csrc").glob("*.cu"))


@pytest.fixture(autouse=True)
def needs_nvrtc():
    try:
        nvrtc.nvrtc_version()
    except SetupError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("architecture", [75, 80, 90, 120])
@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_every_kernel_compiles(source, architecture):
    cubin = nvrtc.compile_cubin(source.stem, architecture, constants(100, 172, 100, 2, 10))
    kernels = re.findall(r"__global__ void\s+(?:__launch_bounds__\(\w+\)\s+)?(\w+)", source.read_text())
    assert kernels and cubin.startswith(b"\x7fELF")
    assert all(f".text.{kernel}\0".encode() in cubin for kernel in kernels)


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
